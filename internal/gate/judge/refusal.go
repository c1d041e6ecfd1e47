package judge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/cedar"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/redact"
)

// SelfProtection is the id of the built-in forbid.
const SelfProtection = "self-protection"

// A verdict explains this many refused requests, each with this many policies.
const (
	maxExplained = 8
	maxFindings  = 6
)

// refusal is a refused question, and its entry in the verdict.
type refusal struct {
	answer
	report audit.Request
	// ifApproved is the answer after a person's approval.
	ifApproved cedar.Decision
}

// refuse sorts the refused requests into denials and asks, and explains the first few.
func (t *trial) refuse(v *Verdict, answers []answer) {
	var denied, asked []*refusal
	for _, a := range answers {
		if a.Allow {
			continue
		}
		r := t.classify(a)
		if r.report.Outcome == audit.Deny {
			denied = append(denied, r)
		} else {
			asked = append(asked, r)
		}
	}
	reported := map[int]bool{}
	for _, r := range slices.Concat(denied, asked) {
		if reported[r.place] {
			continue
		}
		if len(reported) < maxExplained {
			message := t.explain(r)
			if len(reported) == 0 {
				v.Outcome, v.Reason = r.report.Outcome, model.Reason(r.report.Reason)
				v.Message = redact.Bounded(message, MaxMessage)
			}
		}
		reported[r.place] = true
		v.Requests[r.place] = r.report
	}
}

func (t *trial) classify(a answer) *refusal {
	r := &refusal{answer: a, report: a.report(), ifApproved: t.askApproved(a.question)}
	r.report.Outcome = audit.Deny
	switch {
	case a.request.Guarded:
		r.report.Policies = []string{SelfProtection}
	case r.ifApproved.Allow && !a.Failed:
		r.report.Outcome, r.report.Reason = audit.Ask, string(model.ApprovalRequired)
		if len(a.Policies) == 0 {
			nameDeciders(&r.report, r.ifApproved.Policies)
		}
	}
	return r
}

// askApproved answers as if a person had approved the call: one trusted issuer
// alone, or failing that all of them.
func (t *trial) askApproved(q *question, imagined ...*grants.Grant) cedar.Decision {
	issuers := slices.Sorted(maps.Keys(q.set.Issuers))
	if q.set.TrustLocal || len(issuers) == 0 {
		issuers = slices.Insert(issuers, 0, config.LocalIssuer)
	}
	held := slices.Clip(t.grantsFor(q, imagined...))
	all := held
	for _, issuer := range issuers {
		approval := t.approvalBy(issuer)
		decision := t.ask(q, append(held, approval))
		if decision.Allow || len(issuers) == 1 {
			return decision
		}
		all = append(all, approval)
	}
	return t.ask(q, all)
}

// explain gives a refusal its reason, findings and remedy, and returns the same in words.
func (t *trial) explain(r *refusal) string {
	subject := Describe(&r.report)
	if r.request.Asked != "" {
		subject += fmt.Sprintf(" (asked as %q)", redact.Excerpt(r.request.Asked, MaxName))
	}
	if r.request.Real != "" {
		subject += fmt.Sprintf(", which is the file %q,", redact.Excerpt(r.request.Real, MaxName))
	}
	sentences := []string{subject + t.cause(r)}
	if r.request.Below != "" {
		sentences = append(sentences, fmt.Sprintf("The call reaches it through the folder %q", r.request.Below))
	}
	if r.request.Hint != "" {
		sentences = append(sentences, r.request.Hint)
	} else if r.request.Below != "" {
		sentences[1] += "; a narrower call that leaves it out may pass"
	}
	if r.set.kind == unreviewedRules {
		sentences = append(sentences, "This comes from a change to the policy files that nobody has trusted yet")
	}
	for i := range len(sentences) - 1 {
		sentences[i] = strings.TrimSuffix(sentences[i], ".")
	}
	return strings.Join(sentences, ". ")
}

func (t *trial) cause(r *refusal) string {
	if r.request.Guarded {
		r.give(model.SelfProtection, "nothing; a person must do this by hand")
		return " would reach knotrust's own files or authority, which the built-in policy self-protection forbids"
	}
	findings := r.set.Set.Explain(t.cedarRequest(r.question, t.grantsFor(r.question), t.caller.Task))
	for _, f := range findings[:min(len(findings), maxFindings)] {
		r.report.Findings = append(r.report.Findings, finding(f))
	}
	switch {
	case r.Failed:
		return r.failedPolicy(findings)
	case r.report.Outcome == audit.Ask:
		return t.neededApproval(r)
	case len(r.Policies) > 0:
		return t.appliedForbid(r)
	}
	return t.missingPermit(r)
}

