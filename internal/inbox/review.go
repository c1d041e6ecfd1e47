package inbox

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/gate"
)

// Review is a held call as an approver reads it. Its text is the agent's own,
// unredacted: whoever shows it must make hidden characters visible.
type Review struct {
	gate.Held
	// Elsewhere is true when the call's folder is not the root of the inbox's workspace.
	Elsewhere bool `json:"elsewhere,omitempty"`
	// Fields are the arguments in their order, with numbers as they were written.
	Fields []Field `json:"fields"`
	// Diff holds the hunks of a unified diff, if the call writes one text file.
	Diff string `json:"diff,omitempty"`
	// Offer is what approving for a while would grant; OnlyOnce says why nothing.
	Offer    string `json:"offer,omitempty"`
	OnlyOnce string `json:"only_once,omitempty"`
}

// Field is one argument: a string's text, or any other value as JSON.
type Field struct {
	Name string `json:"name"`
	Text string `json:"text"`
	// InDiff is true when the diff shows all that the value says.
	InDiff bool `json:"in_diff,omitempty"`
}

// Review implements [Service].
func (l Local) Review(ctx context.Context, id string) (*Review, error) {
	held, err := l.Gate.Pending(ctx)
	if err != nil {
		return nil, err
	}
	held = slices.DeleteFunc(held, func(h gate.Held) bool { return id == "" || !strings.HasPrefix(h.ID, id) })
	if len(held) == 0 {
		return nil, fmt.Errorf("no call waits under the id %q: %w", id, gate.ErrNotFound)
	} else if len(held) > 1 {
		return nil, fmt.Errorf("%d calls have an id that starts with %q; give more of it", len(held), id)
	}
	r := &Review{Held: held[0], Fields: fields(held[0].Arguments)}
	r.Elsewhere = r.Dir != l.Gate.Workspace()
	r.addDiff()
	if grant, err := l.Gate.Narrowest(ctx, r.ID); err != nil {
		r.OnlyOnce = err.Error()
	} else {
		r.Offer = Gives(grant)
	}
	return r, nil
}

// fields splits an object into its members. Anything else is one field.
func fields(arguments []byte) []Field {
	out := []Field{}
	if len(arguments) == 0 {
		return out
	}
	whole := []Field{{Text: string(arguments)}}
	dec := jsontext.NewDecoder(bytes.NewReader(arguments))
	if open, err := dec.ReadToken(); err != nil || open.Kind() != '{' {
		return whole
	}
	for dec.PeekKind() != '}' {
		name, err := dec.ReadToken()
		if err != nil {
			return whole
		}
		field := Field{Name: name.String()}
		value, err := dec.ReadValue()
		if err != nil {
			return whole
		}
		field.Text = valueText(value)
		out = append(out, field)
	}
	return out
}

// valueText keeps a string's quotes only where it could pass for another value.
func valueText(value jsontext.Value) string {
	var text string
	if json.Unmarshal(value, &text) == nil && text != "" && !jsontext.Value(text).IsValid() {
		return text
	}
	// Indenting multiplies the size of a deep value.
	if len(value) > 72 && len(value) < 64<<10 {
		if indented := value.Clone(); indented.Indent(jsontext.WithIndent("  ")) == nil {
			return string(indented)
		}
	}
	return string(value)
}
