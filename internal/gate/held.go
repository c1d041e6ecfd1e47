package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/state"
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
	// Session and Subagent say where in the host the call was made, and Message why it waits.
	Session  string `json:"session,omitempty"`
	Subagent string `json:"subagent,omitempty"`
	Message  string `json:"message,omitempty"`
	// Decision is the id of the decision that held it.
	Decision string `json:"decision,omitempty"`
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
	Exact      []byte   `json:"exact"`
	Roles      []string `json:"roles,omitempty"`
	Map        string   `json:"map,omitempty"`
	Method     bool     `json:"method,omitempty"`
	Roots      []string `json:"roots,omitempty"`
	Rewrite    bool     `json:"rewrite,omitempty"`
	NoFiles    bool     `json:"no_files,omitempty"`
	KnownMap   string   `json:"known_map,omitempty"`
	KnownRoots []string `json:"known_roots,omitempty"`
	Sandbox    bool     `json:"sandbox,omitempty"`
	// Person is part of the call's hash, and FileState what an approval is bound to.
	Person    string `json:"person,omitempty"`
	FileState string `json:"-"`
	// Written and Branches are what FileState covers.
	Written  []string `json:"written,omitempty"`
	Branches []string `json:"branches,omitempty"`
}

func heldName(id string) string { return "held-" + id }

// keepForApprover stores a waiting call beside the log, and runs the notify
// command if it is new. redacted are its arguments as the record has them.
func (g *Gate) keepForApprover(ctx context.Context, d *Decision, redacted json.RawMessage, isNew bool) *Decision {
	f := heldFileOf(d)
	data, err := json.Marshal(f)
	if err == nil {
		err = g.store.Keep(ctx, heldName(d.Approval), data, d.Expires)
	}
	if err != nil {
		return d.overruled(judge.Fault{Reason: model.StoreError, Cause: fmt.Errorf("the call could not be kept for approval: %w", err)})
	}
	if command := d.Rules.Approvals.Notify; isNew && len(command) > 0 && !g.opts.DryRun {
		notice := f.Held
		notice.Arguments, notice.Requests = redacted, d.Requests
		g.notifying.Go(func() { notify(command, d.Rules.Dir, &notice) })
	}
	return d
}

func heldFileOf(d *Decision) *heldFile {
	req := &d.request
	f := &heldFile{
		V: 1, Exact: d.Reading().Hashed, Written: d.Reading().Written, Branches: judge.PushedBranches(d.Reading()),
		Roles: d.Roles, Person: d.Subject.Person,
		Map: req.Map, Method: req.Method, Roots: req.Roots, Rewrite: req.Rewrite, NoFiles: req.NoFiles, Sandbox: req.Sandbox,
		KnownMap: req.Recognised.Map, KnownRoots: req.Recognised.Roots,
		Held: Held{
			ID: d.Approval, Time: d.Time, Expires: d.Expires, Agent: d.Agent, Task: d.Task, By: d.By,
			Server: req.Server, Tool: req.Tool, Dir: d.Subject.Dir, Workspace: d.Rules.Dir, CallHash: d.CallHash,
			Session: redact.Excerpt(req.Session, judge.MaxName), Subagent: redact.Excerpt(req.Subagent, judge.MaxName),
			Decision: d.ID, Message: d.Message, Requests: slices.Clone(d.Requests),
		},
	}
	for i, effect := range d.Subject.Effects { // the approver sees them uncut
		f.Requests[i].Action, f.Requests[i].Resource.ID = effect.Action, effect.ID
	}
	return f
}

// call returns the held call as it can be judged again.
func (f *heldFile) call() judge.Call {
	call := judge.Call{
		Call: entities.Call{
			Server: f.Server, Tool: f.Tool, Arguments: f.Arguments, Dir: f.Dir,
			Map: f.Map, Method: f.Method, Roots: f.Roots, Rewrite: f.Rewrite, NoFiles: f.NoFiles, Sandbox: f.Sandbox,
		},
		Caller: Identity{Agent: f.Agent, By: f.Person, Task: f.Task, Roles: f.Roles, Verified: true},
	}
	call.Recognised.Map, call.Recognised.Roots = f.KnownMap, f.KnownRoots
	return call
}

