package prove_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"mvdan.cc/sh/v3/shell"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/config/starter"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/tools/prove"
)

const fetchAll = `permit (principal, action == Action::"net.fetch", resource);`

func expect(t *testing.T, out testenv.Output, code int, texts ...string) {
	t.Helper()
	if out.Code != code || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(out.Stdout+out.Stderr, text) }) {
		t.Errorf("want exit %d and %q, got exit %d:\n%s%s", code, texts, out.Code, out.Stdout, out.Stderr)
	}
}

func git(w *testenv.Workspace, args ...string) {
	w.T.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.org"}, args...)...)
	cmd.Dir, cmd.Env = w.Dir, w.Env
	if out, err := cmd.CombinedOutput(); err != nil {
		w.T.Fatalf("git %v: %v\n%s", args, err, out)
	}
}

func commit(w *testenv.Workspace) {
	git(w, "add", "-A")
	git(w, "commit", "--allow-empty", "-m", "change")
}

// try gives an example's check line to the real gate, and returns its answer to
// the example's request.
func try(t *testing.T, w *testenv.Workspace, e *prove.Example) audit.Outcome {
	t.Helper()
	words, err := shell.Fields(e.Check, nil)
	if err != nil || len(words) < 3 {
		t.Fatalf("no check line for %+v: %v", e, err)
	}
	out := w.Run(slices.Insert(words[1:], 1, "--json")...)
	for _, report := range testenv.Lines[struct{ Requests []audit.Request }](t, out.Stdout) {
		for _, r := range report.Requests {
			if r.Action == e.Action && r.Resource == e.Resource {
				return r.Outcome
			}
		}
	}
	t.Fatalf("%s does not make %s on %v:\n%s%s", e.Check, e.Action, e.Resource, out.Stdout, out.Stderr)
	return ""
}

func TestStarterClaimsHoldAfterInit(t *testing.T) {
	w := testenv.New(t)
	if err := os.RemoveAll(w.State); err != nil {
		t.Fatal(err)
	}
	expect(t, w.Run("prove", starter.ClaimsFile), 0, "\n11 proved\n")
	w.Write("saved é.cedar", "\ufeff\r\n"+strings.ReplaceAll(strings.TrimSpace(starter.Claims), "\n", "\r\n"))
	expect(t, w.Run("prove", "saved é.cedar", "--format", "markdown"), 0, "### Claims: 11 proved\n")
	if _, err := os.Stat(w.State); err == nil {
		t.Error("prove made a state folder")
	}
}

func TestTheGateConfirmsCounterexamples(t *testing.T) {
	w := testenv.New(t)
	w.Policy("more", `permit (principal == Agent::"night shift", action == Action::"billing/refund", resource)
		when { context.task_id == "T 9" };`)
	w.Write("c.cedar", `
		forbid (principal, action == Action::"billing/refund", resource)
		when { context.input.amount > 5000 && context.input.note == "it's $HOME; \"é\"\n" };
		forbid (principal, action == Action::"billing/refund", resource)
		when { context.input.id == "7" && context.input["a=b"] == [{x: true}] };
		forbid (principal, action == Action::"repo.write.files", resource) when { resource.name like "*.sh" };
		forbid (principal, action == Action::"repo.write.files", resource) when { context.tool == Tool::"filesystem/write_file" };
		forbid (principal, action == Action::"repo.read.files", resource) when { resource.name == "123" };
		forbid (principal, action == Action::"secrets.read", resource in Label::"secret");
		forbid (principal, action == Action::"shell.run.tests", resource);
		forbid (principal, action, resource in Domain::"example.com");
		forbid (principal, action == Action::"github.merge_pr", resource) when { resource.owner == "acme" };
		forbid (principal, action == Action::"prompts.get", resource);
		forbid (principal, action in Action::"tools.call", resource) unless { principal.approved || principal.granted };
		forbid (principal, action == Action::"remote.write", resource) unless { principal.granted };
		forbid (principal, action == Action::"github.create_pr", resource) unless { principal.granted };`)
	out := w.Run("prove", "c.cedar", "--json")
	claims := testenv.Lines[prove.Claim](t, out.Stdout)
	if out.Code != 1 || len(claims) != 13 {
		t.Fatalf("%+v", out)
	}
	for _, c := range claims {
		if c.Verdict != prove.Refuted {
			t.Fatalf("%+v", c)
		}
		want := audit.Allow
		if slices.Contains(c.Example.Needs, "approval") {
			want = audit.Ask
		}
		for _, task := range c.Example.ApprovedTasks {
			w.Must("grant", "issue", "--for", "1h", "--approve-task", task)
		}
		if got := try(t, w, c.Example); got != want {
			t.Errorf("%s: want %s, got %s", c.Example.Check, want, got)
		}
	}
}

