package store

import (
	"slices"
	"strings"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/store/index"
	"github.com/knotrust/knotrust/internal/text/calltext"
)

// Filter picks records. Each field that is set must match.
type Filter struct {
	// Since is included and Until is not.
	Since, Until time.Time
	// From is the number of a record that is included, and Before of one that is not.
	From, Before uint64
	// ID is the start of the record's id, or of the approval or decision that it names.
	ID string
	// Tool is a tool's name, SERVER/TOOL, a server, or the action of a request.
	Agent, Task, Tool, Outcome, Kind string
	// Refused picks the outcomes ask and deny.
	Refused bool
	// Text is words that are all looked for, in any letter case, in names, arguments and reasons.
	Text string
}

// Match reports whether the filter picks r.
func (f *Filter) Match(r *audit.Record) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	return f.matchPlace(r) && f.matchID(r) &&
		is(f.Agent, r.Agent) && is(f.Task, r.Task) && is(f.Outcome, string(r.Outcome)) && is(f.Kind, string(r.Kind)) &&
		(!f.Refused || r.Outcome == audit.Ask || r.Outcome == audit.Deny) &&
		(f.Tool == "" || f.matchTool(r)) && (f.Text == "" || f.matchText(r))
}

// query returns the part of the filter that the index can answer.
func (f *Filter) query() index.Query {
	q := index.Query{Since: f.Since, Until: f.Until, Kind: audit.Kind(f.Kind)}
	q.Refused = f.Refused || f.Outcome != "" && audit.Outcome(f.Outcome) != audit.Allow
	// The index reads ids as they are spelt in JSON.
	if !strings.ContainsFunc(f.ID, func(c rune) bool { return c < ' ' || c == '"' || c == '\\' }) {
		q.ID = f.ID
	}
	return q
}

func (f *Filter) matchPlace(r *audit.Record) bool {
	return (f.Since.IsZero() || !r.Time.Before(f.Since)) && (f.Until.IsZero() || r.Time.Before(f.Until)) &&
		r.Seq >= f.From && (f.Before == 0 || r.Seq < f.Before)
}

func (f *Filter) matchID(r *audit.Record) bool {
	return strings.HasPrefix(r.ID, f.ID) || strings.HasPrefix(r.Approval, f.ID) || strings.HasPrefix(r.Decision, f.ID)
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
		texts = append(texts, q.Action, q.Resource.ID)
		texts = append(texts, q.Policies...)
	}
	if slices.Contains(r.Arguments, '\\') { // as they were typed, too
		for _, argument := range calltext.Split(r.Arguments) {
			texts = append(texts, argument.Text())
		}
	}
	all := strings.ToLower(strings.Join(texts, "\n"))
	for word := range strings.FieldsSeq(strings.ToLower(f.Text)) {
		if !strings.Contains(all, word) {
			return false
		}
	}
	return true
}
