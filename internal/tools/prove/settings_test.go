package prove_test

import (
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/config/starter"
	"github.com/knotrust/knotrust/internal/testenv/expect"
	"github.com/knotrust/knotrust/internal/tools/prove"
)

func configured(t *testing.T, policies, settings, pins string) *config.Project {
	t.Helper()
	files := config.StarterFiles(t.TempDir())
	files.Config.Text = []byte("version = 1\nproject = \"p\"\n" + strings.ReplaceAll(settings, "; ", "\n"))
	files.Policies[0].Text = []byte(policies)
	files.Lock = &config.File{Name: config.LockName, Text: []byte(`{"version": 1, "servers": {` + pins + `}}`)}
	p, err := config.BuildIn(files, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func verdicts(settings []prove.Setting) string {
	var words []string
	for _, s := range settings {
		words = append(words, s.Key, string(s.Verdict))
	}
	return strings.Join(words, " ")
}

func TestSettingsThatAllowMoreAreWider(t *testing.T) {
	t.Parallel()
	const (
		issuer   = `[issuers.ci]; key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB"; `
		policies = `
			forbid WRITE when { resource in Label::"frozen" };
			permit WRITE when { resource in Label::"scratch" };
			forbid (principal in Role::"intern", action, resource);`
	)
	// Each change is tried in both directions.
	for _, tc := range []struct{ old, now, want, back string }{
		{`[profiles]; edit = []`, `[profiles]; edit = ["admin"]`, "profiles.edit wider", "profiles.edit narrower"},
		{`[profiles]; x = ["admin", "code_writer"]`, `[profiles]; x = ["code_writer", "admin"]`, "", ""},
		{``, `[profiles]; x = ["admin"]`, "profiles.x wider", "profiles.x narrower"},
		{
			`roles = ["intern"]; [profiles]; x = ["intern"]`, `roles = ["intern"]; [profiles]; x = []`, "profiles.x wider",
			"profiles.x wider",
		},
		{`profile = "review"`, `profile = "edit"`, "profile wider", "profile narrower"},
		{`[labels]; writable = ["src/**"]`, `[labels]; writable = ["src/**", "**"]`, "labels.writable wider", "labels.writable narrower"},
		{`[labels]; writable = ["src/api/**"]`, `[labels]; writable = ["src/**"]`, "labels.writable wider", "labels.writable narrower"},
		{`[labels]; writable = ["**"]`, `[labels]; writable = ["~/code/**"]`, "labels.writable both", "labels.writable both"},
		{`[labels]; writable = ["**", "!a/**"]`, `[labels]; writable = ["**"]`, "labels.writable wider", "labels.writable narrower"},
		{`[labels]; secret = ["a/**"]`, `[labels]; secret = ["a/**", "!a/b"]`, "labels.secret wider", "labels.secret narrower"},
		{`[labels]; protected = ["a/**"]`, `[labels]; protected = []`, "labels.protected wider", "labels.protected narrower"},
		{`[labels]; knotrust = ["claims/**"]`, ``, "labels.knotrust wider", "labels.knotrust narrower"},
		{`[labels]; frozen = ["a", "b"]`, `[labels]; frozen = ["a"]`, "labels.frozen wider", "labels.frozen narrower"},
		{`[labels]; scratch = ["a"]`, `[labels]; scratch = ["a", "b"]`, "labels.scratch wider", "labels.scratch narrower"},
		{`[labels]; unused = ["a"]`, `[labels]; unused = ["b"]`, "", ""},
		{``, `[maps.db.tools.drop]; harmless = true`, "maps.db.tools.drop wider", "maps.db.tools.drop wider"},
		{``, `[commands.terraform]; class = "inspect"`, "commands.terraform wider", "commands.terraform wider"},
		{``, issuer + `roles = ["admin"]`, "issuers.ci wider", "issuers.ci narrower"},
		{issuer + `actions = ["git.push"]`, issuer + `actions = ["git.push", "net.fetch"]`, "issuers.ci wider", "issuers.ci narrower"},
		{`trust_local = false`, ``, "trust_local wider", "trust_local narrower"},
		{``, `skip_host_prompt = true`, "skip_host_prompt wider", "skip_host_prompt narrower"},
		{``, `[approvals]; expire = "48h"; hold = "1s"`, "approvals.expire wider", "approvals.expire narrower"},
		{``, `[servers.a]; allow_methods = ["x/y"]`, "servers.a.allow_methods wider", "servers.a.allow_methods narrower"},
		{`[servers.a.results]; max_text = 9`, ``, "servers.a.results.max_text wider", "servers.a.results.max_text narrower"},
		{``, `[servers.a]; map = "memory"`, "servers.a.map wider", "servers.a.map wider"},
		{``, `agent = "root"`, "agent wider", "agent wider"},
	} {
		t.Run(tc.old+" to "+tc.now, func(t *testing.T) {
			old := configured(t, starter.Policy+spell(policies), tc.old, "")
			now := configured(t, starter.Policy+spell(policies), tc.now, "")
			expect.Same(t, "forward", tc.want, verdicts(prover(t, now).DiffSettings(t.Context(), old.Config, old.Lock)))
			expect.Same(t, "back", tc.back, verdicts(prover(t, old).DiffSettings(t.Context(), now.Config, now.Lock)))
		})
	}
}

func TestPinsThatAllowMoreAreWider(t *testing.T) {
	t.Parallel()
	const one = `"billing": {"tools": [{"name": "list"}]}`
	for _, tc := range []struct{ old, now, want string }{
		{one, one, ""},
		{one, ``, "knotrust.lock: billing wider"},
		{``, one, "knotrust.lock: billing narrower"},
		{``, `"billing": {"tools": [{"name": "refund"}]}`, "knotrust.lock: billing both"},
		{one, `"billing": {"tools": [{"name": "list"}, {"name": "drop"}]}`, "knotrust.lock: billing wider"},
		{one, `"billing": {"tools": [{"name": "list", "description": "new"}]}`, "knotrust.lock: billing wider"},
		{one, `"billing": {"tools": []}`, "knotrust.lock: billing narrower"},
	} {
		old := configured(t, "", "", tc.old)
		now := configured(t, spell(`permit REFUND when { AMOUNT < 5 };`), "", tc.now)
		expect.Same(t, tc.old+" to "+tc.now, tc.want, verdicts(prover(t, now).DiffSettings(t.Context(), old.Config, old.Lock)))
	}
}
