package gate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/cedar"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/model"
)

// selfProtection is the id of the built-in forbid.
const selfProtection = "self-protection"

// A record explains this many refused requests, each with this many policies.
const (
	maxExplained = 8
	maxFindings  = 6
)

// refuse sorts the refused requests into asks and denials, and explains them.
func (t *trial) refuse(answers []cedar.Decision) {
	rec := t.record
	var denied, asked []int
	for i, answer := range answers {
		if answer.Allow {
			continue
		}
		out := &rec.Requests[i]
		if t.call.Requests[i].Guarded {
			out.Policies = []string{selfProtection}
		}
		if approved := t.approved(i, t.standing(i)); approved.Allow && !answer.Failed {
			out.Outcome, out.Reason, asked = audit.Ask, ApprovalRequired, append(asked, i)
			if len(out.Policies) == 0 {
				out.Policies = policyIDs(approved.Policies)
			}
		} else {
			out.Outcome, denied = audit.Deny, append(denied, i)
		}
	}
	for n, i := range slices.Concat(denied, asked)[:min(len(denied)+len(asked), maxExplained)] {
		message := t.explain(i, answers[i])
		if folder := t.call.Requests[i].Below; folder != "" {
			message = fmt.Sprintf("%s. The call reaches it through the folder %q; a narrower call that leaves it out may pass", strings.TrimSuffix(message, "."), folder)
		}
		if n == 0 {
			rec.Outcome, rec.Reason, rec.Message = rec.Requests[i].Outcome, rec.Requests[i].Reason, bounded(message, maxMessage)
		}
	}
}

// approved answers the request as if a person had approved the call: one
// trusted issuer alone, or failing that all of them.
func (t *trial) approved(i int, s standing) cedar.Decision {
	names := slices.Sorted(maps.Keys(t.rules.Issuers))
	if t.rules.TrustLocal || len(names) == 0 {
		names = slices.Insert(names, 0, config.LocalIssuer)
	}
	all := s
	for _, name := range names {
		approval := &grants.Grant{Issuer: name, CallHash: t.record.CallHash, Uses: 1}
		if answer := t.answer(i, s.with(approval)); answer.Allow || len(names) == 1 {
			return answer
		}
		all = all.with(approval)
	}
	return t.answer(i, all)
}

// locallyApprovable reports whether the local issuer's approval would allow the call.
func (t *trial) locallyApprovable() bool {
	approval := &grants.Grant{Issuer: config.LocalIssuer, CallHash: t.record.CallHash, Uses: 1}
	for i, req := range t.record.Requests {
		if req.Outcome != audit.Allow && !t.answer(i, t.standing(i).with(approval)).Allow {
			return false
		}
	}
	return t.rules.TrustLocal
}

// explain gives a refused request its reason, findings and remedy, and returns
// the same in a sentence.
func (t *trial) explain(i int, answer cedar.Decision) string {
	req, out, s := &t.call.Requests[i], &t.record.Requests[i], t.standing(i)
	what := describe(out)
	if req.Guarded {
		out.Reason, out.Remedy = SelfProtection, "nothing; a person must do this by hand"
		return what + " would reach knotrust's own files or authority, which the built-in policy self-protection forbids"
	}
	findings := t.rules.Set.Explain(t.request(i, s, t.record.Task))
	for _, f := range findings[:min(len(findings), maxFindings)] {
		out.Findings = append(out.Findings, finding(f))
	}
	switch {
	case answer.Failed:
		p := answer.Policies[0]
		out.Reason, out.Remedy = PolicyError, "arguments of the types that the policy expects, or a change to the policy "+place(p)
		cause := strings.Join(answer.Errors, "; ")
		if at := slices.IndexFunc(findings, func(f cedar.Finding) bool { return f.Policy == p }); at >= 0 {
			cause = fmt.Sprintf("%s: %s", findings[at].Clause, findings[at].Error)
		}
		return fmt.Sprintf("%s could not be judged, because the policy %s failed on %s", what, place(p), cause)
	case out.Outcome == audit.Ask:
		out.Remedy = "a person's approval of this call"
		if len(answer.Policies) > 0 {
			return fmt.Sprintf("%s needs a person's approval under the policy %s", what, advised(answer.Policies[0]))
		}
		if t.answer(i, s.with(t.scoped(i))).Allow {
			out.Remedy += ", or " + t.grantCommand(i, "")
		}
		if req.Why != "" {
			what += " (" + req.Why + ")"
		}
		return fmt.Sprintf("%s needs a person's approval under the policy %s", what, place(t.rules.Set.Policy(out.Policies[0])))
	case len(answer.Policies) > 0:
		// A forbid that an approval would lift is not what stands in the way.
		lasting := t.approved(i, s).Policies
		if len(lasting) > 0 {
			p := lasting[0]
			if !slices.Contains(answer.Policies, p) {
				p = answer.Policies[0]
			}
			out.Reason, out.Remedy = cmp.Or(p.Reason, Forbidden), "a change to the policy "+place(p)
			if _, remedy := t.missing(i, s); remedy != "" {
				out.Remedy = remedy
			}
			return fmt.Sprintf("%s is forbidden by the policy %s", what, advised(p))
		}
		p := answer.Policies[0]
		_, remedy := t.missing(i, s)
		out.Reason, out.Remedy = cmp.Or(p.Reason, Forbidden), cmp.Or(remedy, "a permit for "+what)+"; and a person's approval of this call"
		return fmt.Sprintf("%s is forbidden by the policy %s", what, advised(p))
	}
	return what + t.unpermitted(i, s)
}

