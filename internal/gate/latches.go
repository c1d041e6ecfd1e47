package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/gate/latch"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/redact"
)

const (
	// LongestCall is how long a call is taken to be under way if its end is never heard of.
	LongestCall = 12 * time.Hour
	// longestJob is that time for a command that was left running.
	longestJob = time.Hour
)

func (g *Gate) latches() latch.Board { return latch.In(g.opened.State) }

var errLinksChange = errors.New("a program in the sandbox keeps changing the links on the way to this call's files")

// prepareToRun is [Gate.prepare] for a call that runs if it is allowed. Until
// the call ends, no sandbox can make its paths lead elsewhere.
func (g *Gate) prepareToRun(ctx context.Context, req Request) *prepared {
	if runtime.GOOS != "linux" || g.storesNothing() {
		return g.prepare(ctx, req)
	}
	before, sandboxed := g.latches().Changes()
	p := g.prepare(ctx, req)
	startsSandboxes := p.request.Door == "hook" || p.request.Door == "run" // so the machine's first may be next
	if !p.opensFilesOutside() || !sandboxed && !startsSandboxes {
		return p
	}
	const attempts = 4
	for range attempts {
		after, err := g.setLatch(p)
		if err != nil {
			return p.failed(model.StoreError, fmt.Errorf("the call's paths could not be held against the sandbox: %w", err))
		}
		if after == before {
			return p
		}
		// A link has changed meanwhile. If the ways are still the same, the latch covers this second look.
		before = after
		latched := p
		p = g.prepare(ctx, req)
		if p.opensFilesOutside() && !hasSameWays(p.resolved.Reading, latched.resolved.Reading) {
			latched.latch.Release()
			continue
		}
		p.latch = latched.latch
		return p
	}
	return p.failed(model.CallMismatch, errLinksChange)
}

func (p *prepared) opensFilesOutside() bool {
	if p.resolved == nil || p.resolved.Reading == nil {
		return false
	}
	return !p.resolved.Reading.Contained && len(p.resolved.Reading.Ways)+len(p.resolved.Reading.Trees) > 0
}

func leavesJob(req *Request, reading *entities.Resolved) bool {
	return req.Background || reading != nil && reading.LeavesJob
}

func (p *prepared) failed(reason model.Reason, cause error) *prepared {
	return &prepared{request: p.request, fault: judge.Fault{Reason: reason, Cause: cause}}
}

func hasSameWays(a, b *entities.Resolved) bool {
	return slices.Equal(a.Ways, b.Ways) && slices.Equal(a.Trees, b.Trees)
}

// setLatch returns the count of the sandboxes' changes at that moment.
func (g *Gate) setLatch(p *prepared) (changes int64, err error) {
	board := g.latches()
	req := &p.request
	call := latch.Call{
		Text: redact.Excerpt(CallName(req.Server, req.Tool), judge.MaxName), Life: cmp.Or(req.Lasts, LongestCall),
		Ways: p.resolved.Reading.Ways, Trees: p.resolved.Reading.Trees,
	}
	if err := board.Prepare(); err != nil {
		return 0, err
	}
	if req.Door == "hook" {
		board.Sweep()
		asked := recordOfRequest(req, g.opened.Dir, nil)
		call.Name = hostAlias(&asked)
		call.Group = turnOf(req)
	}
	if leavesJob(req, p.resolved.Reading) { // no end that is reported releases it
		call.Name = ""
		call.Group = ""
		call.Life = min(call.Life, longestJob)
	}
	p.latch, changes, err = board.Set(call)
	return changes, err
}

func turnOf(req *Request) string { return fmt.Sprintf("turn %q %q", req.Session, req.Subagent) }

// UnlatchTurn takes in that a new turn of a host's session has begun, so that none of the agent's earlier calls is under way.
func (g *Gate) UnlatchTurn(req Request) {
	if !g.storesNothing() && req.Session != "" {
		g.latches().Release(turnOf(&req), math.MaxInt)
	}
}

// Unlatch takes in that a host's call has ended, whether or not it ran.
func (g *Gate) Unlatch(req Request) {
	asked := recordOfRequest(&req, g.opened.Dir, nil)
	g.unlatch(&asked)
}

func (g *Gate) unlatch(asked *audit.Record) {
	if g.storesNothing() {
		return
	}
	most := 1 // without an id, another call that is just the same may still be under way
	if asked.HostCall != "" {
		most = math.MaxInt // several hooks may have seen this one
	}
	g.latches().Release(hostAlias(asked), most)
}
