// Package hook answers the hooks of hosts. It turns what a host sends into a
// call for the gate, and the gate's decision into what that host understands.
package hook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/hosts/table"
)

// grace is how long after its deadline the gate has to give a denial of its own.
const grace = time.Second

// Hook answers one call of a host's hook.
type Hook struct {
	Host table.Host
	// Config names knotrust.toml. If empty, it is the nearest to where the host started.
	Config string
	// Within, if set, is the only workspace whose calls are judged.
	Within string
	// Gate holds the identity and the mode.
	Gate gate.Options
	// Deadline bounds the time to decide, not counting the wait for a person.
	Deadline time.Duration
	// Hold is the longest such wait; nil leaves it to the configuration.
	Hold *time.Duration
	// After says that the tool has run already, so that there is nothing to block.
	After bool
	// Contain lets the hook rewrite a command so that it runs in the sandbox.
	Contain bool
}

// exchange is one call on its way from a host to the gate and back.
type exchange struct {
	Hook
	in   *input
	gate *gate.Gate
	// hasSandbox is true if the call was judged as one that can run inside.
	hasSandbox bool
	// lastResort denies the call if nothing else has answered.
	lastResort *time.Timer
	// tell gives the host a reply, and reports false if it has had one already.
	tell func(Reply) bool
}

// Answer reads a call, judges it, and calls send once. Hosts run a call whose
// hook fails, so every failure, a panic or the deadline included, is a denial.
func (k Hook) Answer(ctx context.Context, stdin io.Reader, send func(Reply)) {
	var once sync.Once
	x := &exchange{Hook: k, lastResort: time.NewTimer(k.Deadline + grace)}
	defer x.lastResort.Stop()
	x.tell = func(reply Reply) (first bool) {
		once.Do(func() {
			send(reply)
			first = true
		})
		return first
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			if cause := recover(); cause != nil {
				x.tell(k.failure(k.Host, fmt.Errorf("internal error: %v", cause)))
			}
		}()
		x.answer(ctx, stdin)
	}()
	select {
	case <-done:
		return
	case <-x.lastResort.C:
	}
	x.tell(k.failure(k.Host, fmt.Errorf("no decision within %v", k.Deadline)))
	select {
	case <-done:
	case <-time.After(grace): // for a late decision to be marked as not run
	}
}

// failure returns the reply to a call that could not be judged.
func (k Hook) failure(sender table.Host, err error) Reply {
	if k.After {
		return Reply{Host: sender, Reason: "knotrust did not record how this call ended: " + err.Error()}
	}
	return Deny(sender, err)
}

func (x *exchange) answer(ctx context.Context, stdin io.Reader) {
	deciding, stop := context.WithTimeout(ctx, x.Deadline)
	defer stop()
	in, bad := readInput(stdin, x.Host)
	x.in = in
	x.After = x.After || in.isAfter()
	if x.Within != "" && !in.concerns(x.Within) {
		x.tell(Reply{Host: in.sender})
		return
	}
	var err error
	x.gate, err = x.open(deciding, in.startDir(), in.Dir)
	if err != nil {
		x.tell(x.failure(in.sender, errors.Join(bad, err)))
		return
	}
	defer x.gate.Close()
	if x.After {
		x.tell(x.recordEnd(deciding, bad))
		return
	}
	// Death by a signal would not block a call that others can already see held.
	waiting, stopWaiting := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stopWaiting()
	d := x.decide(deciding, waiting, bad)
	reply := x.reply(ctx, d)
	told := x.tell(reply)
	if d != nil && (d.Next() == gate.Run || d.Next() == gate.Prompt) && (!told || reply.Outcome == audit.Deny) {
		x.gate.Finish(d, gate.Result{Driver: "host", Message: "the call did not run: the host was told to deny it"})
	}
}

// open opens the gate of the first folder that has a configuration, and last tries our own.
func (k *Hook) open(ctx context.Context, dirs ...string) (*gate.Gate, error) {
	if k.Gate.Trust && k.Config == "" {
		return nil, errors.New("--trust needs --config, or it would accept any knotrust.toml that the agent comes near")
	}
	path, err := "", config.ErrNotFound
	for _, dir := range append(dirs, "") {
		if errors.Is(err, config.ErrNotFound) {
			path, err = config.Find(k.Config, dir)
		}
	}
	if err != nil {
		return nil, err
	}
	k.Gate.Path = path
	k.Gate.Broken = true
	return gate.Open(ctx, k.Gate)
}