// unpermitted explains a request that no forbid stopped and no permit allowed.
func (t *trial) unpermitted(i int, s standing) string {
	out := &t.record.Requests[i]
	if out.Reason, out.Remedy = t.missing(i, s); out.Reason == "" {
		out.Reason, out.Remedy = NoMatchingPolicy, "a permit for "+describe(out)
		if t.rules.Set.Names(t.call.Requests[i].Action) {
			out.Reason = ScopeNotAllowed
		}
		if t.answer(i, s.with(t.scoped(i))).Allow {
			out.Remedy = t.grantCommand(i, "")
		}
	}
	var permits []string
	for _, f := range out.Findings {
		permits = append(permits, fmt.Sprintf("%q (%s:%d) needs %s", f.Policy, f.File, f.Line, f.Clause))
	}
	if len(permits) == 0 {
		return " is not permitted by any policy"
	}
	return " is not permitted: the policy " + strings.Join(permits[:min(len(permits), 2)], ", and ")
}

// missing looks for an approved task, or one role, that would change the answer.
func (t *trial) missing(i int, s standing) (reason, remedy string) {
	task := cmp.Or(t.record.Task, "ID")
	approvesTask := s.with(&grants.Grant{ApproveTask: task})
	if t.answerIn(i, approvesTask, task).Allow && !t.answerIn(i, s, task).Allow || t.record.Task != "" && t.approved(i, approvesTask).Allow {
		remedy = "a grant that approves the task: " + t.issue() + " --approve-task " + quote(task)
		if t.record.Task == "" {
			remedy = "a task (knotrust task start ID) and " + remedy
		}
		return MissingAttribute, remedy
	}
	roles := t.rules.RoleNames()
	for _, alone := range []bool{true, false} {
		for _, role := range roles {
			with := s.with(&grants.Grant{Roles: []string{role}})
			if alone && t.answer(i, with).Allow || !alone && t.approved(i, with).Allow {
				return MissingRole, fmt.Sprintf("the role %s, from a profile or %s", role, t.grantCommand(i, role))
			}
		}
	}
	return "", ""
}

// scoped is a grant for exactly the request's action and resource.
func (t *trial) scoped(i int) *grants.Grant {
	req := &t.call.Requests[i]
	return &grants.Grant{Issuer: config.LocalIssuer, Scopes: []grants.Scope{{Actions: []string{string(req.Action)}, Resource: model.LiteralGlob(string(req.Resource.ID))}}}
}

func (t *trial) issue() string {
	if t.record.Agent != t.rules.Agent {
		return "knotrust grant issue --agent " + quote(t.record.Agent) + " --for 1h"
	}
	return "knotrust grant issue --for 1h"
}

// grantCommand spells out the narrowest grant for a request, with a role or without.
func (t *trial) grantCommand(i int, role string) string {
	command, out := t.issue(), &t.record.Requests[i]
	if role != "" {
		command += " --role " + quote(role)
	}
	command += " --action " + quote(out.Action)
	if id := out.Resource.ID; id == string(t.call.Requests[i].Resource.ID) && len(id) <= maxName {
		return "a grant: " + command + " --resource " + quote(model.LiteralGlob(id))
	}
	return "a grant: " + command + " --resource GLOB"
}

// quote makes text one word of a shell line.
func quote(text string) string {
	quoted, err := syntax.Quote(text, syntax.LangBash)
	if err != nil {
		return "''" // no shell word can hold a zero byte
	}
	return quoted
}

func finding(f cedar.Finding) audit.Finding {
	p := f.Policy
	out := audit.Finding{
		Policy: p.ID, File: p.File, Line: p.Line, Effect: "permit",
		Clause: cut(f.Clause, 2*maxName), Error: bounded(f.Error, 2*maxName), Advice: p.Advice,
	}
	if p.Forbid {
		out.Effect = "forbid"
	}
	return out
}

func place(p *cedar.Policy) string { return fmt.Sprintf("%q (%s:%d)", p.ID, p.File, p.Line) }

func advised(p *cedar.Policy) string {
	if p.Advice == "" {
		return place(p)
	}
	return place(p) + ": " + strings.TrimSuffix(p.Advice, ".")
}
