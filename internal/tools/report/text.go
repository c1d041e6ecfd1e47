package report

import (
	"fmt"
	"strings"

	"github.com/knotrust/knotrust/internal/redact"
)

// Text returns the report for a terminal.
func (r *Report) Text() string {
	var out lines
	out.add("%s", strings.TrimSpace(r.Project+"  "+r.Workspace))
	switch {
	case r.Problem != "":
		out.add("  It could not be read: %s", r.Problem)
	case len(r.Tasks) == 0:
		out.add("  No agent made a call in this period.")
	}
	for _, task := range r.Tasks {
		out.task(task)
	}
	if len(r.Prompts) > 0 {
		out.add("")
		out.add("Asked most often")
	}
	for _, prompt := range r.Prompts {
		out.prompt(prompt)
	}
	return out.String()
}

// lines collects text in which nothing from a call can act on a terminal.
type lines struct{ strings.Builder }

func (l *lines) add(format string, args ...any) {
	l.WriteString(redact.Visible(fmt.Sprintf(format, args...)) + "\n")
}

func (l *lines) task(t *Task) {
	name := "Outside any task"
	if t.Task != "" {
		name = "Task " + t.Task
	}
	l.add("")
	l.add("%s: %d allowed, %d asked, %d denied", name, t.Allow, t.Ask, t.Deny)
	l.tally("changed", t.Changed)
	l.tally("ran", t.Ran)
	l.tally("reached", t.Reached)
	l.tally("refused", t.Refused)
	if t.Unconfirmed > 0 {
		l.add("  %-8s %4d x a call that the host put to you, and may have run", "unknown", t.Unconfirmed)
	}
}

func (l *lines) tally(label string, t Tally) {
	for _, item := range t.Items {
		l.add("  %-8s %4d x %s", label, item.Count, item.Name)
		label = ""
	}
	if t.More > 0 {
		l.add("%18sand %d more", "", t.More)
	}
}

func (l *lines) prompt(p *Prompt) {
	l.add("  %4d x %s", p.Count, p.Call)
	if p.Rule == nil {
		l.add("%9sNo rule: %s.", "", p.NoRule)
		return
	}
	for _, sentence := range p.Rule.Words {
		l.add("%9s%s", "", sentence)
	}
	l.add("%9sTo add that rule: knotrust allow %s", "", p.ID)
}
