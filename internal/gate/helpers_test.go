package gate_test

import (
	"strings"
	"testing"
	"time"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/config/starter"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

type fixture struct {
	*gate.Gate
	t *testing.T
}

// memory opens a gate on the starter configuration with more TOML, and on the
// policies, in which STARTER stands for the starter policy.
func memory(t *testing.T, policies, toml string, opts gate.Options) fixture {
	t.Helper()
	files := config.StarterFiles(t.TempDir())
	files.Config.Text = append(files.Config.Text, toml...)
	files.Policies = []config.File{{Name: "p.cedar", Text: []byte(strings.Replace(policies, "STARTER", starter.Policy, 1))}}
	var err error
	if opts.Project, err = config.BuildIn(files, t.TempDir()); err != nil {
		t.Fatal(err)
	}
	return open(t, opts)
}

func open(t *testing.T, opts gate.Options) fixture {
	t.Helper()
	g, err := gate.Open(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = g.Close() })
	return fixture{g, t}
}

func request(name, arguments string) gate.Request {
	server, tool, ok := strings.Cut(name, "/")
	if !ok {
		server, tool = "", name
	}
	return gate.Request{Call: entities.Call{Server: server, Tool: tool, Arguments: []byte(arguments)}, Hold: true}
}

// want decides the request, and compares its outcome and reason.
func (f fixture) want(want string, req gate.Request) *gate.Decision {
	f.t.Helper()
	d := f.Decide(f.t.Context(), req)
	if got := strings.TrimSpace(string(d.Outcome) + " " + string(d.Reason)); got != want {
		f.t.Errorf("%s %s: got %q, want %q\n%s", req.Tool, req.Arguments, got, want, d.Text())
	}
	return d
}

func (f fixture) rules() *judge.Rules {
	f.t.Helper()
	rules, err := f.Rules(f.t.Context())
	f.must(err)
	return rules
}

func (f fixture) offer(d *gate.Decision) (*grants.Grant, error) {
	f.t.Helper()
	held, err := f.Held(f.t.Context(), d.Approval)
	f.must(err)
	return f.Offer(f.t.Context(), held)
}

func (f fixture) issue(g grants.Grant) string {
	f.t.Helper()
	if g.Expires.IsZero() {
		g.Expires = time.Now().Add(time.Hour)
	}
	status, err := f.Issue(f.t.Context(), g, nil, "")
	f.must(err)
	return status.ID
}

func (f fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func scope(action, glob string) []grants.Scope {
	return []grants.Scope{{Actions: []string{action}, Resource: glob}}
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	expect.Same(t, "value", want, got)
}

const (
	allow     = "allow"
	ask       = "ask approval_required"
	permitAll = "permit (principal, action, resource);\n"
)
