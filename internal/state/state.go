// Package state folds a project's audit log into what it adds up to: grants and
// their uses, held calls, tasks, trust and history.
package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/knotrust/knotrust/audit"
)

// stateVersion changes with the fold, so that an older snapshot is folded anew.
const stateVersion = 1

// State is what the log adds up to: a pure fold over its records. It reads no
// clock and no file, so every process that has read the same records agrees.
type State struct {
	V   int    `json:"v"`
	Seq uint64 `json:"seq"`
	// Head is the prev of the next record.
	Head string `json:"head"`

	// Grants holds, by id, each grant until it expires. Dead ones stay, so that
	// adding the token again cannot revive them.
	Grants map[string]*Grant `json:"grants"`
	// LastGrant changes whenever a grant is added.
	LastGrant string `json:"last_grant"`
	// Horizon is the latest expiry of a used or dead grant, or of a permit, that
	// has been forgotten. A clock that is set back must not let it in again.
	Horizon time.Time `json:"horizon"`
	// Tasks and Trusted hold each workspace's current task and trusted digest.
	Tasks   map[string]Task   `json:"tasks"`
	Trusted map[string]string `json:"trusted"`
	// Pending holds the calls that wait for a person, by call hash.
	Pending map[string]*Pending `json:"pending"`
	// Redeemed holds the expiry of each permit that was used.
	Redeemed map[string]time.Time `json:"redeemed"`
	// Chains holds the input_required rounds that may go on, by their digest.
	Chains map[string]Chain `json:"chains"`
	// HostCalls are the latest decisions that carried a host's call id.
	HostCalls []HostCall `json:"host_calls"`
	History   History    `json:"history"`
	// Latest is the time of the last record. What had expired by then stays
	// expired when the clock is set back.
	Latest time.Time `json:"latest"`
	// Reset is when the log was last recovered from a loss of records. What was
	// signed before may have been used or revoked in those.
	Reset time.Time `json:"reset"`
	// Swept is when expired entries were last dropped.
	Swept time.Time `json:"swept"`
}

// Grant is a signed grant and what has become of it.
type Grant struct {
	Token       string    `json:"token"`
	Reach       Reach     `json:"reach,omitzero"`
	Expires     time.Time `json:"expires"`
	Task        string    `json:"task,omitzero"`
	ApproveTask string    `json:"approve_task,omitzero"`
	Used        int       `json:"used,omitzero"`
	// Dead is "revoked", "ended" with its task, "lost" in a reset, or empty.
	Dead string `json:"dead,omitzero"`
}

// Task is a workspace's current task.
type Task struct {
	ID      string `json:"id"`
	Profile string `json:"profile,omitzero"`
}

// Pending is a call that was held for a person.
type Pending struct {
	ID      string    `json:"id"`
	Task    string    `json:"task,omitzero"`
	By      string    `json:"by,omitzero"`
	Time    time.Time `json:"time"`
	Expires time.Time `json:"expires"`
	// Answer is empty while the call waits; Why is what the person said.
	Answer string `json:"answer,omitzero"`
	Why    string `json:"why,omitzero"`
}

// Chain is an allowed call whose server asked for more input.
type Chain struct {
	CallHash string    `json:"call_hash"`
	Grants   []string  `json:"grants,omitzero"`
	Expires  time.Time `json:"expires"`
}

// HostCall points at the decision on a host's call.
type HostCall struct {
	ID       string    `json:"id"`
	CallHash string    `json:"call_hash"`
	Seq      uint64    `json:"seq"`
	Time     time.Time `json:"time"`
	Ran      bool      `json:"ran"`
}

// The events of task, approval and recovery records.
const (
	TaskStart = "start"
	TaskEnd   = "end"
	Approved  = "approved"
	Rejected  = "rejected"
	Reset     = "reset"
)

const keptHostCalls = 64

// New returns the fold of no records.
func New() *State {
	return &State{
		V: stateVersion, Head: "sha256:" + strings.Repeat("0", 64),
		Grants: map[string]*Grant{}, Tasks: map[string]Task{}, Trusted: map[string]string{},
		Pending: map[string]*Pending{}, Redeemed: map[string]time.Time{}, Chains: map[string]Chain{}, History: History{},
	}
}

// MarshalBinary encodes the state for a snapshot.
func (s *State) MarshalBinary() ([]byte, error) { return json.Marshal(s) }

// UnmarshalBinary replaces the state with a snapshot's.
func (s *State) UnmarshalBinary(data []byte) error {
	read := New()
	if err := json.Unmarshal(data, read); err != nil {
		return err
	}
	if read.V != stateVersion {
		return fmt.Errorf("the snapshot has version %d, not %d", read.V, stateVersion)
	}
	*s = *read
	return nil
}