func (f *heldFile) subject(project string) *grants.Subject {
	s := &grants.Subject{Project: project, Agent: f.Agent, Person: f.Person, Task: f.Task, Server: f.Server, Tool: f.Tool, Dir: f.Dir}
	for _, r := range f.Requests {
		s.Effects = append(s.Effects, grants.Effect{Action: r.Action, Type: r.Resource.Type, ID: r.Resource.ID})
	}
	return s
}

var errDamaged = errors.New("damaged")

// openRequest is a request that waits for a person, with its call's hash.
type openRequest struct {
	state.Pending
	callHash string
}

// fetchHeld reads a held call, and checks it against the hash in the log.
func (g *Gate) fetchHeld(ctx context.Context, r openRequest) (*heldFile, error) {
	data, err := g.store.Fetch(ctx, heldName(r.ID))
	if err != nil {
		return nil, err
	}
	var f heldFile
	if err := json.Unmarshal(data, &f); err != nil || f.V != 1 {
		return nil, fmt.Errorf("the held call %s is %w; have the agent retry it", r.ID, errDamaged)
	}
	if len(f.Exact) == 0 {
		f.Exact = []byte("{}")
	}
	if hash, err := f.subject(g.ProjectID()).Hash(f.Exact); err != nil || hash != r.callHash {
		return nil, fmt.Errorf("the held call %s is %w: it does not match its hash in the log", r.ID, errDamaged)
	}
	f.ID, f.Time, f.Expires = r.ID, r.Time, r.Expires
	f.By, f.FileState = r.By, r.FileState
	f.CallHash, f.Arguments = r.callHash, f.Exact
	return &f, nil
}

// Pending returns the calls that wait for a person, oldest first.
func (g *Gate) Pending(ctx context.Context) ([]Held, error) {
	var open []openRequest
	err := g.store.View(ctx, func(st *state.State) error {
		now := time.Now()
		for hash, p := range st.Pending {
			if p.IsOpen(now) {
				open = append(open, openRequest{*p, hash})
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var all []Held
	for _, r := range open {
		switch f, err := g.fetchHeld(ctx, r); {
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

// Held returns the waiting call whose id is, or alone starts with, id.
func (g *Gate) Held(ctx context.Context, id string) (*Held, error) {
	f, err := g.findHeld(ctx, id)
	if err != nil {
		return nil, err
	}
	return &f.Held, nil
}

func (g *Gate) findHeld(ctx context.Context, id string) (*heldFile, error) {
	var r openRequest
	err := g.store.View(ctx, func(st *state.State) (err error) {
		r, err = findOpen(st, id)
		return err
	})
	if err != nil {
		return nil, err
	}
	return g.fetchHeld(ctx, r)
}

// AnsweredError reports a request that somebody has answered already. It is also an [ErrNotFound].
type AnsweredError struct {
	ID string
	// Answer is "approved", "rejected", "outdated" or "settled".
	Answer string
}

func (e *AnsweredError) Error() string {
	return fmt.Sprintf("the request %s is already %s", e.ID, e.Answer)
}
func (e *AnsweredError) Unwrap() error { return ErrNotFound }

// findOpen returns the open request whose id is, or alone starts with, prefix.
func findOpen(st *state.State, prefix string) (openRequest, error) {
	now := time.Now()
	open := map[string]openRequest{}
	var answered error
	for hash, p := range st.Pending {
		switch {
		case prefix == "" || !strings.HasPrefix(p.ID, prefix):
		case p.IsOpen(now):
			open[p.ID] = openRequest{*p, hash}
		case p.Answer != "":
			answered = &AnsweredError{p.ID, p.Answer}
		}
	}
	if len(open) == 0 && answered != nil {
		return openRequest{}, answered
	}
	id, err := unique("open request", prefix, maps.Keys(open))
	return open[id], err
}