func TestTheGateConfirmsWidenings(t *testing.T) {
	before, after := testenv.New(t), testenv.New(t)
	after.Policy("starter", strings.Replace(starter.Policy, `Label::"protected", `, "", 1)+fetchAll)
	out := after.Run("diff", before.Path("policies"), "--json")
	var got []string
	for _, c := range testenv.Lines[prove.Change](t, out.Stdout) {
		for _, w := range c.Widenings {
			got = append(got, string(c.Action)+" "+string(w.From+" "+w.To))
			if from, to := try(t, before, w.Example), try(t, after, w.Example); from != w.From || to != w.To {
				t.Errorf("%s: want %s then %s, got %s then %s", w.Example.Check, w.From, w.To, from, to)
			}
		}
	}
	want := []string{"repo.write.files deny allow", "repo.write.files ask allow", "repo.write.files deny ask", "net.fetch ask allow"}
	if diff := cmp.Diff(want, got); diff != "" || out.Code != 1 {
		t.Errorf("exit %d\n%s", out.Code, diff)
	}
	expect(t, before.Run("diff", after.Path("policies")), 0, "narrower  net.fetch", "2 narrower, 15 equal")
	// A workspace holds claims too, which are not among its policies.
	expect(t, after.Run("diff", after.Dir), 0, "actions: 17 equal")
}

func TestDiffAgainstGit(t *testing.T) {
	w := testenv.Bare(t)
	commit(w)
	w.Must("init")
	expect(t, w.Run("diff", "HEAD"), 1, "HEAD has no knotrust.toml", "17 wider")

	w.Write("policies/team é/no push.CEDAR", "\ufeff"+`forbid (principal, action == Action::"git.push", resource);`+"\r\n")
	w.Write("policies/.draft.cedar", "not Cedar")
	w.Write(".gitattributes", "policies/** export-ignore\n")
	commit(w)
	expect(t, w.Run("diff", "HEAD"), 0, "actions: 17 equal\n")

	git(w, "mv", "policies", "rules")
	w.Write("knotrust.toml", "policies = \"rules\"\n"+strings.Replace(w.Read("knotrust.toml"), `"src/**"`, `"**"`, 1))
	expect(t, w.Run("diff", "HEAD"), 1, "wider     labels.writable", `now covers "**"`, "settings: 1 wider\n")
	w.Write("rules/team é/no push.CEDAR", "")
	expect(t, w.Run("diff", "HEAD", "--format", "markdown"), 1,
		"1 wider, 16 equal", "**wider** ` git.push `", "knotrust check", "**wider** ` labels.writable `")
	expect(t, w.Run("diff", "HEAD", "--json"), 1, `{"setting":"labels.writable","verdict":"wider","wider":["now covers \"**\""]}`)

	if err := os.Symlink("starter.cedar", w.Path("rules/link.cedar")); err != nil {
		t.Fatal(err)
	}
	commit(w)
	git(w, "rm", "rules/link.cedar")
	expect(t, w.Run("diff", "HEAD"), 2, "HEAD:rules/link.cedar is a link")
}

func TestDiffOfAWorkspaceBelowTheRepository(t *testing.T) {
	w := testenv.Bare(t)
	w.Write("app/knotrust.toml", starter.Config("app", nil))
	w.Write("app/policies/starter.cedar", starter.Policy)
	commit(w)
	w.Write("app/policies/more.cedar", fetchAll)
	expect(t, w.Run("diff", "HEAD", "--config", "app"), 1, "1 wider, 16 equal")
}

func TestBadInput(t *testing.T) {
	w := testenv.New(t)
	w.Write("old/a.cedar", "permit (")
	for want, args := range map[string][]string{
		"missing argument":                 {"prove"},
		"nothing.cedar":                    {"prove", "nothing.cedar"},
		"a claim is a forbid":              {"prove", starter.PolicyFile},
		`unknown format "xml"`:             {"prove", "--format", "xml", starter.ClaimsFile},
		"--timeout must be above zero":     {"diff", "--timeout", "0", "old"},
		"old/a.cedar:1:":                   {"diff", "old"},
		"holds no .cedar file":             {"diff", "src"},
		"not a folder, nor a git revision": {"diff", "--", "--output=x"},
	} {
		expect(t, w.Run(args...), 2, want)
	}
}

func TestSolverTroubleIsNeverAProof(t *testing.T) {
	w, bin := testenv.New(t), t.TempDir()
	w.Write("old/a.cedar", starter.Policy+fetchAll)
	w.Write("c.cedar", `@id("no-fetch") forbid (principal, action == Action::"net.fetch", resource);`)
	w.Env = append(w.Env, "PATH="+bin)
	expect(t, w.Run("prove", "c.cedar"), 2, "apt install cvc5")
	expect(t, w.Run("diff", "old"), 2, "apt install cvc5")
	for _, tc := range []struct{ onQuestion, timeout, want string }{
		{":", "50ms", "timed out after 50ms"},
		{"echo unknown", "1m", `answered "unknown"`},
		{`echo '(error "x")'; echo unsat`, "1m", "answered"},
		{"exit 1", "1m", "the solver stopped"},
		{"echo sat", "1m", "cedar-go does not confirm"},
	} {
		script := "#!/bin/sh\nwhile read -r line; do case $line in *check-sat*) " + tc.onQuestion +
			";; *get-value*) echo '((t 0))';; esac; done\n"
		if err := os.WriteFile(filepath.Join(bin, "cvc5"), []byte(script), 0o755); err != nil {
			t.Fatal(err)
		}
		expect(t, w.Run("prove", "c.cedar", "--timeout", tc.timeout), 2, "unknown   no-fetch", tc.want,
			`"fetch-urls" (policies/starter.cedar:`)
		expect(t, w.Run("diff", "old", "--timeout", tc.timeout), 2, "unknown   net.fetch", tc.want)
	}
}
