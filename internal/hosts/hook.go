package hosts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/model"
)

// DefaultDeadline is shorter than every host's default patience.
const DefaultDeadline = 20 * time.Second

// maxHold leaves time to answer before the host stops waiting.
const maxHold = hostTimeout - time.Minute

// Hook answers one call of a host's pre-tool hook.
type Hook struct {
	Host Host
	// Config names knotrust.toml. If empty, it is the nearest to the call's folder.
	Config string
	// Gate holds the identity and the mode.
	Gate gate.Options
	// Deadline bounds the time to decide, not counting the wait for a person.
	Deadline time.Duration
	// Hold is the longest such wait; nil leaves it to the configuration.
	Hold *time.Duration
}

// Answer reads a call and judges it. Hosts run a call whose hook fails, so
// every failure, a panic or the deadline included, is a denial.
func (k Hook) Answer(ctx context.Context, stdin io.Reader) Reply {
	deadline := time.NewTimer(k.Deadline)
	defer deadline.Stop()
	replies := make(chan Reply, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				replies <- k.Host.Deny(fmt.Errorf("internal error: %v", cause))
			}
		}()
		replies <- k.answer(ctx, stdin, deadline)
	}()
	select {
	case reply := <-replies:
		return reply
	case <-deadline.C:
		return k.Host.Deny(fmt.Errorf("no decision within %v", k.Deadline))
	}
}

func (k Hook) answer(ctx context.Context, stdin io.Reader, deadline *time.Timer) Reply {
	sender := k.Host
	in, bad := readInput(stdin)
	if bad == nil {
		sender = in.sender(k.Host)
		bad = in.normalise(sender)
	}
	if bad != nil {
		in, bad = &input{}, fmt.Errorf("the input is not a tool call from %s: %w", sender.Title(), bad)
	}
	g, err := k.open(ctx, in.Dir)
	if err != nil {
		return sender.Deny(errors.Join(bad, err))
	}
	defer g.Close()
	if bad != nil {
		refusal := gate.Request{}
		refusal.Server = string(sender)
		return Reply{sender, audit.Deny, g.Refuse(ctx, refusal, model.BadInput, bad.Error()).Text()}
	}

	rules, err := g.Rules(ctx)
	if err != nil {
		refusal := gate.Request{HostCall: in.CallID}
		refusal.Server, refusal.Tool, refusal.Arguments = string(sender), in.Tool, []byte(in.Arguments)
		return Reply{sender, audit.Deny, g.RefuseWithout(ctx, refusal, err).Text()}
	}
	call, ours := in.route(k.Host, sender, rules.Project)
	if !ours {
		return Reply{Host: sender}
	}
	prompts := in.prompts(k.Host, sender)
	// Death by a signal would not block a call that others can already see held.
	interrupted, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	request := gate.Request{Call: call, HostCall: in.CallID, Prompt: prompts, Hold: true}
	d := g.Decide(ctx, request)
	if d.Next() == gate.Wait {
		hold := min(d.HoldFor(k.Hold), maxHold)
		deadline.Reset(hold + k.Deadline)
		d = g.Await(interrupted, d, hold, nil)
	}
	switch {
	case d.Outcome == audit.Allow && d.Rules.SkipHostPrompt && !k.Gate.Observe && sender == k.Host && sender.skipsPrompt():
		return Reply{sender, audit.Allow, "allowed by knotrust"}
	case d.Observed:
		return Reply{Host: sender, Reason: fmt.Sprintf("knotrust: OBSERVE ONLY: this call runs, but would be refused (%s); see: knotrust explain %s", d.Reason, d.ID)}
	case d.Next() == gate.Run:
		return Reply{Host: sender}
	case d.Next() == gate.Prompt:
		return Reply{sender, audit.Ask, d.Text()}
	}
	return Reply{sender, audit.Deny, d.Text()}
}

func (k Hook) open(ctx context.Context, dir string) (*gate.Gate, error) {
	path, err := config.Find(k.Config, dir)
	if errors.Is(err, config.ErrNotFound) && dir != "" {
		path, err = config.Find("", "") // the agent has left the folder in which the host runs
	}
	if err != nil {
		return nil, err
	}
	k.Gate.Path, k.Gate.Broken = path, true
	return gate.Open(ctx, k.Gate)
}
