package gate

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/gate/undo"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/text/calltext"
)

// Shelf returns where the copies for undo are, for a workspace and all its worktrees.
func Shelf(p *config.Project) undo.Shelf {
	return undo.Shelf{Dir: filepath.Join(p.State, "undo", privatePlace(p.Files.Main()).folder)}
}

// storesNothing is true of a dry run, and of a gate in memory.
func (g *Gate) storesNothing() bool { return g.local == nil }

// newKeeper returns what keeps the copies of one call. describe runs if any are kept.
func (g *Gate) newKeeper(id, workspace string, describe func(*undo.Call)) *undo.Keeper {
	if g.storesNothing() {
		return undo.Measurer(workspace)
	}
	return Shelf(g.opened).Keeper(workspace, sync.OnceValue(func() undo.Call {
		call := undo.Call{ID: id, Time: time.Now().UTC(), Workspace: workspace}
		describe(&call)
		return call
	}))
}

// endsUnseen reports a call that its door leaves to a host, and so never finishes.
func (d *Decision) endsUnseen() bool { return d.Door == "hook" || d.Door == "authzen" }

func digestTexts(arguments []byte) (digests []string) {
	var members map[string]jsontext.Value
	_ = json.Unmarshal(arguments, &members) // no members, no texts
	for _, value := range members {
		var text string
		if json.Unmarshal(value, &text) == nil {
			digests = append(digests, undo.Digest([]byte(text)))
		}
	}
	return digests
}

// mayDestroy reports whether a call would write over something that exists,
// where the sandbox will not see each write.
func mayDestroy(reading *entities.Resolved) bool {
	if reading == nil {
		return false
	}
	runsCommand := func(r entities.Request) bool { return r.Action.Group() == model.ShellRun }
	if reading.Contained && slices.ContainsFunc(reading.Requests, runsCommand) {
		return false
	}
	return slices.ContainsFunc(reading.Written, func(path string) bool {
		_, err := os.Lstat(path)
		return err == nil
	})
}

// awaitsCopies reports whether a decision must not stand until copies have been kept.
func (p *prepared) awaitsCopies(d *Decision) bool {
	return p.mayDestroy && (d.Next() == Run || d.Next() == Prompt)
}

// keepCopies gives a keeper all that the call writes. If that fails, the call
// is from now on judged as one that needs approval.
func (p *prepared) keepCopies(keeper *undo.Keeper) {
	p.mayDestroy = false
	for _, path := range p.resolved.Reading.Written {
		if err := keeper.Before(path); err != nil && p.resolved.Irreversible == nil {
			p.resolved.Irreversible = err
		}
	}
}

// keepCopiesFor keeps what a decision that has no record yet would destroy.
func (g *Gate) keepCopiesFor(p *prepared, d *Decision, asked *audit.Record) {
	p.keeper = g.newKeeper(d.ID, d.Rules.Dir, func(call *undo.Call) {
		call.Text = CallName(d.Server, d.Tool) + " " + calltext.Made(asked, judge.MaxName)
		if d.endsUnseen() {
			call.Wrote = digestTexts(d.request.Arguments)
		}
	})
	p.keepCopies(p.keeper)
	if d.endsUnseen() && p.keeper.HasCopies() {
		// Without the alias, undo takes the call's own work for newer work, and asks.
		_ = Shelf(g.opened).Alias(hostAlias(asked), d.ID)
	}
}

// hostAlias is the name under which a host's after-tool event finds a call's copies.
func hostAlias(asked *audit.Record) string {
	if asked.HostCall != "" {
		return undo.Digest([]byte(asked.HostCall))
	}
	return state.CallKey(asked)
}

func (g *Gate) dropCopies(id string) {
	if !g.storesNothing() {
		Shelf(g.opened).Drop(id)
	}
}

func (g *Gate) sealCopies(d *Decision) {
	var err error
	switch {
	case g.storesNothing():
	case d.keeper != nil:
		err = d.keeper.Seal()
	case d.Contained || d.Door == "embed": // its copies were kept apart from this decision
		err = Shelf(g.opened).Seal(d.ID)
	}
	if err != nil {
		slog.Warn("undo will not know how a call left its files", "decision", d.ID, "error", err)
	}
}
