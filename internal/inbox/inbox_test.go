package inbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

// must unwraps a result that the test cannot go on without.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newGate(t *testing.T) *gate.Gate {
	g := must(gate.Open(t.Context(), gate.Options{Project: must(config.Build(config.StarterFiles(t.TempDir())))}))
	t.Cleanup(func() { _ = g.Close() })
	return g
}

func decide(t *testing.T, g *gate.Gate, server, tool, arguments string) *gate.Decision {
	call := entities.Call{Server: server, Tool: tool, Arguments: json.RawMessage(arguments)}
	return g.Decide(t.Context(), gate.Request{Call: call, Hold: true, Identity: &gate.Identity{Profile: "edit"}})
}

// serve offers the gate to those whose token is their name, and returns its address.
func serve(t *testing.T, g *gate.Gate) string {
	server := httptest.NewServer(Handler(g, func(r *http.Request) (Approver, error) {
		switch name := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "); name {
		case "":
			return Approver{}, errors.New("no token")
		case "guest":
			return Approver{}, fmt.Errorf("%w: no approver role", ErrForbidden)
		default:
			return Approver{Name: name}, nil
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestServices(t *testing.T) {
	for name, open := range map[string]func(*testing.T, *gate.Gate) Service{
		"local":  func(_ *testing.T, g *gate.Gate) Service { return Local{Gate: g, By: "approver"} },
		"client": func(t *testing.T, g *gate.Gate) Service { return must(NewClient(serve(t, g), "approver")) },
	} {
		t.Run(name, func(t *testing.T) {
			g := newGate(t)
			testService(t, g, open(t, g))
		})
	}
}

func testService(t *testing.T, g *gate.Gate, s Service) {
	ctx := t.Context()
	expect.Same(t, "status", &Status{Project: "starter", Approver: "approver"}, must(s.Status(ctx)))
	const arguments = `{"t":"<tmp>","n":9223372036854775801}`
	first, second := decide(t, g, "db", "drop", arguments), decide(t, g, "db", "vacuum", `{}`)
	held := must(s.Pending(ctx))
	expect.Same(t, "held", []string{first.Approval, second.Approval}, []string{held[0].ID, held[1].ID})
	expect.Same(t, "arguments", arguments, string(held[0].Arguments))
	expect.Same(t, "the first of all reviews", must(s.Review(ctx, first.Approval)), must(s.Reviews(ctx))[0])
	expect.Same(t, "review", &Review{
		Held: held[0], Fields: []Field{{Name: "t", Text: "<tmp>"}, {Name: "n", Text: "9223372036854775801"}},
		Why: strings.Replace(first.Message, ` on Tool::"db/drop"`, "", 1), Offer: "db/drop with any arguments",
	}, must(s.Review(ctx, first.Approval)))

	once := must(s.Approve(ctx, first.Approval, 0))
	expect.Same(t, "after approval", audit.Allow, decide(t, g, "db", "drop", arguments).Outcome)
	expect.Same(t, "its grant", "used", must(s.Grant(ctx, once.ID)).State)
	expect.Same(t, "what it gives", "only the call db/drop t=<tmp> n=9223372036854775801", once.Gives)
	expect.Holds(t, once.Call.Why, "needs a person's approval")
	late := s.Reject(ctx, first.Approval, "")
	expect.Same(t, "a late answer is not found", true, errors.Is(late, gate.ErrNotFound))
	expect.Holds(t, late.Error(), "was already approved by approver")
	expect.Same(t, "reject", nil, s.Reject(ctx, second.Approval, "not today"))
	refusal := must(s.Explain(ctx, decide(t, g, "db", "vacuum", `{}`).ID))
	expect.Same(t, "the explanation has the approver's words", true, strings.Contains(refusal.Decision.Message, "not today"))
	if _, err := s.Review(ctx, second.Approval); !errors.Is(err, gate.ErrNotFound) {
		t.Errorf("reviewing an answered call: %v", err)
	}

	draft := grants.Grant{
		Expires: time.Now().Add(time.Hour), Roles: []string{"admin"}, Task: "T", Claims: map[string][]string{"db": {"a", "b"}},
	}
	issued, added := must(s.Issue(ctx, draft)), must(s.Add(ctx, must(g.Sign(draft, nil))))
	expect.Same(t, "gives", "role admin; claim db=a,b; only in task T", issued.Gives)
	expect.Same(t, "revoke", nil, s.Revoke(ctx, issued.ID))
	states := map[string]string{}
	for _, grant := range must(s.Grants(ctx)) {
		states[grant.ID] = string(grant.State)
	}
	expect.Same(t, "grants", map[string]string{once.ID: "used", issued.ID: "revoked", added.ID: "live"}, states)
	timeline := must(s.Timeline(ctx, Query{Span: time.Hour}))
	expect.Same(t, "about", []string{issued.Gives, "db/vacuum"}, []string{timeline.About[issued.ID], timeline.Calls[second.Approval].Name})
	newest := timeline.Records[0]
	expect.Same(t, "the last record", []string{"revoke", "approver"}, []string{string(newest.Kind), newest.By})
}

func TestTimelinePagesAndCounts(t *testing.T) {
	g := newGate(t)
	s := must(NewClient(serve(t, g)+Prefix, "approver"))
	decide(t, g, "db", "drop", `{"t":"a&b=c"}`)
	decide(t, g, "", "secrets.read", `{"path":".env"}`)
	for range pageSize {
		decide(t, g, "", "repo.read.files", `{"path":"a"}`)
	}
	type page struct {
		Records, Allow, Ask, Deny int
		More                      bool
	}
	for q, want := range map[Query]page{
		{}:                {100, 100, 1, 1, true},
		{Before: 3}:       {2, 100, 1, 1, false},
		{Outcome: "deny"}: {1, 0, 0, 1, false},
		{Text: "a&b=c"}:   {1, 0, 1, 0, false},
		{Text: "nothing"}: {},
	} {
		q.Span = 24 * time.Hour
		got := must(s.Timeline(t.Context(), q))
		sum := page{Records: len(got.Records), More: got.More}
		for _, b := range got.Buckets {
			sum.Allow += b.Allow
			sum.Ask += b.Ask
			sum.Deny += b.Deny
		}
		expect.Same(t, fmt.Sprint(q), want, sum)
	}
}

func TestChartStartsWhereTheLogDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, start := newGate(t), time.Now()
		decide(t, g, "db", "drop", `{}`)
		time.Sleep(30 * time.Minute)
		decide(t, g, "", "secrets.read", `{"path":".env"}`)
		time.Sleep(30 * time.Minute)
		got := must(Local{Gate: g}.Timeline(t.Context(), Query{Span: 24 * time.Hour})).Buckets
		expect.Same(t, "buckets", []Bucket{{Start: start, Ask: 1}, {Start: start.Add(30 * time.Minute), Deny: 1}},
			[]Bucket{got[0], got[30]})
	})
}

func TestLateApprovalRunsAndAuthorityExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t)
		s, drop := Local{Gate: g}, func() *gate.Decision { return decide(t, g, "db", "drop", `{}`) }
		id := drop().Approval
		time.Sleep(must(g.Rules(t.Context())).Approvals.Hold + 5*time.Minute)
		must(s.Approve(t.Context(), id, 0))
		expect.Same(t, "the retry", audit.Allow, drop().Outcome)

		must(s.Approve(t.Context(), drop().Approval, time.Hour))
		time.Sleep(59 * time.Minute)
		expect.Same(t, "within the hour", audit.Allow, drop().Outcome)
		time.Sleep(time.Minute)
		late := drop()
		expect.Same(t, "after it", audit.Ask, late.Outcome)

		time.Sleep(must(g.Rules(t.Context())).Approvals.Expire)
		_, err := s.Approve(t.Context(), late.Approval, 0)
		expect.Same(t, "an expired request is not found", true, errors.Is(err, gate.ErrNotFound))
	})
}

