package gate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os/exec"
	"slices"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/state"
)

const (
	maxPending   = 1000
	pollInterval = 50 * time.Millisecond
	// A notify command is stopped after notifyLimit; Close waits notifyGrace for it.
	notifyLimit = time.Minute
	notifyGrace = 2 * time.Second
)

// Held is a call that waits for a person.
type Held struct {
	ID       string    `json:"id"`
	Time     time.Time `json:"time"`
	Expires  time.Time `json:"expires"`
	Agent    string    `json:"agent"`
	Task     string    `json:"task,omitempty"`
	By       string    `json:"by,omitempty"`
	Server   string    `json:"server,omitempty"`
	Tool     string    `json:"tool"`
	Dir      string    `json:"dir"`
	CallHash string    `json:"call_hash"`
	// Workspace is the checkout that its paths are relative to; a project may have several.
	Workspace string `json:"workspace"`
	// Arguments are whole and not redacted: all that the call hash covers.
	Arguments json.RawMessage `json:"arguments"`
	Requests  []audit.Request `json:"requests"`
}

// heldFile is a held call as it waits beside the log, with what it takes to
// judge it again.
type heldFile struct {
	V int `json:"v"`
	Held
	// Exact is Arguments as bytes, which encoding as JSON could respell.
	Exact   []byte   `json:"exact"`
	Roles   []string `json:"roles,omitempty"`
	Map     string   `json:"map,omitempty"`
	Method  bool     `json:"method,omitempty"`
	Roots   []string `json:"roots,omitempty"`
	Rewrite bool     `json:"rewrite,omitempty"`
	NoFiles bool     `json:"no_files,omitempty"`
}

func heldName(id string) string { return "held-" + id }

// hold keeps the call for the approver, and tells them if it is new.
func (g *Gate) hold(ctx context.Context, a *attempt) {
	call := &a.req.Call
	f := heldFile{
		V: 1, Exact: a.resolved.Hashed, Roles: a.Roles, Map: call.Map, Method: call.Method, Roots: call.Roots, Rewrite: call.Rewrite, NoFiles: call.NoFiles,
		Held: Held{
			ID: a.Approval, Time: a.Time, Expires: a.Expires, Agent: a.Agent, Task: a.Task, By: a.By,
			Server: call.Server, Tool: call.Tool, Dir: a.subject.Dir, Workspace: a.rules.Dir, CallHash: a.CallHash, Requests: slices.Clone(a.Requests),
		},
	}
	notice := f.Held
	notice.Arguments, notice.Requests = a.Arguments, a.Requests
	for i, e := range a.subject.Effects {
		f.Requests[i].Action, f.Requests[i].Resource.ID = e.Action, e.ID
	}
	data, err := json.Marshal(f)
	if err == nil {
		err = g.store.Keep(ctx, heldName(a.Approval), data, a.Expires)
	}
	if err != nil {
		a.Record = new(*a.Record) // the store may still hold the original
		a.deny(StoreError, fmt.Errorf("the call could not be kept for approval: %w", err))
	} else if command := a.rules.Approvals.Notify; a.asksAnew && len(command) > 0 && !g.opts.DryRun {
		g.notifying.Go(func() { notify(command, a.rules.Dir, &notice) })
	}
}

// notify runs the user's command with the redacted request on its input.
func notify(command []string, dir string, request *Held) {
	ctx, cancel := context.WithTimeout(context.Background(), notifyLimit)
	defer cancel()
	data, err := json.Marshal(request)
	if err == nil {
		cmd := exec.CommandContext(ctx, command[0], command[1:]...)
		cmd.Dir, cmd.Stdin, cmd.WaitDelay = dir, bytes.NewReader(append(data, '\n')), notifyGrace
		err = cmd.Run()
	}
	if err != nil {
		slog.Warn("the notify command failed", "approval", request.ID, "error", err)
	}
}

func (g *Gate) awaitNotifications() {
	done := make(chan struct{})
	go func() { g.notifying.Wait(); close(done) }()
	select {
	case <-done:
	case <-time.After(notifyGrace):
	}
}

// fetchHeld reads a held call, and checks it against the hash in the log.
func (g *Gate) fetchHeld(ctx context.Context, callHash string, p *state.Pending) (*heldFile, error) {
	data, err := g.store.Fetch(ctx, heldName(p.ID))
	if err != nil {
		return nil, err
	}
	var f heldFile
	if err := json.Unmarshal(data, &f); err != nil || f.V != 1 {
		return nil, fmt.Errorf("the held call %s is %w; have the agent retry it", p.ID, errDamaged)
	}
	if len(f.Exact) == 0 {
		f.Exact = []byte("{}")
	}
	subject := f.subject(g.Project().Project)
	if hash, err := subject.Hash(f.Exact); err != nil || hash != callHash {
		return nil, fmt.Errorf("the held call %s is %w: it does not match its hash in the log", p.ID, errDamaged)
	}
	f.ID, f.Time, f.Expires, f.By, f.CallHash, f.Arguments = p.ID, p.Time, p.Expires, p.By, callHash, f.Exact
	return &f, nil
}

var errDamaged = errors.New("damaged")

func (h *Held) subject(project string) *grants.Subject {
	s := &grants.Subject{Project: project, Agent: h.Agent, Task: h.Task, Server: h.Server, Tool: h.Tool, Dir: h.Dir}
	for _, r := range h.Requests {
		s.Effects = append(s.Effects, grants.Effect{Action: r.Action, Type: r.Resource.Type, ID: r.Resource.ID})
	}
	return s
}

// unanswered returns the open requests by call hash.
func unanswered(st *state.State) map[string]state.Pending {
	open, now := map[string]state.Pending{}, time.Now()
	for hash, p := range st.Pending {
		if p.Answer == "" && now.Before(p.Expires) {
			open[hash] = *p
		}
	}
	return open
}

// Pending returns the calls that wait for a person, oldest first.
func (g *Gate) Pending(ctx context.Context) ([]Held, error) {
	var open map[string]state.Pending
	if err := g.store.View(ctx, func(st *state.State) error { open = unanswered(st); return nil }); err != nil {
		return nil, err
	}
	var all []Held
	for hash, p := range open {
		switch f, err := g.fetchHeld(ctx, hash, &p); {
		case err == nil:
			all = append(all, f.Held)
		case errors.Is(err, errDamaged):
			slog.Warn(err.Error())
		case !errors.Is(err, fs.ErrNotExist): // it is kept just after it is recorded
			return nil, err
		}
	}
	slices.SortFunc(all, func(a, b Held) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID)) })
	return all, nil
}

// Answer ends the wait for a person. It gives no authority: the call must be decided again.
type Answer struct {
	// Approved is false only for a rejection. Why is what the person said.
	Approved bool
	Why      string
}

// Wait blocks until the decision's approval is no longer open, or ctx ends.
func (g *Gate) Wait(ctx context.Context, d *Decision) (Answer, error) {
	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	for {
		var answer *Answer
		err := g.store.View(ctx, func(st *state.State) error {
			if p := st.Pending[d.CallHash]; p == nil || p.ID != d.Approval || !time.Now().Before(p.Expires) {
				answer = &Answer{Approved: true}
			} else if p.Answer != "" {
				answer = &Answer{p.Answer == state.Approved, p.Why}
			}
			return nil
		})
		if answer != nil {
			return *answer, nil
		} else if err != nil {
			return Answer{}, cmp.Or(ctx.Err(), err)
		}
		select {
		case <-ctx.Done():
			return Answer{}, ctx.Err()
		case <-tick.C:
		}
	}
}
