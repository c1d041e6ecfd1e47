package prove

import (
	"context"
	"fmt"
	"slices"
	"strings"

	cedarast "github.com/cedar-policy/cedar-go/ast"
	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/tools/prove/symbolic"
)

// leaning says whether some request may get a more generous answer, when its
// path gains or loses a label, or its agent a role.
type leaning struct{ gainingWidens, losingWidens bool }

func (p *Prover) roleLeaning(ctx context.Context, role string) leaning {
	return p.leaning(ctx, "principal", types.NewEntityUID("Role", types.String(role)), func(model.Action) bool { return true })
}

// labelLeaning adds what knotrust and its sandbox make of a label by themselves.
func (p *Prover) labelLeaning(ctx context.Context, label string) leaning {
	// Only a secret makes this request, so it is one more to pass and opens nothing.
	matters := func(action model.Action) bool {
		return action.OnFiles() && (action != model.ReadSecrets || model.Label(label) != model.Secret)
	}
	leans := p.leaning(ctx, "resource", types.NewEntityUID("Label", types.String(label)), matters)
	switch model.Label(label) {
	case model.Secret, model.Protected, model.Knotrust, model.Sensitive:
		leans.losingWidens = true
	case model.Writable, model.Readable, model.Scratch:
		leans.gainingWidens = true
	}
	return leans
}

// leaning compares the policies with a copy in which a stand-in takes the group's
// place, on requests whose subject is in the stand-in and not in the group.
func (p *Prover) leaning(ctx context.Context, subject string, group types.EntityUID, matters func(model.Action) bool) leaning {
	if !slices.Contains(p.rules.named, group) {
		return leaning{}
	}
	unsure := leaning{gainingWidens: true, losingWidens: true}
	standIn := types.NewEntityUID(group.Type, "a stand-in for "+group.ID)
	var policies strings.Builder
	for _, policy := range p.rules.policies {
		unnamed := *policy.AST
		unnamed.Annotations = nil
		policies.Write((*cedarast.Policy)(&unnamed).MarshalCedar())
	}
	groupText, standInText := string(group.MarshalCedar()), string(standIn.MarshalCedar())
	only := fmt.Sprintf("forbid (principal, action, resource) unless { %s in %s && !(%[1]s in %[3]s) };", subject, standInText, groupText)
	outside, err := load([]config.File{{Name: "outside", Text: []byte(policies.String() + only)}})
	if err != nil {
		return unsure
	}
	inside, err := load([]config.File{{Name: "inside", Text: []byte(strings.ReplaceAll(policies.String(), groupText, standInText) + only)}})
	if err != nil {
		return unsure
	}
	names := p.namesWithLabels(outside)
	var leans leaning
	for _, shape := range names.Shapes() {
		if !matters(shape.Action) {
			continue
		}
		c := p.contrast(symbolic.New(shape, names), outside, inside)
		leans.gainingWidens = leans.gainingWidens || c.mayWiden(ctx)
		leans.losingWidens = leans.losingWidens || c.reversed().mayWiden(ctx)
	}
	return leans
}
