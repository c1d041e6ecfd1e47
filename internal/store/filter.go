package store

import (
	"slices"
	"strings"
	"time"

	"github.com/knotrust/knotrust/audit"
)

// Filter picks records. Each field that is set must match.
type Filter struct {
	// Since is included and Until is not.
	Since, Until time.Time
	// Tool is a tool's name, SERVER/TOOL, a server, or the action of a request.
	Agent, Task, Tool, Outcome, Kind string
	// Text is looked for, in any letter case, in names, arguments and reasons.
	Text string
}

// Match reports whether the filter picks r.
func (f *Filter) Match(r *audit.Record) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	return (f.Since.IsZero() || !r.Time.Before(f.Since)) && (f.Until.IsZero() || r.Time.Before(f.Until)) &&
		is(f.Agent, r.Agent) && is(f.Task, r.Task) && is(f.Outcome, string(r.Outcome)) && is(f.Kind, string(r.Kind)) &&
		(f.Tool == "" || f.matchTool(r)) && (f.Text == "" || f.matchText(r))
}

func (f *Filter) matchTool(r *audit.Record) bool {
	return f.Tool == r.Tool || f.Tool == r.Server || f.Tool == r.Server+"/"+r.Tool ||
		slices.ContainsFunc(r.Requests, func(q audit.Request) bool { return q.Action == f.Tool })
}

func (f *Filter) matchText(r *audit.Record) bool {
	texts := []string{
		r.ID, r.Decision, r.Approval, r.CallHash, r.Agent, r.Task, r.By, r.Server + "/" + r.Tool,
		string(r.Kind), string(r.Outcome), r.Event, r.Reason, r.Message, string(r.Arguments),
	}
	texts = append(texts, r.Grants...)
	for _, q := range r.Requests {
		texts = append(append(texts, q.Action, q.Resource.ID), q.Policies...)
	}
	want := strings.ToLower(f.Text)
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), want) })
}
