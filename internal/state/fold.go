package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/knotrust/knotrust/audit"
)

// Knows reports whether [State.Apply] can fold a kind of record. To pass over
// another would be to pass over whatever authority it took away.
func Knows(kind audit.Kind) bool {
	switch kind {
	case audit.KindDecision, audit.KindResult, audit.KindRedeem, audit.KindGrant, audit.KindRevoke,
		audit.KindApproval, audit.KindTask, audit.KindTrust, audit.KindRecovery, audit.KindBase:
		return true
	}
	return false
}

// Apply folds in one record of a kind that it [Knows]. The store sets Seq and Head.
func (s *State) Apply(r *audit.Record) {
	if r.Seq == 2 {
		s.Origin = r.Prev
	}
	s.advance(r.Time)
	switch r.Kind {
	case audit.KindDecision:
		s.decided(r)
	case audit.KindResult:
		s.finished(r)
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
			g.Dead = Revoked
		}
		s.HostCalls = nil
	case audit.KindApproval:
		if p := s.Pending[r.CallHash]; p != nil && p.ID == r.ID {
			p.Answer = r.Event
			p.Why = r.Message
		}
		s.forgetRefusals()
	case audit.KindTask:
		s.task(r)
		s.HostCalls = nil
	case audit.KindTrust:
		s.trust(r.Workspace, r.Digest)
		s.HostCalls = nil
	case audit.KindRecovery:
		if r.Event == Reset {
			s.reset(r.Time)
		}
	case audit.KindBase:
		s.Base = r.Seq
	}
}

// reset withdraws all authority, since lost records may have ended any of it.
func (s *State) reset(now time.Time) {
	s.Reset = now
	s.HostCalls = nil
	for _, g := range s.Grants {
		g.Dead = cmp.Or(g.Dead, Lost)
	}
	clear(s.Pending)
	clear(s.Chains)
	clear(s.Trusted)
	clear(s.Reviewed)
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
		s.History.add(r, &s.Clock)
	}
	switch p := s.Pending[r.CallHash]; {
	case r.Approval != "" && (p == nil || p.ID != r.Approval):
		s.Pending[r.CallHash] = &Pending{
			ID: r.Approval, Agent: r.Agent, Task: r.Task, By: r.By, Time: r.Time, Expires: r.Expires, FileState: r.FileState,
		}
	case ran && p != nil && p.Answer != Rejected:
		delete(s.Pending, r.CallHash)
	}
	if r.Prompted {
		s.Prompts = last(append(s.Prompts, promptOf(r)), keptPrompts)
	}
	if r.HostCall != "" {
		call := HostCall{ID: r.HostCall, CallHash: r.CallHash, Terms: r.Terms, Seq: r.Seq, Time: r.Time, Ran: ran}
		s.HostCalls = last(append(s.HostCalls, call), keptHostCalls)
	}
}

func promptOf(r *audit.Record) Prompt {
	p := Prompt{
		Decision: r.ID, HostCall: r.HostCall, CallHash: r.CallHash, Call: CallKey(r),
		Agent: r.Agent, By: r.By, Task: r.Task, Time: r.Time,
	}
	for _, request := range r.Requests {
		p.Actions = append(p.Actions, request.Action)
	}
	return p
}

// finished takes in a result. A call that a person declined leaves the history.
func (s *State) finished(r *audit.Record) {
	if r.Continuation != "" {
		s.Chains[r.Continuation] = Chain{CallHash: r.CallHash, Grants: r.Grants, Expires: r.Expires}
	}
	at := slices.IndexFunc(s.Prompts, func(p Prompt) bool { return p.Decision == r.Decision })
	if at < 0 {
		return
	}
	prompt := s.Prompts[at]
	if r.Event == Declined {
		s.History.takeBack(prompt)
		s.HostCalls = slices.DeleteFunc(s.HostCalls, func(c HostCall) bool { return c.ID == prompt.HostCall })
	} else if s.Pending[prompt.CallHash].IsOpen(r.Time) {
		delete(s.Pending, prompt.CallHash)
	}
	s.Prompts = slices.Delete(s.Prompts, at, at+1)
}

func (s *State) trust(workspace, digest string) {
	if earlier := s.Trusted[workspace]; earlier != "" && !slices.Contains(s.Reviewed[workspace], earlier) {
		s.Reviewed[workspace] = last(append(s.Reviewed[workspace], earlier), keptReviewed)
	}
	s.Trusted[workspace] = digest
}

func last[T any](items []T, n int) []T { return items[max(0, len(items)-n):] }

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
			g.Dead = Ended
		}
	}
	maps.DeleteFunc(s.Pending, func(_ string, p *Pending) bool { return p.Task == r.Task && p.Answer != Rejected })
	for _, t := range s.Tasks {
		if t.ID == r.Task {
			return // another workspace still needs to know what this task has done
		}
	}
	delete(s.History, r.Task)
	s.Prompts = slices.DeleteFunc(s.Prompts, func(p Prompt) bool { return p.Task == r.Task })
}
