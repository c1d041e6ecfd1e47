package judge

import (
	"slices"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/cedar"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/redact"
)

// verdict lists each request with its answer, and explains those that were refused.
func (t *trial) verdict(answers []answer) Verdict {
	v := Verdict{Identity: t.caller, Outcome: audit.Allow, Subject: t.subject, CallHash: t.callHash}
	v.Requests = make([]audit.Request, len(t.subject.Effects))
	for _, a := range slices.Backward(answers) { // the project's own rules have the last word
		v.Requests[a.place] = a.report()
	}
	if countAllowed(answers) < len(answers) {
		t.refuse(&v, answers)
	}
	return v
}

// report returns the request as a record shows it if it is allowed.
func (a answer) report() audit.Request {
	resource := a.request.Resource
	report := audit.Request{
		Action:   redact.Excerpt(string(a.request.Action), 2*MaxName),
		Resource: audit.Entity{Type: string(resource.Type), ID: redact.Bounded(string(resource.ID), MaxMessage)},
		Outcome:  audit.Allow,
		Branch:   redact.Bounded(pushedBranch(a.request), MaxName),
		Labels:   model.Strings(a.request.Labels),
	}
	nameDeciders(&report, a.Policies)
	return report
}

func nameDeciders(report *audit.Request, policies []*cedar.Policy) {
	report.Policies = make([]string, len(policies))
	for i, p := range policies {
		report.Policies[i] = p.ID
	}
	if len(policies) > 0 {
		report.Layer = policies[0].Layer
	}
}
