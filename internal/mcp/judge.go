package mcp

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/gate"
)

// progressEvery is how often a client hears that its call is still held.
const progressEvery = 5 * time.Second

// judge puts req before the gate. It calls run if req may go on, at once or when
// a person has approved it, and otherwise refuses x.
func (s *Session) judge(x *exchange, req gate.Request, run func(*gate.Decision)) {
	d := s.opts.Gate.Decide(s.ctx, req)
	if !waits(d) {
		s.conclude(x, d, run)
		return
	}
	s.logf("%s/%s waits for approval; see: knotrust approve %s", d.Server, d.Tool, d.Approval)
	if x.mayRetry && s.sendAwayToAsk(x, req, d) {
		return
	}
	limit := s.settings().Approvals.Hold
	if s.opts.Hold != nil {
		limit = *s.opts.Hold
	}
	if limit == 0 || s.held.Load() >= maxHeld {
		s.conclude(x, d, run)
		return
	}
	s.aside(s.holding, x, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		s.held.Add(1)
		defer s.held.Add(-1)
		s.conclude(x, s.hold(ctx, x, req, d), run)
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

func waits(d *gate.Decision) bool {
	return !d.Runs() && d.Outcome == audit.Ask && d.Approval != ""
}

func (s *Session) conclude(x *exchange, d *gate.Decision, run func(*gate.Decision)) {
	if !d.Runs() {
		s.refuse(x, d)
		return
	}
	if d.Observed {
		s.logf("OBSERVE ONLY: %s/%s runs, but would be refused (%s); see: knotrust explain %s", d.Server, d.Tool, d.Reason, d.ID)
	}
	s.trusted.Store(d.Project().Config)
	if s.keep(x, d) {
		run(d)
	}
}

// hold waits for a person's answer to d, and returns the decision that stands
// when it comes or ctx ends.
func (s *Session) hold(ctx context.Context, x *exchange, req gate.Request, d *gate.Decision) *gate.Decision {
	for waits(d) {
		if !s.await(ctx, x, req, d) {
			break
		}
		// An identical call may have used the approval; this one then waits anew.
		earlier := d.Approval
		if d = s.opts.Gate.Decide(s.ctx, req); d.Approval == earlier {
			break
		}
	}
	return d
}

// await reports whether d was answered in time. Meanwhile it sends progress, and
// opens the client's dialog if that is wanted.
func (s *Session) await(ctx context.Context, x *exchange, req gate.Request, d *gate.Decision) bool {
	waiting, stop := context.WithCancel(ctx)
	quiet := make(chan struct{})
	go func() {
		defer close(quiet)
		s.sendProgress(waiting, x, d)
	}()
	if s.hasDialog.Load() {
		go s.askInDialog(waiting, x, req, d)
	}
	_, err := s.opts.Gate.Wait(waiting, d)
	stop()
	<-quiet
	return err == nil && ctx.Err() == nil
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
