package mcp

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/knotrust/knotrust/internal/gate"
)

// progressEvery is how often a client hears that its call is still held.
const progressEvery = 5 * time.Second

// judge puts req before the gate. It calls run if req may go on, at once or when
// a person has approved it, and otherwise refuses x.
func (s *Session) judge(x *exchange, req gate.Request, run func(*gate.Decision)) {
	d := s.opts.Gate.Decide(s.ctx, req)
	if d.Next() != gate.Wait {
		s.conclude(x, d, run)
		return
	}
	s.logf("%s/%s waits for approval; see: knotrust approve %s", d.Server, d.Tool, d.Approval)
	if x.mayRetry && s.sendAwayToAsk(x, req, d) {
		return
	}
	limit := d.HoldFor(s.opts.Hold)
	if limit == 0 || s.held.Load() >= maxHeld {
		s.conclude(x, d, run)
		return
	}
	s.aside(s.holding, x, func(ctx context.Context) {
		s.held.Add(1)
		defer s.held.Add(-1)
		whileHeld := func(ctx context.Context, d *gate.Decision) {
			if s.hasDialog.Load() {
				go s.askInDialog(ctx, x, req, d)
			}
			s.sendProgress(ctx, x, d)
		}
		s.conclude(x, s.opts.Gate.Await(ctx, d, limit, whileHeld), run)
	})
}

// judgeAll is [Session.judge] for requests that must all be allowed.
func (s *Session) judgeAll(x *exchange, reqs []gate.Request, run func()) {
	switch {
	case len(reqs) == 0:
		run()
	case len(reqs) > maxMembers:
		s.reject(x, fmt.Errorf("the message holds more than %d things to judge", maxMembers))
	default:
		s.judge(x, reqs[0], func(*gate.Decision) { s.judgeAll(x, reqs[1:], run) })
	}
}

func (s *Session) conclude(x *exchange, d *gate.Decision, run func(*gate.Decision)) {
	if d.Next() != gate.Run {
		s.refuse(x, d)
		return
	}
	if d.Observed {
		s.logf("%s", d.ObserveWarning())
	}
	s.trusted.Store(d.Rules.Config)
	if s.keep(x, d) {
		run(d)
	}
}

func (s *Session) sendProgress(ctx context.Context, x *exchange, d *gate.Decision) {
	token := x.progressToken()
	if token == nil || x.fromServer {
		return
	}
	params := object{}.with("progressToken", token).with("message", quote("Waiting for a person to approve "+d.Approval))
	for more := true; more; more = !closedWithin(ctx.Done(), progressEvery) {
		s.mu.Lock()
		n, ended := x.ticks, x.ended
		x.ticks++
		s.mu.Unlock()
		if ended {
			return
		}
		progress := params.with("progress", strconv.AppendInt(nil, int64(n), 10))
		tell(s.client(x.caller), Message{Data: notification(methodProgress, progress.bytes())})
	}
}
