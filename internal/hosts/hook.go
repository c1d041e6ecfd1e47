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
		return Reply{sender, audit.Deny, g.Refuse(ctx, refusal, gate.BadInput, bad.Error()).Text()}
	}

	call, ours := in.route(k.Host, sender, g.Project())
	if !ours {
		return Reply{Host: sender}
	}
	prompts := in.prompts(k.Host, sender)
	// Death by a signal would not block a call that others can already see held.
	interrupted, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	request := gate.Request{Call: call, HostCall: in.CallID, Prompt: prompts, Hold: true}
	d := g.Decide(ctx, request)
	if !d.Runs() && d.Outcome == audit.Ask && d.Approval != "" {
		hold := g.Project().Approvals.Hold
		if k.Hold != nil {
			hold = *k.Hold
		}
		hold = min(hold, maxHold)
		deadline.Reset(hold + k.Deadline)
		if answered(interrupted, g, d, hold) {
			d = g.Decide(ctx, request)
		}
	}
	switch {
	case d.Outcome == audit.Allow && g.Project().SkipHostPrompt && !k.Gate.Observe && sender == k.Host && sender.skipsPrompt():
		return Reply{sender, audit.Allow, "allowed by knotrust"}
	case d.Observed:
		return Reply{Host: sender, Reason: fmt.Sprintf("knotrust: OBSERVE ONLY: this call runs, but would be refused (%s); see: knotrust explain %s", d.Reason, d.ID)}
	case d.Runs():
		return Reply{Host: sender}
	case d.Prompted && prompts:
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

// answered waits for a person to approve or reject a held call.
func answered(ctx context.Context, g *gate.Gate, d *gate.Decision, hold time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, hold)
	defer cancel()
	_, err := g.Wait(ctx, d)
	return err == nil
}
