package inbox

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/text/calltext"
)

// Review is a held call as an approver reads it. Its text is the agent's own,
// unredacted: whoever shows it must make hidden characters visible.
type Review struct {
	gate.Held
	// Elsewhere is true when the call's folder is not the root of the inbox's workspace.
	Elsewhere bool `json:"elsewhere,omitempty"`
	// Why is Message without the resource, which Requests has.
	Why string `json:"why,omitempty"`
	// Fields are the arguments in their order, with numbers as they were written.
	Fields []Field `json:"fields"`
	// Diff holds the hunks of a unified diff if the call writes one text file, or its patch.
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
	held, err := l.Gate.Held(ctx, id)
	if err != nil {
		return nil, l.withFate(ctx, id, err)
	}
	return l.review(ctx, held), nil
}

// Reviews implements [Service].
func (l Local) Reviews(ctx context.Context) ([]*Review, error) {
	waiting, err := l.Gate.Pending(ctx)
	reviews := make([]*Review, len(waiting))
	for i := range waiting {
		reviews[i] = l.review(ctx, &waiting[i])
	}
	return reviews, err
}

func (l Local) review(ctx context.Context, held *gate.Held) *Review {
	r := &Review{Held: *held, Fields: fields(held.Arguments), Why: withoutResource(held.Message)}
	r.Elsewhere = held.Dir != l.Gate.Workspace()
	r.addDiff()
	grant, err := l.Gate.Offer(ctx, held)
	if err == nil {
		err = l.checkNotOwn(grant.Agent, grant.Person)
	}
	if err != nil {
		r.OnlyOnce = err.Error()
		return r
	}
	r.Offer = Gives(grant)
	return r
}

func fields(arguments []byte) []Field {
	out := []Field{}
	for _, argument := range calltext.Split(arguments) {
		out = append(out, Field{Name: argument.Name, Text: valueText(argument)})
	}
	return out
}

// valueText keeps a string's quotes only where it could pass for another value.
func valueText(argument calltext.Argument) string {
	text, value := argument.Text(), argument.Value
	if value.Kind() == '"' && text != "" && !jsontext.Value(text).IsValid() {
		return text
	}
	// Indenting multiplies the size of a deep value.
	if len(value) > 72 && len(value) < 64<<10 {
		indented := value.Clone()
		if indented.Indent(jsontext.WithIndent("  ")) == nil {
			return string(indented)
		}
	}
	return string(value)
}
