package hook

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/model"
)

// request returns the input as a call of one of the host's own tools.
func (in *input) request() gate.Request {
	host := string(in.sender)
	return gate.Request{
		Call:     entities.Call{Server: host, Map: host, Tool: in.Tool, Arguments: []byte(in.Arguments), Dir: in.Dir},
		HostCall: in.CallID, Session: in.Session, Subagent: in.Subagent,
	}
}

// decide returns the recorded decision, or nil if another door of knotrust will
// see the call and there is nothing to deny. So a call is asked about and counted
// once, and a door that never comes cannot lose a denial.
func (x *exchange) decide(ctx, waiting context.Context, bad error) *gate.Decision {
	in := x.in
	if bad != nil {
		return x.gate.Refuse(ctx, in.request(), model.BadInput, bad.Error())
	}
	rules, err := x.gate.Rules(ctx)
	if err != nil {
		return x.gate.RefuseWithout(ctx, in.request(), err)
	}
	request, seenElsewhere := x.describe(ctx, rules)
	if seenElsewhere && (in.lacksServer() || !x.wouldDeny(ctx, request)) {
		return nil
	}

	x.hasSandbox = request.Sandbox
	request.Hold = true
	request.Background = in.runsInBackground()
	request.Lasts = x.longestCall()
	request.Prompt = in.canPrompt() && (in.sender == table.Claude || !request.Sandbox)
	request.Queue = in.Subagent != "" // one in the background may have nobody to prompt
	d := x.gate.Decide(ctx, request)
	if d.Next() != gate.Wait {
		return d
	}
	hold := min(d.HoldFor(x.Hold), hosts.MaxHold)
	x.lastResort.Reset(hold + x.Deadline)
	return x.gate.Await(waiting, d, hold, nil)
}

// describe returns the call to judge, and whether another door of knotrust sees it too.
func (x *exchange) describe(ctx context.Context, rules *judge.Rules) (request gate.Request, seenElsewhere bool) {
	request = x.in.request()
	original := x.in.beforeRewrite()
	switch {
	case original != nil:
		request.Arguments = []byte(original)
		request.Sandbox = true
		seenElsewhere = true
	case x.in.isMCP():
		request.Call, seenElsewhere = x.describeMCP(rules)
	default:
		request.Sandbox = x.canContain(ctx, request)
	}
	return request, seenElsewhere || x.anotherHookFollows(rules)
}

// lacksServer reports an MCP call that cannot be judged yet, since only Cursor's next event names its server.
func (in *input) lacksServer() bool {
	return in.sender == table.Cursor && in.Event == hosts.CursorTool && in.isMCP()
}

func (x *exchange) wouldDeny(ctx context.Context, request gate.Request) bool {
	d := x.gate.Check(ctx, request)
	return d.Outcome == audit.Deny && !d.Observed
}

// reply returns what the host must be told of a decision, which may be nil.
func (x *exchange) reply(ctx context.Context, d *gate.Decision) Reply {
	reply := Reply{Host: x.in.sender}
	if d == nil {
		return reply
	}
	switch d.Next() {
	case gate.Run:
		if d.Observed {
			reply.Reason = "knotrust: " + d.ObserveWarning()
		} else if x.skipsPrompt(d.Rules) {
			reply.Outcome, reply.Reason = audit.Allow, "allowed by knotrust"
		}
	case gate.Prompt:
		reply.Outcome, reply.Reason = audit.Ask, d.Text()
	default:
		reply.Outcome, reply.Reason = audit.Deny, d.Text()
		if d.Notice != "" {
			reply.Reason += "\n" + d.Notice
		}
		return reply
	}
	var err error
	reply.Arguments, err = x.handOver(d)
	if err != nil {
		return Deny(reply.Host, fmt.Errorf("the decision could not be passed on to the shell: %w", err))
	}
	reply.Notice = x.oncePerSession(ctx, d.Notice)
	return reply
}

// skipsPrompt is true only for Claude Code, the one host whose own deny rules are known to outrank a hook's allow.
func (x *exchange) skipsPrompt(rules *judge.Rules) bool {
	return rules.SkipHostPrompt && !x.Gate.Observe && x.in.sender == table.Claude
}

// oncePerSession returns a notice, or "" if this session has had it.
func (x *exchange) oncePerSession(ctx context.Context, notice string) string {
	if notice == "" || x.in.Session == "" {
		return notice
	}
	name := fmt.Sprintf("told-%x", sha256.Sum256([]byte(x.in.Session+notice)))[:40]
	if _, err := x.gate.Note(ctx, name); err == nil {
		return ""
	}
	_ = x.gate.KeepNote(ctx, name, []byte("1"), time.Now().Add(24*time.Hour)) // at worst it is told again
	return notice
}
