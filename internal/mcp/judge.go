package mcp

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/text/rawjson"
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
	if x.mayRetry && s.answerWithQuestion(x, req, d) {
		return
	}
	limit := d.HoldFor(s.opts.Hold)
	if limit == 0 || s.held.Load() >= maxHeld {
		s.conclude(x, d, run)
		return
	}
	s.inBackground(s.holding, x, func(ctx context.Context) {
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
	case len(reqs) > rawjson.MaxMembers:
		s.reject(x, fmt.Errorf("the message holds more than %d things to judge", rawjson.MaxMembers))
	default:
		s.judge(x, reqs[0], func(*gate.Decision) { s.judgeAll(x, reqs[1:], run) })
	}
}

func (s *Session) conclude(x *exchange, d *gate.Decision, run func(*gate.Decision)) {
	s.tellNotice(d.Notice)
	if d.Next() != gate.Run {
		s.refuse(x, d)
		return
	}
	if d.Observed {
		s.logf("%s", d.ObserveWarning())
	}
	s.trusted.Store(d.Rules.Config)
	if !s.addDecision(x, d) {
		return
	}
	if name := s.opts.Server.Name; d.Rules.Servers[name].Sandbox && !s.opts.Server.Sandbox {
		s.fail(x, fmt.Errorf("[servers.%s] now has sandbox = true, and this server was started outside; restart it", name))
		return
	}
	x.pinned = d.Rules.Pins(s.opts.Server.Name)
	run(d)
}

// tellNotice logs what the gate has for the person, once for as long as it lasts.
func (s *Session) tellNotice(notice string) {
	last := s.notice.Swap(notice)
	if notice != "" && last != notice {
		s.logf("%s", strings.TrimPrefix(notice, "knotrust: "))
	}
}

func (s *Session) sendProgress(ctx context.Context, x *exchange, d *gate.Decision) {
	token := x.progressToken()
	if token == nil || x.fromServer {
		return
	}
	params := rawjson.Object{}.With("progressToken", token).With("message", rawjson.Quote("Waiting for a person to approve "+d.Approval))
	for more := true; more; more = pause(ctx, progressEvery) {
		s.mu.Lock()
		n, ended := x.ticks, x.ended
		x.ticks++
		s.mu.Unlock()
		if ended {
			return
		}
		progress := params.With("progress", strconv.AppendInt(nil, int64(n), 10))
		jsonrpc.Tell(s.client(x.caller), jsonrpc.Message{Data: jsonrpc.Notification(jsonrpc.Progress, progress.JSON())})
	}
}
