package replay

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/redact"
)

// The words of a [Group], beside the outcomes.
const (
	observed = "observed"
	unknown  = "unknown"
)

const maxExamples = 3

// Group is the calls of one tool whose answer changes in the same way.
type Group struct {
	// Was is the recorded outcome, or "observed" for a refusal that was not enforced.
	Was string `json:"was"`
	// Now is the new outcome, or "unknown".
	Now  string `json:"now"`
	Call string `json:"call"`
	// Reason and Policies are the new ones. For "unknown", Reason is a sentence.
	Reason   string    `json:"reason,omitempty"`
	Policies []string  `json:"policies,omitempty"`
	Count    int       `json:"count"`
	Examples []Example `json:"examples"`
}

// Example is one call of a group; "knotrust explain" takes its ID.
type Example struct {
	ID        string          `json:"id"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Moved says that the call no longer touches what it did: a file or a map has changed.
	Moved bool `json:"touches_changed,omitempty"`
	// Contained says that it ran in the sandbox, and was judged so again.
	Contained bool `json:"contained,omitempty"`
}

// Totals counts the calls by what becomes of them.
type Totals struct {
	Calls int `json:"calls"`
	// Same holds the observed calls that are now allowed too: they ran, and would run.
	Same    int `json:"same"`
	Changed int `json:"changed"`
	Unknown int `json:"unknown"`
	Skipped int `json:"skipped"`
}

// Summary is what a replay found. The groups that take something away come first.
type Summary struct {
	Groups []*Group
	Totals
}

// Summarize groups the calls whose answer would change.
func Summarize(calls iter.Seq2[*Call, error]) (*Summary, error) {
	s, groups := &Summary{}, map[string]*Group{}
	for c, err := range calls {
		if err != nil {
			return nil, err
		}
		g := s.count(c)
		if g == nil {
			continue
		}
		key := fmt.Sprintf("%q%q", []string{g.Was, g.Now, g.Call, g.Reason}, g.Policies)
		if groups[key] == nil {
			groups[key] = g
			s.Groups = append(s.Groups, g)
		}
		groups[key].add(c)
	}
	rank := func(g *Group) int { return slices.Index([]string{"deny", "ask", unknown, "allow"}, g.Now) }
	slices.SortStableFunc(s.Groups, func(a, b *Group) int { return cmp.Or(rank(a)-rank(b), b.Count-a.Count) })
	return s, nil
}

// count returns the call's group, still empty, or nil if there is nothing to show.
func (t *Totals) count(c *Call) *Group {
	t.Calls++
	g := &Group{Was: string(c.Was.Outcome), Call: gate.CallName(c.Was.Server, c.Was.Tool)}
	if c.Was.Observed {
		g.Was = observed
	}
	switch {
	case c.Unknown != "":
		t.Unknown++
		g.Now, g.Reason = unknown, c.Unknown
		return g
	case c.Now == nil:
		t.Skipped++
		return nil
	case g.Was == string(c.Now.Outcome):
		t.Same++
		return nil
	case c.Was.Observed && c.Now.Outcome == audit.Allow:
		t.Same++
	default:
		t.Changed++
	}
	g.Now, g.Reason, g.Policies = string(c.Now.Outcome), c.Now.Reason, causes(c)
	return g
}

// causes returns the policies that refuse the call, or that allow what was refused.
func causes(c *Call) (ids []string) {
	for _, q := range c.Now.Requests {
		allowedBefore := func(was audit.Request) bool { return sameRequest(was, q) && was.Outcome == audit.Allow }
		if q.Outcome == c.Now.Outcome && (q.Outcome != audit.Allow || !slices.ContainsFunc(c.Was.Requests, allowedBefore)) {
			ids = append(ids, q.Policies...)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func sameRequest(a, b audit.Request) bool { return a.Action == b.Action && a.Resource == b.Resource }

func (g *Group) add(c *Call) {
	repeats := func(e Example) bool { return slices.Equal(e.Arguments, c.Was.Arguments) }
	g.Count++
	if len(g.Examples) < maxExamples && !slices.ContainsFunc(g.Examples, repeats) {
		moved := c.Resolved != nil && len(c.Was.Requests) > 0 && !slices.EqualFunc(c.Was.Requests, c.Now.Requests, sameRequest)
		g.Examples = append(g.Examples, Example{ID: c.Was.ID, Arguments: c.Was.Arguments, Moved: moved, Contained: c.Was.Contained})
	}
}

// Text returns the group for a terminal.
func (g *Group) Text() string {
	heading := fmt.Sprintf("%s -> %s  %d x %s", g.Was, g.Now, g.Count, g.Call)
	if g.Reason != "" {
		heading += ": " + g.Reason
	}
	if len(g.Policies) > 0 {
		heading += " (" + strings.Join(g.Policies, ", ") + ")"
	}
	text := redact.Visible(heading) + "\n"
	for _, e := range g.Examples {
		line := e.ID + " " + redact.Cut(string(e.Arguments), 100)
		if len(e.Arguments) > 100 {
			line += "…"
		}
		if e.Contained {
			line += "  (in the sandbox)"
		}
		if e.Moved {
			line += "  (it touches other things now)"
		}
		text += "    " + redact.Visible(line) + "\n"
	}
	return text
}
