package toolmap

import (
	"fmt"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/args"
	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/entities/internal/paths"
	"github.com/knotrust/knotrust/entities/internal/shell"
	"github.com/knotrust/knotrust/internal/model"
)

// ErrTooMany is the error for a call past [effect.Max].
var ErrTooMany = fmt.Errorf("the call touches more than %d things; split it", effect.Max)

// Call is what a tool's effects are worked out from.
type Call struct {
	// Arguments have their defaults filled in.
	Arguments args.Object
	// Dirs are the folders that the server may resolve a relative path against,
	// the likeliest first.
	Dirs []string
	// Rewrite is true if paths will be forwarded as in [Result.Rewritten].
	Rewrite bool
	// Sandbox is true if the door can run the call in the sandbox.
	Sandbox   bool
	Workspace *paths.Workspace
	Programs  *shell.Table
}

// Result is what a call would touch.
type Result struct {
	effect.Set
	// ServerActions apply to the server as a whole.
	ServerActions []model.Action
	// Rewritten holds the arguments to forward in place of the caller's.
	Rewritten args.Object
	// Doubt is the first thing that could not be resolved.
	Doubt string
}

type expansion struct {
	Call
	Result
	escaped bool // as in [Tool]
	err     error
}

func (x *expansion) fail(err error) {
	if x.err == nil {
		x.err = err
	}
}

func (x *expansion) doubt(format string, a ...any) {
	if x.Doubt == "" {
		x.Doubt = fmt.Sprintf(format, a...)
	}
}

// Expand returns the effects of one call of the tool.
func (t Tool) Expand(call Call) (Result, error) {
	x := &expansion{Call: call, escaped: t.Escaped}
	if t.Dir != "" {
		// A relative path means nothing until the folder is known to be in bounds.
		dirs := x.locations(t.Dir, &Effect{Optional: true})
		for _, dir := range dirs {
			x.Files = append(x.Files, effect.File{Path: dir, Access: effect.List})
		}
		if len(dirs) > 0 {
			x.Dirs = dirs
		}
	}
	applied := false
	for i := range t.Effects {
		e := &t.Effects[i]
		if x.allHold(e.When) {
			before := x.size()
			x.apply(e)
			applied = applied || x.size() > before
		}
	}
	if !applied && !t.Harmless {
		x.doubt("the map does not say what this call touches")
	}
	return x.Result, x.err
}

func (r *Result) size() int {
	return len(r.Commands) + len(r.Files) + len(r.URLs) + len(r.Repos) + len(r.ServerActions)
}

func (x *expansion) apply(e *Effect) {
	switch {
	case e.Ask != "":
		x.doubt("%s", e.Ask)
	case e.Repo != "":
		x.repo(e)
	case e.Action != "":
		x.ServerActions = append(x.ServerActions, e.Action)
	case len(e.Run) > 0:
		words := x.words(e.Run)
		for _, dir := range x.Dirs {
			x.add(x.Programs.Argv(words, x.shellEnv(dir)))
		}
	case e.Read+e.List+e.Write+e.Chdir != "":
		x.files(e)
	default:
		for _, text := range x.texts(e.subject(), e.Optional) {
			x.text(e, text)
		}
	}
}

func (x *expansion) text(e *Effect, text string) {
	switch {
	case e.Patch != "":
		x.patch(text)
	case e.Fetch != "":
		x.URLs = append(x.URLs, text)
	case e.Links != "":
		for word := range strings.FieldsSeq(text) {
			if strings.Contains(word, "://") {
				x.URLs = append(x.URLs, word)
			}
		}
	case e.Script != "":
		x.add(shell.Unknown(text, "knotrust reads only POSIX shell lines"), nil)
	default:
		x.shellLine(e, text)
	}
}

func (x *expansion) shellLine(e *Effect, line string) {
	before := x.size()
	fed := e.Input != "" && len(x.values(e.Input)) > 0
	for _, dir := range x.Dirs {
		set, err := x.Programs.Line(line, x.shellEnv(dir))
		for i := range set.Commands {
			if fed && set.Commands[i].Action == model.RunOther {
				set.Commands[i].UnseenCode = true
			}
		}
		x.add(set, err)
	}
	if x.size() == before { // a comment, say; policy still has the last word
		x.Commands = append(x.Commands, effect.Command{Action: model.RunLocal, Class: "inspect", Words: []string{":"}})
	}
}

func (x *expansion) shellEnv(dir string) shell.Env {
	w := x.Workspace
	return shell.Env{Dir: dir, Home: w.Home(), Workspace: w.RootOf(dir), Sandbox: x.Sandbox, Shielded: w.Shielded()}
}

func (x *expansion) add(set effect.Set, err error) {
	x.fail(err)
	x.Commands = append(x.Commands, set.Commands...)
	x.Files = append(x.Files, set.Files...)
	x.URLs = append(x.URLs, set.URLs...)
	x.Repos = append(x.Repos, set.Repos...)
	x.Swept = append(x.Swept, set.Swept...)
	x.Listed = append(x.Listed, set.Listed...)
	x.LeavesJob = x.LeavesJob || set.LeavesJob
}