func TestClientKeepsItsTokenOffPlainHTTP(t *testing.T) {
	for address, ok := range map[string]bool{
		"https://example.org/team/": true, "http://localhost:1": true, "http://[::1]:1": true,
		"http://example.org": false, "http://localhost.example.org": false, "example.org": false, "https://u:p@example.org": false,
		"": false,
	} {
		_, err := NewClient(address, "token")
		expect.Same(t, address, ok, err == nil)
	}
}

func TestPersonalGuards(t *testing.T) {
	g := newGate(t)
	handler, approve := Personal(g, "me", "secret"), "api/v1/approvals/"+decide(t, g, "db", "drop", `{}`).Approval+"/approve"
	for _, tc := range []struct {
		name, method, path, header, value, body string
		want                                    int
	}{
		{"the page needs no token", "GET", "", "Authorization", "", "", 200},
		{"no token", "GET", "api/v1/approvals", "Authorization", "", "", 401},
		{"wrong token", "POST", approve, "Authorization", "Bearer secre", `{}`, 401},
		{"a rebound name", "GET", "", "Host", "example.org:7777", "", 403},
		{"another port's page", "POST", approve, "Origin", "http://127.0.0.1:8080", `{}`, 403},
		{"a sandboxed page", "GET", "api/v1/approvals", "Origin", "null", "", 403},
		{"another site", "POST", approve, "Sec-Fetch-Site", "cross-site", `{}`, 403},
		{"a form", "POST", approve, "Content-Type", "text/plain", `{}`, 400},
		{"a link", "GET", approve, "Accept", "*/*", "", 404},
		{"a misspelt member", "POST", approve, "Accept", "*/*", `{"fro":"1h"}`, 400},
		{"a negative period", "POST", approve, "Accept", "*/*", `{"for":"-1h"}`, 400},
		{"the page itself, after all those", "POST", approve, "Origin", "http://127.0.0.1:7777", `{}`, 200},
	} {
		r := httptest.NewRequest(tc.method, "http://127.0.0.1:7777"+Prefix+tc.path, strings.NewReader(tc.body))
		r.Header.Set("Authorization", "Bearer secret")
		r.Header.Set("Content-Type", "application/json")
		r.Header.Set(tc.header, tc.value)
		if tc.header == "Host" {
			r.Host = tc.value
		}
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, r)
		expect.Same(t, tc.name, tc.want, w.Code)
		if w.Code == http.StatusOK {
			expect.Same(t, "content policy", contentPolicy, w.Header().Get("Content-Security-Policy"))
		}
	}
}
