package toolmap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/args"
	"github.com/knotrust/knotrust/internal/text/rawjson"
	"github.com/knotrust/knotrust/internal/text/suggest"
)

// Arguments returns the names of the arguments that the description mentions.
// A name may be there more than once. The result is never nil.
func (t Tool) Arguments() []string {
	names := make([]string, 0, 16)
	add := func(selectors ...string) {
		for _, selector := range selectors {
			if name := topName(selector); name != "" {
				names = append(names, name)
			}
		}
	}
	add(t.Dir)
	add(t.Plain...)
	add(t.Inert...)
	add(t.Decimals...)
	for name := range t.Defaults {
		add(name)
	}
	for i := range t.Effects {
		e := &t.Effects[i]
		add(e.subject(), e.Only, e.GitGrep, e.From, e.Branch, e.Force, e.Commits, e.Input)
		add(e.When...)
		add(e.InURL...)
		add(placeholders(e.Repo)...)
		for _, word := range e.Run {
			add(placeholders(word)...)
		}
	}
	return names
}

// topName returns the argument that a name or a condition starts from.
func topName(selector string) string {
	selector = strings.TrimPrefix(selector, "!")
	if end := strings.IndexAny(selector, ".[="); end >= 0 {
		return selector[:end]
	}
	return selector
}

// placeholders returns the names that stand between braces.
func placeholders(template string) (names []string) {
	for {
		_, rest, found := strings.Cut(template, "{")
		if !found {
			return names
		}
		var name string
		name, template, _ = strings.Cut(rest, "}")
		names = append(names, name)
	}
}

// unknownArgument says which argument the description does not know, or "".
// Another server under the same name, or a later release, may act on it.
func (t Tool) unknownArgument(arguments args.Object) string {
	if t.Plain == nil {
		return ""
	}
	known := t.Arguments()
	for _, member := range arguments {
		if !rawjson.Absent(member.Value) && !slices.Contains(known, member.Name) {
			return fmt.Sprintf("the map does not know the argument %.80q%s", member.Name, suggest.Hint(member.Name, known))
		}
	}
	return ""
}