func (r *refusal) give(reason model.Reason, remedy string) {
	r.report.Reason, r.report.Remedy = string(reason), remedy
}

func (r *refusal) failedPolicy(findings []cedar.Finding) string {
	p := r.Policies[0]
	r.give(model.PolicyError, "arguments of the types that the policy expects, or a change to the policy "+place(p))
	cause := strings.Join(r.Errors, "; ")
	if at := slices.IndexFunc(findings, func(f cedar.Finding) bool { return f.Policy == p }); at >= 0 {
		cause = fmt.Sprintf("%s: %s", findings[at].Clause, findings[at].Error)
	}
	return fmt.Sprintf(" could not be judged, because the policy %s failed on %s", place(p), cause)
}

func (t *trial) neededApproval(r *refusal) string {
	r.report.Remedy = "a person's approval of this call"
	if t.isIrreversible(r.question) {
		return " needs a person's approval, since " + t.call.Irreversible.Error()
	}
	if len(r.Policies) > 0 {
		return " needs a person's approval under the policy " + placeAndAdvice(r.Policies[0])
	}
	if !r.request.UnseenCode && t.scopeSuffices(r.question) {
		r.report.Remedy += ", or " + t.grantCommand(r, "")
	}
	cause := " needs a person's approval under the policy " + place(r.ifApproved.Policies[0])
	if r.request.Why != "" {
		return " (" + r.request.Why + ")" + cause
	}
	return cause
}

func (t *trial) appliedForbid(r *refusal) string {
	p := r.Policies[0]
	_, remedy := t.missingAuthority(r)
	// A forbid that an approval would lift is not what stands in the way.
	if lasting := r.ifApproved.Policies; len(lasting) > 0 {
		if slices.Contains(r.Policies, lasting[0]) {
			p = lasting[0]
		}
		remedy = cmp.Or(remedy, "a change to the policy "+place(p))
	} else {
		remedy = cmp.Or(remedy, "a permit for "+Describe(&r.report)) + "; and a person's approval of this call"
	}
	r.report.Layer = p.Layer
	r.give(cmp.Or(model.Reason(p.Reason), model.Forbidden), remedy)
	return " is forbidden by the policy " + placeAndAdvice(p)
}

// missingPermit explains a request that no forbid stopped and no permit allowed.
func (t *trial) missingPermit(r *refusal) string {
	reason, remedy := t.missingAuthority(r)
	if reason == "" {
		reason, remedy = model.NoMatchingPolicy, "a permit for "+Describe(&r.report)
		if r.set.Set.Names(r.request.Action) {
			reason = model.ScopeNotAllowed
		}
		if !r.request.UnseenCode && t.scopeSuffices(r.question) {
			remedy = t.grantCommand(r, "")
		}
	}
	r.give(reason, remedy)
	var permits []string
	for _, f := range r.report.Findings[:min(len(r.report.Findings), 2)] {
		permits = append(permits, fmt.Sprintf("%q (%s:%d) needs %s", f.Policy, f.File, f.Line, f.Clause))
	}
	if len(permits) == 0 {
		return " is not permitted by any policy"
	}
	return " is not permitted: the policy " + strings.Join(permits, ", and ")
}

// Describe names a request in a sentence.
func Describe(r *audit.Request) string {
	return fmt.Sprintf("%s on %s::%q", r.Action, r.Resource.Type, redact.Excerpt(r.Resource.ID, MaxName))
}

func finding(f cedar.Finding) audit.Finding {
	p := f.Policy
	out := audit.Finding{
		Policy: p.ID, Layer: p.Layer, File: p.File, Line: p.Line, Effect: "permit", Advice: p.Advice,
		Clause: redact.Excerpt(f.Clause, 2*MaxName), Error: redact.Bounded(f.Error, 2*MaxName),
	}
	if p.Forbid {
		out.Effect = "forbid"
	}
	return out
}

func place(p *cedar.Policy) string {
	if p.Layer != "" {
		return fmt.Sprintf("%q of the %s layer (%s:%d)", p.ID, p.Layer, p.File, p.Line)
	}
	return fmt.Sprintf("%q (%s:%d)", p.ID, p.File, p.Line)
}

func placeAndAdvice(p *cedar.Policy) string {
	if p.Advice == "" {
		return place(p)
	}
	return place(p) + ": " + strings.TrimSuffix(p.Advice, ".")
}
