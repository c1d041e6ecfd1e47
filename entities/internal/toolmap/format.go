// Package toolmap says what the tools of servers and hosts touch. Maps are
// data: the built-in ones are in maps/, and docs/maps.md describes the format.
package toolmap

import "github.com/knotrust/knotrust/internal/model"

// Map describes the tools of one server or host.
type Map struct {
	// Extends names a built-in map to start from. The default is the built-in
	// map of the same name, if there is one.
	Extends string `toml:"extends"`
	// Rewrite asks a proxy to forward paths as the absolute ones that were judged.
	Rewrite bool `toml:"rewrite"`
	// Rooted marks a server that resolves paths against the workspace, wherever the agent is.
	Rooted bool `toml:"rooted"`
	// Namesake is the built-in map of another server that goes by the same name.
	// A call that fits only that one is judged as both servers would run it.
	Namesake string          `toml:"namesake"`
	Tools    map[string]Tool `toml:"tools"`
}

// Tool describes one tool.
type Tool struct {
	// Harmless accounts for a call that yields no effect.
	Harmless bool     `toml:"harmless"`
	Effects  []Effect `toml:"effects"`
	// Dir names the argument that holds the working directory.
	Dir string `toml:"dir"`
	// Plain lists the other arguments, which have no bearing on what the tool
	// touches. Unless it is nil, a call with any further argument is unmapped.
	Plain []string `toml:"plain"`
	// Escaped marks a tool that percent-decodes its paths and may drop a leading "@".
	Escaped bool `toml:"escaped"`
	// Inert arguments cannot change what the tool does, and are not hashed.
	Inert []string `toml:"inert"`
	// Decimals are the arguments that policies see as decimals.
	Decimals []string `toml:"decimals"`
	// Defaults are the TOML values that the server assumes for absent arguments.
	Defaults map[string]any `toml:"defaults"`
}

// Effect is one thing that a tool does. Exactly one of the fields from Read to
// Ask is set. An argument is named as in "path", "paths[]" or "files[].path", and
// "." in place of a path argument is the working directory.
type Effect struct {
	// Read, List and Write name an argument that holds a path.
	Read  string `toml:"read"`
	List  string `toml:"list"`
	Write string `toml:"write"`
	// Chdir names a path that the server resolves later calls against.
	Chdir string `toml:"chdir"`
	// Patch names an argument that holds a "*** Begin Patch" text.
	Patch string `toml:"patch"`
	// Fetch names an argument that holds a URL, and Links a text with URLs in it.
	Fetch string `toml:"fetch"`
	Links string `toml:"links"`
	// Shell names an argument that holds a POSIX shell line, and Script one that
	// holds code in any other language.
	Shell  string `toml:"shell"`
	Script string `toml:"script"`
	// Run is the command that the tool amounts to. In a word, {name} is an
	// argument's value; a word "{name}?text" is text if the argument is set.
	Run []string `toml:"run"`
	// Action is remote.read, remote.write, git.push, github.create_pr or github.merge_pr.
	Action model.Action `toml:"action"`
	// Ask says why the call cannot be accounted for.
	Ask string `toml:"ask"`

	// When lists conditions that must all hold: "name", "!name" or "name=a|b".
	When []string `toml:"when"`
	// Optional lets the argument be absent.
	Optional bool `toml:"optional"`
	// Repo is the resource of Action, such as "github.com/{owner}/{repo}". The
	// default is the server.
	Repo string `toml:"repo"`
	// Branch names the argument that holds the branch of Repo that the call changes.
	Branch string `toml:"branch"`
	// Force is the condition under which it may discard what is on that branch.
	Force string `toml:"force"`
	// Commits names the argument that holds the paths in Repo that the call changes.
	Commits string `toml:"commits"`
	// InURL names other arguments that the server pastes into the URL of Repo.
	InURL []string `toml:"in_url"`
	// Input names the argument that is the standard input of Shell.
	Input string `toml:"input"`
	// Tree extends a path to what lies below it.
	Tree bool `toml:"tree"`
	// Search is a Tree without what ripgrep's ignore files leave out.
	Search bool `toml:"search"`
	// Unignored is a Tree without what git ignores.
	Unignored bool `toml:"unignored"`
	// GitGrep names the pattern of an Unignored search that is given to "git grep",
	// and to "grep -r" if that fails.
	GitGrep string `toml:"git_grep"`
	// FollowLinks marks a walk that follows the links that it meets.
	FollowLinks bool `toml:"follow_links"`
	// Only names an argument whose globs choose the files of a Tree or Search.
	Only string `toml:"only"`
	// From names the argument whose tree is copied or moved to this path.
	From string `toml:"from"`
	// Glob marks a path that may be a glob.
	Glob bool `toml:"glob"`
	// NoFollow marks a tool that acts on a link itself.
	NoFollow bool `toml:"no_follow"`
	// URI marks an argument that holds a URI, which is a path only if its scheme is file.
	URI bool `toml:"uri"`
	// Split marks a path that may be several, with spaces between them.
	Split bool `toml:"split"`
	// MustExist refuses a relative path to nothing, for a tool that would look elsewhere.
	MustExist bool `toml:"must_exist"`
	// Extensions are those that the tool may put in place of the path's own.
	Extensions []string `toml:"extensions"`
}

// subject returns the argument that the effect is about, or "".
func (e *Effect) subject() string {
	return e.Read + e.List + e.Write + e.Chdir + e.Patch + e.Fetch + e.Links + e.Shell + e.Script
}

// walks reports whether the effect reaches what lies below its path.
func (e *Effect) walks() bool { return e.Tree || e.Search || e.Unignored }