// Apply folds one record in. The store sets Seq and Head.
func (s *State) Apply(r *audit.Record) {
	if r.Time.Before(s.Latest.Add(-time.Second)) {
		s.sweep(s.Latest)
	}
	if s.Latest = r.Time; r.Time.Sub(s.Swept).Abs() >= time.Minute {
		s.sweep(r.Time)
	}
	switch r.Kind {
	case audit.KindDecision:
		s.decided(r)
	case audit.KindResult:
		if r.Continuation != "" {
			s.Chains[r.Continuation] = Chain{CallHash: r.CallHash, Grants: r.Grants, Expires: r.Expires}
		}
	case audit.KindRedeem:
		s.Redeemed[r.ID] = r.Expires
	case audit.KindGrant:
		if s.Grants[r.ID] == nil {
			s.Grants[r.ID] = &Grant{Token: r.Token, Reach: reachOf(r.Token), Expires: r.Expires, Task: r.Task, ApproveTask: r.ApproveTask}
		}
		s.LastGrant = r.Prev + r.ID
		s.forgetRefusals()
	case audit.KindRevoke:
		if g := s.Grants[r.ID]; g != nil {
			g.Dead = "revoked"
		}
		s.HostCalls = nil
	case audit.KindApproval:
		if p := s.Pending[r.CallHash]; p != nil && p.ID == r.ID {
			p.Answer, p.Why = r.Event, r.Message
		}
		s.forgetRefusals()
	case audit.KindTask:
		s.task(r)
		s.HostCalls = nil
	case audit.KindTrust:
		s.Trusted[r.Workspace] = r.Digest
		s.HostCalls = nil
	case audit.KindRecovery:
		if r.Event == Reset {
			s.reset(r.Time)
		}
	}
}

// reset withdraws all authority, since lost records may have ended any of it.
func (s *State) reset(now time.Time) {
	s.Reset, s.HostCalls = now, nil
	for _, g := range s.Grants {
		g.Dead = cmp.Or(g.Dead, "lost")
	}
	clear(s.Pending)
	clear(s.Chains)
	clear(s.Trusted)
}

// forgetRefusals has a host's refused calls judged anew if they come again.
func (s *State) forgetRefusals() {
	s.HostCalls = slices.DeleteFunc(s.HostCalls, func(c HostCall) bool { return !c.Ran })
}

func (s *State) decided(r *audit.Record) {
	ran := r.Outcome == audit.Allow || r.Prompted || r.Observed
	for _, id := range r.Spent {
		if g := s.Grants[id]; g != nil {
			g.Used++
		}
	}
	if r.Continuation != "" {
		delete(s.Chains, r.Continuation)
	} else if ran {
		s.History.add(r)
	}
	if p := s.Pending[r.CallHash]; r.Approval != "" && (p == nil || p.ID != r.Approval) {
		s.Pending[r.CallHash] = &Pending{ID: r.Approval, Task: r.Task, By: r.By, Time: r.Time, Expires: r.Expires}
	} else if ran {
		delete(s.Pending, r.CallHash)
	}
	if r.HostCall != "" {
		s.HostCalls = append(s.HostCalls, HostCall{ID: r.HostCall, CallHash: r.CallHash, Seq: r.Seq, Time: r.Time, Ran: ran})
		s.HostCalls = s.HostCalls[max(0, len(s.HostCalls)-keptHostCalls):]
	}
}

func (s *State) task(r *audit.Record) {
	if r.Event == TaskStart {
		s.Tasks[r.Workspace] = Task{ID: r.Task, Profile: r.Profile}
		return
	}
	delete(s.Tasks, r.Workspace)
	if r.Task == "" {
		return
	}
	for _, g := range s.Grants {
		if g.Dead == "" && (g.Task == r.Task || g.ApproveTask == r.Task) {
			g.Dead = "ended"
		}
	}
	maps.DeleteFunc(s.Pending, func(_ string, p *Pending) bool { return p.Task == r.Task })
	for _, t := range s.Tasks {
		if t.ID == r.Task {
			return // another workspace still needs to know what this task has done
		}
	}
	delete(s.History, r.Task)
}

// sweep drops what had expired by now. Readers check expiry themselves; this
// only keeps the state small.
func (s *State) sweep(now time.Time) {
	s.Swept = now
	forget := func(expires time.Time, matters bool) bool {
		gone := !now.Before(expires)
		if gone && matters && expires.After(s.Horizon) {
			s.Horizon = expires
		}
		return gone
	}
	maps.DeleteFunc(s.Grants, func(_ string, g *Grant) bool { return forget(g.Expires, g.Used > 0 || g.Dead != "") })
	maps.DeleteFunc(s.Redeemed, func(_ string, expires time.Time) bool { return forget(expires, true) })
	maps.DeleteFunc(s.Pending, func(_ string, p *Pending) bool { return forget(p.Expires, false) })
	maps.DeleteFunc(s.Chains, func(_ string, c Chain) bool { return forget(c.Expires, false) })
	s.History.sweep(now)
}
