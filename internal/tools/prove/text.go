package prove

import (
	"fmt"
	"strings"

	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/model/policyast"
	"github.com/knotrust/knotrust/internal/redact"
)

// ClaimsText reports on claims, for a terminal.
func ClaimsText(claims []Claim) string {
	var out strings.Builder
	var verdicts []Verdict
	for _, c := range claims {
		verdicts = append(verdicts, c.Verdict)
		fmt.Fprintf(&out, "%-9s %s\n%s", c.Verdict, redact.Visible(c.String()), c.details().text("    "))
	}
	return out.String() + "\n" + tally(verdicts, Proved, Refuted, Unknown) + "\n"
}

// Text reports on a diff, for a terminal. It only counts the equal actions.
func (d *Difference) Text() string {
	var out strings.Builder
	for _, s := range d.Settings {
		fmt.Fprintf(&out, "%-9s %s\n%s", s.Verdict, redact.Visible(s.Key), s.details().text("    "))
	}
	for _, c := range d.Actions {
		if c.Verdict != Equal {
			fmt.Fprintf(&out, "%-9s %s\n%s", c.Verdict, redact.Visible(actionName(c.Action)), c.details("  ", "    "))
		}
	}
	if out.Len() > 0 {
		out.WriteString("\n")
	}
	if len(d.Settings) > 0 {
		out.WriteString("settings: " + tallyChanges(d.settingVerdicts()) + "\n")
	}
	out.WriteString("actions: " + d.tallyActions() + "\n")
	for _, note := range d.Notes {
		out.WriteString("note: " + redact.Visible(note) + "\n")
	}
	return out.String()
}

// tallyActions does not let equal actions pass for an equal whole.
func (d *Difference) tallyActions() string {
	text := tallyChanges(d.actionVerdicts())
	if len(d.Settings) > 0 {
		text += " by the policies alone"
	}
	return text
}

func (p Place) String() string {
	at := fmt.Sprintf("%s:%d", p.File, p.Line)
	if p.ID == at {
		return at
	}
	return fmt.Sprintf("%s (%s)", p.ID, at)
}

func actionName(action model.Action) string {
	if action == model.ToolsCall {
		return "tools that no policy names"
	}
	return string(action)
}

func tallyChanges(verdicts []Verdict) string {
	return tally(verdicts, Wider, Both, Narrower, Equal, Unknown)
}

func tally(verdicts []Verdict, order ...Verdict) string {
	counts := map[Verdict]int{}
	for _, v := range verdicts {
		counts[v]++
	}
	var parts []string
	for _, v := range order {
		if counts[v] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[v], v))
		}
	}
	return strings.Join(parts, ", ")
}

// rows is a table of names and values.
type rows [][2]string

// add leaves out an empty value.
func (r *rows) add(name, value string) {
	if value != "" {
		*r = append(*r, [2]string{name, value})
	}
}

func (r rows) text(indent string) string {
	var out strings.Builder
	for _, row := range r {
		fmt.Fprintf(&out, "%s%-11s %s\n", indent, row[0], redact.Visible(row[1]))
	}
	return out.String()
}

func (c Claim) details() (r rows) {
	r.add("cause", c.Cause)
	if c.Error != "" {
		r.add("claim", "fails on this request, which counts as a match: "+c.Error)
	}
	if c.Example != nil {
		r = append(r, c.Example.rows(c.AllowedBy)...)
	}
	return r
}

func (s Setting) details() (r rows) {
	for _, change := range s.Wider {
		r.add(string(Wider), change)
	}
	for _, change := range s.Narrower {
		r.add(string(Narrower), change)
	}
	return r
}

func (c Change) details(outer, inner string) string {
	var out strings.Builder
	for _, w := range c.Widenings {
		fmt.Fprintf(&out, "%swas %s, now %s:\n%s", outer, w.From, w.To, w.Example.rows(w.AllowedBy).text(inner))
	}
	if c.Cause != "" {
		fmt.Fprintf(&out, "%sunknown: %s\n", outer, redact.Visible(c.Cause))
	}
	return out.String()
}

func (e *Example) rows(allowedBy []Place) (r rows) {
	r.add("request", fmt.Sprintf("%s on %s::%s", e.Action, e.Resource.Type, policyast.Quote(e.Resource.ID)))
	r.add("labels", strings.Join(e.Labels, ", "))
	if e.Resource.Type == "Command" || e.Resource.Type == "Tool" {
		r.add("attributes", string(e.Attributes))
	}
	r.add("through", e.Tool)
	r.add("arguments", string(e.Input))
	who := policyast.Quote(e.Agent) + " with no role"
	if len(e.Roles) > 0 {
		who = policyast.Quote(e.Agent) + " as " + strings.Join(e.Roles, ", ")
	}
	if e.Task != "" {
		who += ", in the task " + policyast.Quote(e.Task)
	}
	r.add("agent", who)
	for _, held := range []struct {
		name, format string
		values       []string
	}{
		{"approval", "of this call, by %s", e.ApprovedBy}, {"grant", "for this request, from %s", e.GrantedBy},
		{"grant", "approving the task %s", e.ApprovedTasks}, {"history", "%s", e.History},
	} {
		quoted := make([]string, len(held.values))
		for i, v := range held.values {
			quoted[i] = policyast.Quote(v)
		}
		if len(quoted) > 0 {
			r.add(held.name, fmt.Sprintf(held.format, strings.Join(quoted, ", ")))
		}
	}
	if e.Count > 0 {
		r.add("count", fmt.Sprintf("%d of this action before", e.Count))
	}
	if e.Tags != nil {
		r.add("grant", "with the tags "+string(e.Tags))
	}
	r.add("time", e.Time)
	if e.Contained {
		r.add("sandbox", "the call runs inside it")
	}
	permits := make([]string, len(allowedBy))
	for i, p := range allowedBy {
		permits[i] = p.String()
	}
	r.add("permit", brief(permits))
	switch {
	case e.Check != "" && len(e.Needs) > 0:
		r.add("try", e.Check+"  # given the "+strings.Join(e.Needs, " and ")+" above")
	case e.Check != "":
		r.add("try", e.Check)
	case e.Resource.Type == "Path":
		r.add("note", "no call was found for this request; a proof lets any path have any labels, whatever their globs")
	default:
		r.add("note", "no call was found for this request")
	}
	return r
}
