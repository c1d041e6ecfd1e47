package inbox

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/testenv/expect"
	"github.com/knotrust/knotrust/internal/tools/report"
)

func heldFor(t *testing.T, g *gate.Gate, agent, person string) *gate.Decision {
	who := &gate.Identity{Agent: agent, By: person, Verified: true}
	return g.Decide(t.Context(), gate.Request{Call: entities.Call{Server: "db", Tool: "drop"}, Hold: true, Identity: who})
}

func TestWhoMayApprove(t *testing.T) {
	g := newGate(t)
	address := serve(t, g)
	id := heldFor(t, g, "coder", "caller").Approval
	for token, cause := range map[string]string{"": "KNOTRUST_TOKEN", "guest": "no approver role", "caller": "their own call"} {
		_, err := must(NewClient(address, token)).Approve(t.Context(), id, 0)
		expect.Holds(t, fmt.Sprint(err), cause)
	}
	expect.Same(t, "grants", 0, len(must(g.Grants(t.Context()))))
}

// All who use one client have the same agent.
func TestAnApproverGainsNothingThroughASharedAgent(t *testing.T) {
	g := newGate(t)
	s := Local{Gate: g, By: "approver", OwnAgent: "client"}
	given := must(s.Approve(t.Context(), heldFor(t, g, "client", "caller").Approval, time.Hour))
	expect.Same(t, "gives", "db/drop with any arguments; only for caller", given.Gives)
	expect.Same(t, "the caller", audit.Allow, heldFor(t, g, "client", "caller").Outcome)
	expect.Same(t, "the approver", audit.Ask, heldFor(t, g, "client", "approver").Outcome)

	nameless := heldFor(t, g, "client", "").Approval
	expect.Holds(t, must(s.Review(t.Context(), nameless)).OnlyOnce, "their own agent")
	_, err := s.Approve(t.Context(), nameless, time.Hour)
	expect.Same(t, "a call without a person", true, errors.Is(err, gate.ErrOwnCall))

	for _, tc := range []struct {
		agent, person string
		refused       bool
	}{{"client", "", true}, {"client", "approver", true}, {"other", "approver", true}, {"client", "caller", false}, {"other", "", false}} {
		_, err := s.Issue(t.Context(), grants.Grant{Agent: tc.agent, Person: tc.person, Roles: []string{"admin"}, Expires: given.Expires})
		expect.Same(t, fmt.Sprint(tc), tc.refused, errors.Is(err, gate.ErrOwnCall))
	}
}

func TestAGrantForAMisspeltToolIsRefused(t *testing.T) {
	s := Local{Gate: newGate(t)}
	scope := grants.Scope{Actions: []string{"filesystem/write_fiel"}, Resource: "*"}
	draft := grants.Grant{Expires: time.Now().Add(time.Hour), Scopes: []grants.Scope{scope}}
	_, issueErr := s.Issue(t.Context(), draft)
	_, signErr := s.Sign(t.Context(), draft)
	for _, err := range []error{issueErr, signErr} {
		expect.Holds(t, fmt.Sprint(err), `did you mean "write_file"`)
	}
}

func TestAGatewayOffersNoPersonalRuleOrOtherProject(t *testing.T) {
	g := newGate(t)
	client := must(NewClient(serve(t, g), "approver"))
	id := heldFor(t, g, "coder", "caller").Approval
	_, readErr := fetch[*Proposal](t.Context(), client, "rules/"+id)
	_, addErr := send[nothing](t.Context(), client, "rules/"+id+"/add", ruleBody{})
	_, allErr := fetch[[]*report.Report](t.Context(), client, "report?all=true")
	for _, err := range []error{readErr, addErr, allErr} {
		expect.Holds(t, fmt.Sprint(err), "not allowed: a gateway")
	}
	own := must(fetch[[]*report.Report](t.Context(), client, "report"))
	expect.Same(t, "asks in its own report", 1, own[0].Tasks[0].Ask)
}
