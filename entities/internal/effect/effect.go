// Package effect describes what a call would touch, before paths are resolved
// and labelled. Shell lines and tool maps both produce a [Set].
package effect

import "github.com/knotrust/knotrust/internal/model"

// Max is the most effects that one call may have.
const Max = 10_000

// MaxVersion is how much of a file's earlier version is looked at.
const MaxVersion = 256 << 10

// Set is everything that one call would touch.
type Set struct {
	Commands []Command
	Files    []File
	// Swept holds the real paths of folders whose ignored files a command removes
	// in passing. No policy judges those, but undo keeps them.
	Swept []string
	// Listed holds the real paths of folders in which a glob or a walk finds the names of Files.
	Listed []string
	// LeavesJob is true if a command may go on after the line has ended.
	LeavesJob bool
	// URLs are fetched, as written. Each becomes a net.fetch request.
	URLs  []string
	Repos []Repo
}

// Command is one program run by a shell line, or a part of the line that could
// not be resolved.
type Command struct {
	// Action is one of the four shell.run capabilities.
	Action model.Action
	// Class is "inspect", "files", "vcs", "test", "build", "lint", "network",
	// "other", "discard", "unchecked", or a class that the user's table names.
	// The last three belong to shell.run.other, and a sandbox makes only "other" safe.
	Class string
	// Purpose is [Install] or [Fetch] for some networked commands, and otherwise empty.
	Purpose string
	// Words is the program and its arguments, without leading assignments.
	// A word that could not be expanded stands as it was written.
	Words []string
	// Why says what could not be resolved, when Action is shell.run.other.
	Why string
	// Hint tells the agent of a call that would pass, if there is one.
	Hint string
	// UnseenCode is true if Words leave out some of what the command would do: it
	// is given input that it may run, or a word could not be expanded.
	UnseenCode bool
	// Authority marks a knotrust command that may change authority, or that shows
	// what the state folder hides.
	Authority bool
	// NeedsHost marks a command that cannot work in the sandbox, because it needs
	// the user's credentials or the host. The whole call then runs outside.
	NeedsHost bool
}

// The purposes of a networked command.
const (
	// Install takes packages from a registry.
	Install = "install"
	// Fetch only reads, from the repository's own remotes or through gh.
	Fetch = "fetch"
)

// Access is what a call does to a file.
type Access int

// The ways to touch a file.
const (
	// Read reads the content.
	Read Access = iota
	// List looks at names or metadata only. It is judged as repo.read.files,
	// but needs no secrets.read.
	List
	// Write creates, changes or removes.
	Write
)

// File is one path that a call names.
type File struct {
	// Path is absolute and not cleaned: ".." and links resolve as in the kernel.
	Path   string
	Access Access
	// NoFollow is true when a link in the last place is itself the subject, as for rm.
	NoFollow bool
	// Shelved marks a write that loses nothing, which only self-protection judges,
	// or a read that is judged only where the file is a secret.
	Shelved bool
	// Pushed marks a write to the remote's copy of the file. It is judged only
	// where the file is protected, and self-protection does not apply.
	Pushed bool
	// Tree is set when the call also reaches what lies below Path.
	Tree *Tree
}

// Tree describes a recursive reach. The call is judged on every secret,
// protected or self-protected file that it would touch.
type Tree struct {
	// From is set for the destination of a copy or move: the files written below
	// Path are those that now lie below From.
	From string
	// Names, unless nil, are the files below Path, whether or not they exist now.
	Names []string
	// FollowLinks is true when links met on the way are followed.
	FollowLinks bool
	// Skip reports whether the program leaves out an entry, and for a folder all
	// below it. rel is relative to the walked folder, with "/". It may be nil.
	Skip func(rel string, dir bool) bool
	// Versions, which may be nil, returns the first [MaxVersion] bytes of each text
	// that the call would show of one of the Names. With none, it is the file on disk.
	Versions func(rel string) ([][]byte, error)
	// Hint, which may be nil, tells the agent how to leave out a file that it may
	// not touch. It takes the file's absolute path, and runs no program.
	Hint func(file string) string
}

// Repo is an action on a hosted repository: git.push, github.create_pr,
// github.merge_pr, remote.read or remote.write.
type Repo struct {
	Action            model.Action
	Host, Owner, Name string
	// Branch is the remote branch that a push changes, if it is known. Force is
	// true if the push may discard what is there.
	Branch string
	Force  bool
}
