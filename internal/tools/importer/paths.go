package importer

import (
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/model"
)

// files are the paths that one of Claude Code's globs matches, to read or to write.
type files struct {
	action model.Action
	// base is the Path id of the folder, or file, before the first wildcard.
	base string
	// baseInWorkspace, if it is not "", is the id that an absolute base has in this workspace.
	baseInWorkspace string
	// rest are the names after it. There are none for all that lies below base.
	rest []string
	// anywhere is true if base may also stand in any folder of the workspace.
	anywhere bool
	// toWorkspace is the path from base to the workspace, if that lies below it.
	toWorkspace string
	// everywhere is true if the policy holds in all workspaces, and so cannot tell this one's paths by their ids.
	everywhere bool
}

var (
	errNegation  = errors.New("it is an exception to another rule, which a policy cannot be")
	errLooseGlob = errors.New("a policy cannot match this glob without matching more")
	errNoHome    = errors.New("there is no home folder")

	// oneCharacter matches the parts of a glob that Cedar has only a wider wildcard for.
	oneCharacter = compiledOnce(`\?|\[[^\]]*\]|\{[^}]*\}|\\.`)
)

const globCharacters = `*?[{\`

// parseGlob reads a path in a rule. It is written as in .gitignore, after "//"
// for the top of the file system, "~/" for the home folder, or "/" for the project.
func (s Source) parseGlob(action model.Action, glob string) (files, error) {
	start := s.workspace
	anchored := true
	switch {
	case strings.HasPrefix(glob, "!"):
		return files{}, errNegation
	case strings.HasPrefix(glob, "//"):
		start = string(filepath.Separator)
	case glob == "~" || strings.HasPrefix(glob, "~/"):
		start = s.home
		glob = glob[1:]
	case strings.HasPrefix(glob, "/"):
		start = s.root
	default:
		anchored = false
	}
	if start == "" {
		return files{}, errNoHome
	}
	names := strings.FieldsFunc(strings.TrimPrefix(norm.NFC.String(glob), "./"), func(r rune) bool { return r == '/' })
	names = slices.CompactFunc(names, func(a, b string) bool { return a == "**" && b == "**" })
	if len(names) > 0 && names[len(names)-1] == "**" {
		names = names[:len(names)-1]
	}
	if len(names) >= 2 && names[len(names)-2] == "**" && names[len(names)-1] == "*" {
		names = names[:len(names)-2]
	}
	fixed := slices.IndexFunc(names, func(name string) bool { return strings.ContainsAny(name, globCharacters) })
	if fixed < 0 {
		fixed = len(names)
	}
	base := filepath.Join(start, path.Join(names[:fixed]...))
	f := files{action: action, base: norm.NFC.String(filepath.ToSlash(base)), rest: names[fixed:], anywhere: !anchored && len(names) == 1}
	if way, holds := below(base, s.workspace); holds && way != "." {
		f.toWorkspace = norm.NFC.String(way)
		f.everywhere = s.Scope == table.User && anchored
	}
	rel, isInWorkspace := below(s.workspace, base)
	switch {
	case !isInWorkspace:
	case s.Scope == table.User && anchored: // the user's rules hold in other workspaces too
		f.baseInWorkspace = rel
	default:
		f.base = rel
	}
	return f, nil
}

// exact reports whether a permit can match the glob and no more: it has no
// wildcard but in its last name, which may follow "**".
func (f files) exact() bool {
	rest := f.rest
	if len(rest) == 2 && rest[0] == "**" {
		rest = rest[1:]
	}
	return len(rest) == 0 || len(rest) == 1 && !oneCharacter().MatchString(rest[0]) && !strings.ContainsAny(rest[0], `[{\`)
}

func (f files) policies(allows bool) []policy {
	sample := path.Join(f.base, example(widened(strings.ReplaceAll(strings.Join(f.rest, "/"), "**/", ""))))
	p := policy{action: isAction(f.action), resource: "resource", topic: "read " + path.Join(f.base, path.Join(f.rest...))}
	tool := "claude/Read"
	if f.action == model.WriteFiles {
		tool = "claude/Write"
		p.topic = "write" + strings.TrimPrefix(p.topic, "read")
		p.role = model.CodeWriter
	}
	p.hits = []call{callWith(tool, "file_path", sample), callWith(tool, "file_path", path.Join(sample, "x"))}
	if allows {
		f.permit(&p)
		p.miss = callWith(tool, "file_path", f.base+"x")
	} else {
		f.forbid(&p)
	}
	if strings.Contains(strings.Join(slices.Concat(p.when, p.unless), " "), "resource.path like") {
		p.lintRules = append(p.lintRules, "like-on-path")
	}
	if f.baseInWorkspace != "" { // it is for the other workspaces
		p.lintRules = append(p.lintRules, "impossible-id")
	}
	return []policy{p}
}

func (f files) permit(p *policy) {
	p.resource = "resource in " + entity("Path", f.base)
	if len(f.rest) > 0 {
		p.when = append(p.when, matches("resource.name", widened(f.rest[len(f.rest)-1])))
	}
	if len(f.rest) == 1 && !f.anywhere {
		p.unless = []string{matches("resource.path", f.prefix()+wildcard+"/"+wildcard)}
	}
	if f.action == model.WriteFiles {
		p.when = append(p.when, "context.tool in "+set("Tool", "claude/Edit", "claude/Write", "claude/MultiEdit", "claude/NotebookEdit"))
	} else {
		p.when = append(p.when, "context.tool in "+entity("Server", "claude"))
	}
}

// prefix returns what the id of a path below base starts with.
func (f files) prefix() string {
	if f.base == "." {
		return ""
	}
	return strings.TrimSuffix(f.base, "/") + "/"
}

var stars = compiledOnce(`(\*\*/|\*)+`)

// widened returns a pattern that matches at least what a glob does.
func widened(glob string) string {
	return stars().ReplaceAllString(oneCharacter().ReplaceAllString(glob, "*"), wildcard)
}
