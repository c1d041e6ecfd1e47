// Package state folds a project's audit log into what it adds up to: grants and
// their uses, held calls, tasks, trust and history.
package state

import (
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	// stateVersion changes with the fold, so that an older snapshot is folded anew.
	stateVersion = 3
	// firstBaseVersion is the first that base records hold. Their records are gone,
	// so [FromBase] must go on reading every version since.
	firstBaseVersion = 3
)

// State is what the log adds up to: a pure fold over its records. It reads no
// clock and no file, so every process that has read the same records agrees.
type State struct {
	V   int    `json:"v"`
	Seq uint64 `json:"seq"`
	// Head is the prev of the next record.
	Head string `json:"head"`
	// Origin is the prev of record 2, and Base the number of the latest base record.
	Origin string `json:"origin"`
	Base   uint64 `json:"base"`

	// Grants holds, by id, each grant until it expires. Dead ones stay, so that
	// adding the token again cannot revive them.
	Grants map[string]*Grant `json:"grants"`
	// LastGrant changes whenever a grant is added.
	LastGrant string `json:"last_grant"`
	// ForgottenGrants and ForgottenPermits cover those that expired after they were used or ended.
	ForgottenGrants  Forgotten `json:"forgotten_grants,omitzero"`
	ForgottenPermits Forgotten `json:"forgotten_permits,omitzero"`
	// Tasks and Trusted hold each workspace's current task and trusted digest.
	Tasks   map[string]Task   `json:"tasks"`
	Trusted map[string]string `json:"trusted"`
	// Reviewed holds the digests that each workspace trusted before its current one.
	Reviewed map[string][]string `json:"reviewed"`
	// Pending holds the calls that wait for a person, by call hash.
	Pending map[string]*Pending `json:"pending"`
	// Redeemed holds the expiry of each permit that was used.
	Redeemed map[string]time.Time `json:"redeemed"`
	// Chains holds the input_required rounds that may go on, by their digest.
	Chains map[string]Chain `json:"chains"`
	// HostCalls are the latest decisions that carried a host's call id.
	HostCalls []HostCall `json:"host_calls"`
	// Prompts are the latest asks that went to a host's prompt, until its answer is known.
	Prompts []Prompt `json:"prompts"`
	History History  `json:"history"`
	Clock   Clock    `json:"clock"`
	// Latest is the time of the last record or, if that leapt far ahead, of the one
	// before. What had expired by then stays expired when the clock is set back.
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
	// Dead is Revoked, Ended, Lost or empty.
	Dead Status `json:"dead,omitzero"`
}

// Status is what has become of a grant.
type Status string

// The statuses of a grant.
const (
	Live    Status = "live"
	Used    Status = "used"
	Expired Status = "expired"
	Revoked Status = "revoked"
	Ended   Status = "ended"   // with its task
	Lost    Status = "lost"    // in a reset
	Invalid Status = "invalid" // its token no longer verifies
)

// Task is a workspace's current task.
type Task struct {
	ID      string `json:"id"`
	Profile string `json:"profile,omitzero"`
}

// Pending is a call that was held for a person.
type Pending struct {
	ID        string    `json:"id"`
	Agent     string    `json:"agent,omitzero"`
	Task      string    `json:"task,omitzero"`
	By        string    `json:"by,omitzero"`
	Time      time.Time `json:"time"`
	Expires   time.Time `json:"expires"`
	FileState string    `json:"file_state,omitzero"`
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
	Terms    string    `json:"terms"`
	Seq      uint64    `json:"seq"`
	Time     time.Time `json:"time"`
	Ran      bool      `json:"ran"`
}

// Prompt is an ask that a host put to a person.
type Prompt struct {
	Decision string `json:"decision"`
	HostCall string `json:"host_call,omitzero"`
	CallHash string `json:"call_hash"`
	// Call is [CallKey] of the decision, for hosts that give a call no id.
	Call    string    `json:"call"`
	Agent   string    `json:"agent"`
	By      string    `json:"by,omitzero"`
	Task    string    `json:"task,omitzero"`
	Time    time.Time `json:"time"`
	Actions []string  `json:"actions"`
}

// The events of task, approval, result and recovery records.
const (
	TaskStart = "start"
	TaskEnd   = "end"
	Approved  = "approved"
	Rejected  = "rejected"
	Outdated  = "outdated"
	Settled   = "settled"
	Ran       = "ran"
	Declined  = "declined"
	Reset     = "reset"
)

const (
	keptHostCalls = 64
	keptPrompts   = 64
	keptReviewed  = 256
)

// New returns the fold of no records.
func New() *State {
	return &State{
		V: stateVersion, Head: "sha256:" + strings.Repeat("0", 64),
		Grants: map[string]*Grant{}, Tasks: map[string]Task{}, Trusted: map[string]string{}, Reviewed: map[string][]string{},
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

// FromBase reads the state in a base record, which [State.MarshalBinary] wrote.
func FromBase(data []byte) (*State, error) {
	s := New()
	if err := json.Unmarshal(data, s); err != nil {
		return nil, err
	}
	if s.V < firstBaseVersion || s.V > stateVersion {
		return nil, fmt.Errorf("its state has version %d, and this knotrust reads up to %d", s.V, stateVersion)
	}
	s.V = stateVersion
	return s, nil
}

// OriginHash returns the hash of record 1, which tells one log from another, or "" if there is none.
func (s *State) OriginHash() string {
	if s.Seq == 1 {
		return s.Head
	}
	return s.Origin
}
