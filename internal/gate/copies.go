package gate

import (
	"context"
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

// Shelf returns where a project's copies for undo are.
func Shelf(ctx context.Context, p *config.Project) (undo.Shelf, error) {
	at, err := placeLog(ctx, p, false)
	return at.shelf(p), err
}

func (at logPlace) shelf(p *config.Project) undo.Shelf {
	return undo.Shelf{Dir: filepath.Join(at.dir(p), "undo")}
}

// storesNothing is true of a dry run, and of a gate in memory.
func (g *Gate) storesNothing() bool { return g.local == nil }

// Keeper returns what keeps copies for a call that runs in the sandbox, write by
// write. [Gate.Finish] seals them.
func (g *Gate) Keeper(d *Decision) *undo.Keeper { return g.keeper(d, d.Record) }

// keeper takes what gives the record of the call's request.
func (g *Gate) keeper(d *Decision, asked func() *audit.Record) *undo.Keeper {
	if g.storesNothing() {
		return undo.Measurer(d.Rules.Dir)
	}
	return g.place.shelf(g.opened).Keeper(d.Rules.Dir, sync.OnceValue(func() undo.Call {
		text := CallName(d.Server, d.Tool) + " " + calltext.Made(asked(), judge.MaxName)
		call := undo.Call{ID: d.ID, Text: text, Time: time.Now().UTC(), Workspace: d.Rules.Dir}
		if d.endsUnseen() {
			call.Wrote = digestTexts(d.request.Arguments)
		}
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
	p.keeper = g.keeper(d, func() *audit.Record { return asked })
	p.keepCopies(p.keeper)
	if d.endsUnseen() && p.keeper.HasCopies() {
		// Without the alias, undo takes the call's own work for newer work, and asks.
		_ = g.place.shelf(g.opened).Alias(hostAlias(asked), d.ID)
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
		g.place.shelf(g.opened).Drop(id)
	}
}

func (g *Gate) sealCopies(d *Decision) {
	var err error
	switch {
	case g.storesNothing():
	case d.keeper != nil:
		err = d.keeper.Seal()
	case d.Contained || d.Door == "embed": // its copies were kept apart from this decision
		err = g.place.shelf(g.opened).Seal(d.ID)
	}
	if err != nil {
		slog.Warn("undo will not know how a call left its files", "decision", d.ID, "error", err)
	}
}
