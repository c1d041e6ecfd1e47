package prove_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/tools/prove"
)

const lock = `{"version": 1, "servers": {"pinned": {"tools": [{"name": "refund", "inputSchema": {"type": "object", "properties": {
	"amount": {"type": "integer"}, "mode": {"type": "string", "enum": ["test", "live"], "default": "test"}}}}]}}}`

func project(t *testing.T, policies string, toml ...string) *config.Project {
	t.Helper()
	files := config.StarterFiles(t.TempDir())
	files.Policies[0].Text, files.Lock = []byte(policies), &config.File{Name: config.LockName, Text: []byte(lock)}
	files.Config.Text = append(files.Config.Text, strings.Join(toml, "\n")...)
	p, err := config.BuildIn(files, t.TempDir())
	if err != nil {
		t.Fatalf("%v\n%s", err, policies)
	}
	return p
}

func prover(t *testing.T, p *config.Project) *prove.Prover {
	t.Helper()
	if testing.Short() {
		t.Skip("needs cvc5")
	}
	prover, err := prove.New(p, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(prover.Close)
	return prover
}

// spell writes out the scopes that the tables abbreviate.
var spell = strings.NewReplacer(
	"ALL", `(principal, action, resource)`,
	"REFUND", `(principal, action == Action::"billing/refund", resource)`,
	"PINNED", `(principal, action == Action::"pinned/refund", resource)`,
	"WRITE", `(principal, action == Action::"repo.write.files", resource)`,
	"FETCH", `(principal, action == Action::"net.fetch", resource)`,
	"AMOUNT", "context.input.amount",
).Replace

func TestClaims(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name, policies, claim string
		want                  prove.Verdict
		says                  string
	}{
		{"a limit", `permit REFUND when { AMOUNT <= 5000 };`, `forbid REFUND when { AMOUNT > 5000 };`, prove.Proved, ""},
		{
			"off by one", `permit REFUND when { AMOUNT <= 5001 };`, `forbid REFUND when { AMOUNT > 5000 };`, prove.Refuted,
			"billing/refund amount=5001\n",
		},
		{
			"an erroring forbid denies", `permit ALL; forbid REFUND when { AMOUNT + 1 > 5001 };`, `forbid REFUND when { AMOUNT > 5000 };`,
			prove.Proved, "",
		},
		{
			"an erroring permit is skipped", `permit REFUND when { AMOUNT < 1 }; permit REFUND when { AMOUNT == "all" };`,
			`forbid REFUND when { AMOUNT > 5000 };`, prove.Refuted, "amount=all",
		},
		{
			"an erroring claim matches", `permit ALL; forbid REFUND when { context.input has amount && AMOUNT > 5000 };`,
			`forbid REFUND when { AMOUNT > 5000 };`, prove.Refuted, "counts as a match",
		},
		{
			"a number sent as text", `permit REFUND unless { AMOUNT == 13 };`, `forbid REFUND when { [13, "13"].contains(AMOUNT) };`,
			prove.Refuted, `amount='"13"'`,
		},
		{
			"a pin fixes the type", `permit PINNED unless { AMOUNT == 13 };`, `forbid PINNED when { [13, "13"].contains(AMOUNT) };`,
			prove.Proved, "",
		},
		{
			"a pin fixes choices and defaults", `permit PINNED unless { context.input has mode && context.input.mode == "live" };`,
			`forbid PINNED unless { context.input.mode == "test" };`, prove.Proved, "",
		},
		{
			"a pin checks only what policies read", `permit PINNED;`, `forbid PINNED when { context.input has amount && AMOUNT == "13" };`,
			prove.Refuted, "",
		},
		{
			"decimals", `permit REFUND when { AMOUNT.lessThan(decimal("1.5002")) };`,
			`forbid REFUND when { AMOUNT.greaterThan(decimal("1.5")) };`, prove.Refuted, `{"amount":1.5001}`,
		},
		{"approval", `permit WRITE when { principal.approved };`, `forbid WRITE;`, prove.Refuted, "# given the approval above"},
		{"a grant", `permit WRITE when { principal.granted };`, `forbid WRITE;`, prove.Refuted, "# given the grant above"},
		{
			"an issuer implies a grant", `permit WRITE when { principal.granted_by.contains(Issuer::"local") };`,
			`forbid WRITE unless { principal.granted };`, prove.Proved, "",
		},
		{"a tag", `permit WRITE when { principal.getTag("team").contains("ops") };`, `forbid WRITE;`, prove.Refuted, `{"team":["ops"]}`},
		{
			"no task is approved by name", `permit WRITE when { principal.approved_task_ids.contains(context.task_id) };`,
			`forbid WRITE when { context.task_id == "" };`, prove.Proved, "",
		},
		{
			"history", `permit FETCH when { context.history.count < 4 };`, `forbid FETCH when { context.history.count >= 3 };`,
			prove.Refuted, "3 of this action before",
		},
		{
			"history agrees with its count", `permit FETCH when { context.history.count == 0 };`,
			`forbid FETCH when { context.history.actions.contains("net.fetch") };`, prove.Proved, "",
		},
		{
			"the time", `permit FETCH when { context.now.toTime() <= duration("17h") };`,
			`forbid FETCH when { context.now.toTime() >= duration("17h") };`, prove.Refuted, "T17:00:00",
		},
		{"self-protection", `permit ALL;`, `forbid WRITE when { resource in Label::"knotrust" };`, prove.Proved, ""},
		{
			"self-protection lets reads by", `permit ALL;`, `forbid ALL when { resource in Label::"knotrust" };`, prove.Refuted,
			"repo.read.files",
		},
		{
			"a folder", `permit WRITE when { resource in Path::"src/a" };`, `forbid WRITE unless { resource in Path::"src" };`,
			prove.Proved, "",
		},
		{
			"a prefix is no folder", `permit WRITE when { resource.path like "src*" };`, `forbid WRITE unless { resource in Path::"src" };`,
			prove.Refuted, "path=src",
		},
		{
			"globs are not relied on", `permit WRITE when { resource in Label::"writable" };`,
			`forbid WRITE when { resource == Path::"Makefile" };`, prove.Refuted, "whatever their globs",
		},
		{
			"a domain", `permit FETCH when { resource in Domain::"api.example.org" };`,
			`forbid FETCH unless { resource in Domain::"example.org" };`, prove.Proved, "",
		},
		{
			"a suffix is no domain", `permit FETCH when { resource.host like "*example.org" };`,
			`forbid FETCH unless { resource in Domain::"example.org" };`, prove.Refuted, "example.org",
		},
		{
			"tools that nothing names", `permit (principal, action, resource in Server::"crm");`,
			`forbid ALL when { resource is Tool && resource.name like "delete*" };`, prove.Refuted, "crm/delete",
		},
		{
			"a gap that does not matter", `permit FETCH when { principal.granted && ip(resource.host).isLoopback() };`,
			`forbid FETCH unless { principal.granted };`, prove.Proved, "",
		},
		{
			"a gap that matters", `@id("local") permit FETCH when { ip(resource.host).isLoopback() };`,
			`forbid FETCH when { resource.host == "example.org" };`,
			prove.Unknown, `not supported: ip() of text that is not a literal in "local" (policies/starter.cedar:1)`,
		},
		{"a claim about nothing", `permit ALL;`, `forbid FETCH when { resource is Path };`, prove.Unknown, "no request can match"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			files := []config.File{{Name: "claims", Text: []byte(spell(tc.claim))}}
			claims, err := prover(t, project(t, spell(tc.policies))).Prove(t.Context(), files)
			if err != nil {
				t.Fatal(err)
			}
			if text := prove.ClaimsText(claims); claims[0].Verdict != tc.want || !strings.Contains(text, tc.says) {
				t.Errorf("want %s and %q, got:\n%s", tc.want, tc.says, text)
			}
		})
	}
}

