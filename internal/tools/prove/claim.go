package prove

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/model/policyast"
	"github.com/knotrust/knotrust/internal/text/suggest"
	"github.com/knotrust/knotrust/internal/tools/prove/smt"
	"github.com/knotrust/knotrust/internal/tools/prove/symbolic"
)

// Place names a policy or a claim.
type Place struct {
	ID   string `json:"id"`
	File string `json:"file"`
	Line int    `json:"line"`
}

// Claim is the verdict on one claim.
type Claim struct {
	Place
	Verdict Verdict `json:"verdict"`
	// Cause says why the verdict is unknown.
	Cause string `json:"cause,omitempty"`
	// Example refutes the claim, and AllowedBy are the permits that allow it.
	Example   *Example `json:"example,omitempty"`
	AllowedBy []Place  `json:"allowed_by,omitempty"`
	// Error is set if the claim cannot be evaluated for the example. As with any
	// forbid, that counts as a match.
	Error string `json:"error,omitempty"`
}

// Prove judges each claim in the files. An error is a mistake in them.
func (p *Prover) Prove(ctx context.Context, files []config.File) ([]Claim, error) {
	claims, err := p.readClaims(files)
	if err != nil {
		return nil, err
	}
	names := p.names(p.rules, claims)
	results := make([]Claim, len(claims.policies))
	for i := range results {
		results[i] = p.prove(ctx, &claims.policies[i], claims, names)
	}
	return results, nil
}

// readClaims refuses what would be proved for no good reason.
func (p *Prover) readClaims(files []config.File) (*rules, error) {
	claims, err := load(files)
	if err != nil {
		return nil, err
	}
	var errs []error
	for _, f := range files {
		if !slices.ContainsFunc(claims.policies, func(c policyast.Policy) bool { return c.File == f.Name }) {
			errs = append(errs, fmt.Errorf("%s holds no claim; a claim is a Cedar forbid", f.Name))
		}
	}
	known := map[types.EntityType][]string{
		"Role": p.project.RoleNames(), "Label": p.project.LabelNames(),
		"Action": model.Strings(append(model.Capabilities(), model.ToolsCall, model.ShellRun)),
		"Issuer": slices.AppendSeq([]string{config.LocalIssuer}, maps.Keys(p.project.Issuers)),
	}
	for _, c := range claims.policies {
		if c.AST.Effect != ast.EffectForbid {
			const message = "a claim is a forbid, and this is a permit"
			errs = append(errs, &policyast.Error{File: c.File, Line: c.Line, Column: c.Column, Message: message})
			continue
		}
		for _, uid := range named(c.AST) {
			id, names := string(uid.ID), known[uid.Type]
			if names != nil && !slices.Contains(names, id) && (uid.Type != "Action" || !model.Action(id).IsTool()) {
				at := c.Find(policyast.Quote(id))
				message := fmt.Sprintf("unknown %s %q%s", strings.ToLower(string(uid.Type)), id, suggest.Hint(id, names))
				errs = append(errs, &policyast.Error{File: c.File, Line: at.Line, Column: at.Column, Message: message})
			}
		}
	}
	return claims, errors.Join(errs...)
}

func (p *Prover) prove(ctx context.Context, claim *policyast.Policy, claims *rules, names symbolic.Names) Claim {
	result := Claim{Place: Place{claim.ID, claim.File, claim.Line}, Verdict: Proved}
	var doubt error
	var erring func() // refutes the claim by an error in it, if nothing better turns up
	meaningful := false
	for _, shape := range names.Shapes() {
		w := symbolic.New(shape, names)
		applies, fails := w.Policy(claim)
		if w.Or(applies, fails) == smt.False {
			continue
		}
		if !meaningful {
			found, err := p.solve(ctx, w, applies)
			meaningful = found != nil || err != nil
		}
		allows, _ := w.Allows(p.rules.policies)
		allows = w.And(allows, p.fits(w, p.rules))
		for _, failing := range []bool{false, true} {
			goal := w.And(allows, w.If(smt.Truth(failing), fails, applies))
			q := question{world: w, goal: goal, wanted: p.violates(claim, failing), rules: []*rules{p.rules, claims}}
			found, err := p.search(ctx, q)
			switch {
			case err != nil:
				doubt = cmp.Or(doubt, fmt.Errorf("for %s: %w", actionName(shape.Action), err))
			case found != nil && !failing:
				p.refute(ctx, &result, claim, q, *found)
				return result
			case found != nil && erring == nil:
				erring = func() { p.refute(ctx, &result, claim, q, *found) }
			}
		}
	}
	switch {
	case erring != nil:
		erring()
	case doubt != nil:
		result.Verdict, result.Cause = Unknown, doubt.Error()
	case !meaningful:
		result.Verdict, result.Cause = Unknown, "no request can match this claim, so it says nothing; check its names and types"
	}
	return result
}

// violates tests whether a request is allowed although the claim applies to it
// or, with failing, is an error for it.
func (p *Prover) violates(claim *policyast.Policy, failing bool) func(symbolic.Request) bool {
	return func(r symbolic.Request) bool {
		applies, err := r.Evaluate(claim.AST)
		return (applies && !failing || err != nil && failing) && p.rules.set.Decide(r.Cedar()).Allow
	}
}

func (p *Prover) refute(ctx context.Context, result *Claim, claim *policyast.Policy, q question, found symbolic.Request) {
	result.Verdict, result.Example = Refuted, p.illustrate(ctx, q, found)
	result.AllowedBy = p.rules.deciding(result.Example.request)
	if _, err := result.Example.request.Evaluate(claim.AST); err != nil {
		result.Error = err.Error()
	}
}
