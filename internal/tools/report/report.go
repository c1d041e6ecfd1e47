// Package report sums up a stretch of the log for a person: what agents changed,
// ran, reached and were refused in each task, and what they asked most often.
package report

import (
	"cmp"
	"fmt"
	"iter"
	"net/url"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/text/calltext"
	"github.com/knotrust/knotrust/internal/tools/learn"
)

const (
	maxPrompts = 10
	maxName    = 120
)

// Report is one project's.
type Report struct {
	Project   string `json:"project"`
	Workspace string `json:"workspace,omitempty"`
	// Tasks are in the order of their first calls, and Prompts the most frequent first.
	Tasks   []*Task   `json:"tasks"`
	Prompts []*Prompt `json:"prompts"`
	// Problem says why the project could not be read.
	Problem string `json:"problem,omitempty"`
}

// Task is what was done in one task, or outside any if its name is empty.
type Task struct {
	Task  string `json:"task"`
	Allow int    `json:"allow"`
	Ask   int    `json:"ask"`
	Deny  int    `json:"deny"`
	// Unconfirmed counts the calls that a host put to a person, with no word on whether they ran.
	Unconfirmed int `json:"unconfirmed,omitempty"`

	Changed Tally `json:"changed"`
	Ran     Tally `json:"ran"`
	Reached Tally `json:"reached"`
	Refused Tally `json:"refused"`
}

// Prompt is the asks about the same things. ID and Call are those of the latest.
type Prompt struct {
	ID    string `json:"id"`
	Call  string `json:"call"`
	Count int    `json:"count"`
	// Rule would end it; NoRule says why none can.
	Rule   *learn.Rule `json:"rule,omitempty"`
	NoRule string      `json:"no_rule,omitempty"`

	latest *audit.Record
}

// Propose returns the rule that would end an ask, or says why there is none.
type Propose func(ask *audit.Record) (*learn.Rule, error)

// Sum adds up records, which come oldest first.
func Sum(records iter.Seq2[*audit.Record, error], propose Propose) (*Report, error) {
	s := &sum{
		report:   &Report{Tasks: []*Task{}, Prompts: []*Prompt{}},
		tasks:    map[string]*Task{},
		prompts:  map[string]*Prompt{},
		awaited:  map[string]*audit.Record{},
		requests: map[string]*audit.Record{},
	}
	for r, err := range records {
		if err != nil {
			return nil, err
		}
		s.add(r)
	}
	for _, task := range s.report.Tasks {
		for _, tally := range []*Tally{&task.Changed, &task.Ran, &task.Reached, &task.Refused} {
			tally.finish()
		}
	}
	s.finishPrompts(propose)
	return s.report, nil
}

type sum struct {
	report  *Report
	tasks   map[string]*Task
	prompts map[string]*Prompt
	// awaited holds, by id, the decisions whose result has more to say.
	awaited map[string]*audit.Record
	// requests holds the held calls, by their request's id.
	requests map[string]*audit.Record
}

func (s *sum) add(r *audit.Record) {
	switch {
	case r.Kind == audit.KindDecision:
		s.decision(r)
	case r.Kind == audit.KindResult && s.awaited[r.Decision] != nil:
		s.result(s.awaited[r.Decision], r)
		delete(s.awaited, r.Decision)
	case r.Kind == audit.KindApproval && r.Event == state.Rejected && s.requests[r.ID] != nil:
		held := s.requests[r.ID]
		s.task(held).Refused.add(callName(held))
	}
}

func (s *sum) task(decision *audit.Record) *Task {
	task := s.tasks[decision.Task]
	if task == nil {
		task = &Task{Task: decision.Task}
		s.tasks[decision.Task] = task
		s.report.Tasks = append(s.report.Tasks, task)
	}
	return task
}

func (s *sum) decision(r *audit.Record) {
	s.report.Workspace = r.Workspace
	task := s.task(r)
	switch r.Outcome {
	case audit.Allow:
		task.Allow++
	case audit.Ask:
		task.Ask++
		s.asked(r)
	default:
		task.Deny++
	}
	switch {
	case r.Outcome == audit.Allow || r.Observed:
		task.did(r)
	case r.Prompted:
		task.Unconfirmed++
	case r.Outcome == audit.Deny:
		task.Refused.add(callName(r))
	}
	if r.Prompted || r.Contained {
		s.awaited[r.ID] = r
	}
}

func (s *sum) result(decision, result *audit.Record) {
	task := s.task(decision)
	if decision.Prompted {
		task.Unconfirmed--
		if result.Event == state.Declined {
			task.Refused.add(callName(decision))
			return
		}
		task.did(decision)
	}
	for _, path := range result.Changed {
		counted := func(q audit.Request) bool { return model.Action(q.Action) == model.WriteFiles && q.Resource.ID == path }
		if !slices.ContainsFunc(decision.Requests, counted) {
			task.Changed.add(path)
		}
	}
	for _, host := range result.Reached {
		if !task.Reached.has(host) { // or else a decision of its own has counted it
			task.Reached.add(host)
		}
	}
	for _, q := range result.Refused {
		task.Refused.add(q.Action + " on " + q.Resource.ID)
	}
}

// did counts what a call that ran was judged to touch.
func (t *Task) did(r *audit.Record) {
	reached := map[string]bool{}
	for _, q := range r.Requests {
		switch {
		case model.Action(q.Action) == model.WriteFiles:
			t.Changed.add(q.Resource.ID)
		case q.Resource.Type == "Command":
			t.Ran.add(q.Resource.ID)
		case q.Resource.Type == "Tool" && len(r.Requests) == 1:
			t.Ran.add(q.Action)
		case q.Resource.Type == "Url":
			reached[hostOf(q.Resource.ID)] = true
		case q.Resource.Type == "Repo":
			reached[q.Resource.ID] = true
		case q.Resource.Type == "Server":
			reached[q.Resource.ID+"/"+r.Tool] = true
		}
	}
	for name := range reached {
		t.Reached.add(name)
	}
}

func hostOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	return cmp.Or(u.Host, address)
}

// asked counts a held call once, however often its agent retries it.
func (s *sum) asked(r *audit.Record) {
	if s.requests[r.Approval] != nil {
		return
	}
	if r.Approval != "" {
		s.requests[r.Approval] = r
	}
	about := []string{r.Agent}
	for _, q := range r.Requests {
		if q.Outcome == audit.Ask {
			about = append(about, q.Action, q.Resource.ID)
		}
	}
	key := fmt.Sprintf("%q", about)
	if s.prompts[key] == nil {
		s.prompts[key] = &Prompt{}
		s.report.Prompts = append(s.report.Prompts, s.prompts[key])
	}
	s.prompts[key].Count++
	s.prompts[key].latest = r
}

func (s *sum) finishPrompts(propose Propose) {
	prompts := s.report.Prompts
	slices.SortStableFunc(prompts, func(a, b *Prompt) int { return cmp.Or(b.Count-a.Count, cmp.Compare(b.latest.Seq, a.latest.Seq)) })
	s.report.Prompts = prompts[:min(len(prompts), maxPrompts)]
	for _, prompt := range s.report.Prompts {
		prompt.ID = prompt.latest.ID
		prompt.Call = callName(prompt.latest)
		rule, err := propose(prompt.latest)
		if err != nil {
			prompt.NoRule = err.Error()
		}
		prompt.Rule = rule
	}
}

func callName(r *audit.Record) string {
	name := strings.TrimPrefix(r.Server+"/"+r.Tool, "/")
	return strings.TrimSpace(name + " " + calltext.Made(r, maxName))
}