func TestMistakenClaims(t *testing.T) {
	t.Parallel()
	p := prover(t, project(t, ""))
	const twoLines = "forbid ALL\n" + `when { resource in [Label::"secret", Label::"protcted"] };`
	for claim, want := range map[string]string{
		`// nothing`:  "claims holds no claim",
		`permit ALL;`: "claims:1:1: a claim is a forbid",
		`forbid ALL`:  "claims:1:",
		twoLines:      `claims:2:45: unknown label "protcted"; did`,
		`forbid (principal in Role::"admn", action, resource);`:                                  `unknown role "admn"`,
		`forbid (principal, action in [Action::"git.push", Action::"github.merge"], resource);`:  `unknown action "github.merge"`,
		`forbid ALL when { principal.approved_by.containsAny([Issuer::"local", Issuer::"x"]) };`: `unknown issuer "x"`,
	} {
		_, err := p.Prove(t.Context(), []config.File{{Name: "claims", Text: []byte(spell(claim))}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %q, got %v", claim, want, err)
		}
	}
}

func TestChanges(t *testing.T) {
	t.Parallel()
	const (
		security = "\n[issuers.security]\n" +
			"key = \"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB\"\nactions = [\"net.fetch\"]\n"
		two = `permit FETCH when { principal.approved_by.containsAll([Issuer::"local", Issuer::"security"]) };`
	)
	for _, tc := range []struct{ name, old, now, want string }{
		{"reworded", `permit REFUND when { AMOUNT <= 5000 };`, `permit REFUND; forbid REFUND unless { AMOUNT < 5001 };`, ""},
		{"a lower limit", `permit REFUND when { AMOUNT <= 5000 };`, `permit REFUND when { AMOUNT < 5000 };`, "billing/refund narrower"},
		{"a new range", `permit REFUND when { AMOUNT <= 5000 };`, `permit REFUND when { AMOUNT > 0 };`, "billing/refund both deny→allow"},
		{"ask to allow", `permit FETCH when { principal.approved };`, `permit FETCH;`, "net.fetch wider ask→allow"},
		{"allow to ask", `permit FETCH;`, `permit FETCH when { principal.approved };`, "net.fetch narrower"},
		{"deny to ask", ``, `permit FETCH when { principal.approved };`, "net.fetch wider deny→ask"},
		{"two approvers to ask", ``, two, "net.fetch wider deny→ask"},
		{"two approvers to one", two, `permit FETCH when { principal.approved };`, "net.fetch wider deny→allow"},
		{
			"a failing forbid never asks",
			`permit REFUND when { principal.approved }; forbid REFUND unless { principal.approved } when { AMOUNT > 1 };`,
			`permit REFUND when { principal.approved };`, "billing/refund wider deny→ask",
		},
		{
			"a guard lets a missing argument by", `permit REFUND; forbid REFUND when { AMOUNT > 1 };`,
			`permit REFUND; forbid REFUND when { context.input has amount && AMOUNT > 1 };`, "billing/refund wider deny→allow",
		},
		{
			"a label that is gone", `permit WRITE unless { resource in Label::"frozen" };`, `permit WRITE;`,
			"repo.write.files wider deny→allow",
		},
		{"a tool that is named no more", `permit ALL; forbid REFUND;`, `permit ALL;`, "billing/refund wider deny→allow"},
		{"a gap", ``, `permit FETCH when { resource.host == "a" && ip(resource.host).isIpv4() };`, "net.fetch unknown"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			old := []config.File{{Name: "old", Text: []byte(spell(tc.old))}}
			changes, err := prover(t, project(t, spell(tc.now), security)).Diff(t.Context(), old)
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, c := range changes {
				if c.Verdict != prove.Equal {
					got = append(got, string(c.Action), string(c.Verdict))
				}
				for _, w := range c.Widenings {
					got = append(got, fmt.Sprintf("%s→%s", w.From, w.To))
				}
			}
			if diff := cmp.Diff(tc.want, strings.Join(got, " ")); diff != "" {
				t.Errorf("%s%s", diff, (&prove.Difference{Actions: changes}).Text())
			}
		})
	}
}

func TestMarkdownKeepsTextAsText(t *testing.T) {
	t.Parallel()
	changes, err := prover(t,
		project(t, "permit (principal, action == Action::\"a/```\\n# @all <b>\\u{202e}\", resource);")).Diff(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	text := (&prove.Difference{Actions: changes}).Markdown()
	if !strings.Contains(text, "\n**wider** ```` a/```\\n# @all <b>\\u{202e} ````\n\n````text\n") || strings.Contains(text, "\n# ") ||
		strings.Contains(text, "\u202e") {
		t.Error(text)
	}
	for len(changes) < 5000 {
		changes = append(changes, changes...)
	}
	if text := (&prove.Difference{Actions: changes}).Markdown(); len(text) > 65536 || !strings.Contains(text, "more do not fit") {
		t.Errorf("a long report has %d bytes, and ends %q", len(text), text[len(text)-80:])
	}
}
