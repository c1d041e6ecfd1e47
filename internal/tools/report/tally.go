package report

import (
	"cmp"
	"slices"

	"github.com/knotrust/knotrust/internal/text/calltext"
)

const maxItems = 10

// Tally is the most frequent of some names.
type Tally struct {
	Items []Item `json:"items"`
	// More counts the names that are left out.
	More int `json:"more,omitempty"`

	counts map[string]int
}

// Item is a name, and how often it came.
type Item struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

func (t *Tally) add(name string) {
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[name]++
}

func (t *Tally) has(name string) bool { return t.counts[name] > 0 }

func (t *Tally) finish() {
	items := make([]Item, 0, len(t.counts))
	for name, count := range t.counts {
		items = append(items, Item{calltext.Cut(name, 2*maxName), count})
	}
	slices.SortFunc(items, func(a, b Item) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Name, b.Name)) })
	t.Items = items[:min(len(items), maxItems)]
	t.More = len(items) - len(t.Items)
	t.counts = nil
}
