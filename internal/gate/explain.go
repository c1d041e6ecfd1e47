package gate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store"
)

// Explanation is a decision with the result of its call, if there is one.
type Explanation struct {
	Decision *audit.Record `json:"decision"`
	Result   *audit.Record `json:"result,omitempty"`
}

// Explain finds a decision in the gate's log, as [Find] does.
func (g *Gate) Explain(ctx context.Context, id string) (*Explanation, error) {
	// An update writes the results that are waiting.
	if err := g.store.Update(ctx, func(*state.State) ([]*audit.Record, error) { return nil, nil }); err != nil {
		return nil, err
	}
	return Find(ctx, g.store, id)
}

// Find returns the latest decision whose id, or approval's id, starts with id.
// With no id, it returns the last refusal.
func Find(ctx context.Context, log *store.Store, id string) (*Explanation, error) {
	var results []*audit.Record
	for r, err := range log.SelectBackward(ctx, &store.Filter{ID: id, Refused: id == ""}) {
		switch {
		case err != nil:
			return nil, err
		case r.Kind == audit.KindResult && id != "" && strings.HasPrefix(r.Decision, id):
			results = append(results, r)
		case r.Kind != audit.KindDecision:
		case id == "" && r.Outcome != audit.Allow, id != "" && (strings.HasPrefix(r.ID, id) || strings.HasPrefix(r.Approval, id)):
			e := &Explanation{Decision: r}
			if i := slices.IndexFunc(results, func(result *audit.Record) bool { return result.Decision == r.ID }); i >= 0 {
				e.Result = results[i]
			}
			return e, nil
		}
	}
	if id == "" {
		return nil, fmt.Errorf("a refusal was %w in the log", ErrNotFound)
	}
	return nil, fmt.Errorf("the decision %q was %w", id, ErrNotFound)
}

// Item is an explanation as a line of JSON: the members of the decision, and its result.
type Item struct {
	*audit.Record
	Result *audit.Record `json:"result,omitempty"`
}

// Item returns the explanation as commands print it with --json.
func (e *Explanation) Item() Item { return Item{e.Decision, e.Result} }

// Brief returns the call and its outcome on a line, and a refusal's cause on a second.
func (e *Explanation) Brief() string {
	var out lines
	d := e.Decision
	out.add("%-5s %s %s", strings.ToUpper(string(d.Outcome)), CallName(d.Server, d.Tool), redact.Excerpt(string(d.Arguments), 120))
	if d.Outcome != audit.Allow {
		out.add("      %s: %s", d.Reason, d.Message)
	}
	return out.String()
}

// Text returns the whole explanation, for a terminal.
func (e *Explanation) Text() string {
	var out lines
	d := e.Decision
	out.add("%s", strings.TrimSpace(strings.ToUpper(string(d.Outcome))+" "+CallName(d.Server, d.Tool)+"  "+d.Reason))
	field := func(name, value string) {
		if value != "" {
			out.add("  %-10s %s", name, value)
		}
	}
	field("why", d.Message)
	if d.ID != "" {
		field("decision", fmt.Sprintf("%s at %s, through %s", d.ID, d.Time.Local().Format(time.DateTime), d.Door))
		field("arguments", string(d.Arguments))
	}
	field("agent", fmt.Sprintf("%s (profile %s, task %s)", d.Agent, cmp.Or(d.Profile, "none"), cmp.Or(d.Task, "none")))
	field("caller", d.By)
	field("session", strings.TrimSuffix(d.Session+", subagent "+d.Subagent, ", subagent "))
	field("grants", strings.Join(d.Grants, ", "))
	field("approval", d.Approval)
	if d.Observed {
		field("observed", "the call ran all the same")
	}
	if d.Contained {
		field("contained", "it was judged as a call that runs in the sandbox")
	}
	if e.Result != nil {
		field("result", describeResult(e.Result))
		field("changed", strings.Join(e.Result.Changed, ", "))
		field("reached", strings.Join(e.Result.Reached, ", "))
	}
	for i := range d.Requests {
		out.request(&d.Requests[i])
	}
	if e.Result != nil {
		out.refusedInside(e.Result)
	}
	return out.String()
}

func describeResult(r *audit.Record) string {
	end := "failed"
	if r.Success != nil && *r.Success {
		end = "succeeded"
	}
	switch r.Event {
	case state.Declined:
		return "declined at the host's prompt"
	case state.Ran:
		return "accepted at the host's prompt, and " + end
	}
	took := time.Duration(r.DurationUS) * time.Microsecond
	return strings.TrimSpace(fmt.Sprintf("%s in %s, driver %s. %s", end, took, r.Driver, r.Message))
}

// CallName returns SERVER/TOOL, or the capability of a direct call.
func CallName(server, tool string) string {
	if server == "" {
		return tool
	}
	return server + "/" + tool
}

// lines collects text in which nothing from a call can act on a terminal.
type lines struct{ strings.Builder }

func (l *lines) add(format string, args ...any) {
	l.WriteString(redact.Visible(fmt.Sprintf(format, args...)) + "\n")
}

func (l *lines) refusedInside(result *audit.Record) {
	if len(result.Refused) > 0 {
		l.add("Refused in the sandbox:")
	}
	for i := range result.Refused {
		l.request(&result.Refused[i])
	}
	if result.Omitted > 0 {
		l.add("  %d more files, hosts or refusals are not listed", result.Omitted)
	}
}

func (l *lines) request(r *audit.Request) {
	line := judge.Describe(r)
	if len(r.Labels) > 0 {
		line += " [" + strings.Join(r.Labels, ", ") + "]"
	}
	if len(r.Policies) > 0 {
		line += " by " + strings.Join(r.Policies, ", ")
	}
	if r.Layer != "" {
		line += " (" + r.Layer + " layer)"
	}
	l.add("  %-5s %s", r.Outcome, line)
	for _, f := range r.Findings {
		verdict := "needs: " + f.Clause
		if f.Error != "" {
			verdict = fmt.Sprintf("failed on: %s (%s)", f.Clause, f.Error)
		} else if f.Effect == "forbid" {
			verdict = strings.TrimSuffix("applies: "+f.Clause, ": ")
		}
		l.add("        %s %s (%s:%d) %s", f.Effect, f.Policy, f.File, f.Line, verdict)
	}
	if r.Remedy != "" {
		l.add("        to allow it: %s", r.Remedy)
	}
}
