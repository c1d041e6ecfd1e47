package policy

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/knotrust/knotrust/internal/inbox"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
	"github.com/knotrust/knotrust/internal/tools/report"
)

// fetchEvent gives Claude Code's hook an event about a URL, in a mode that shows prompts.
func fetchEvent(w *testenv.Workspace, event, id, url string) string {
	w.T.Helper()
	return w.Pipe(fmt.Sprintf(`{"hook_event_name":%q,"permission_mode":"default","session_id":"s","tool_use_id":%q,
		"tool_name":"WebFetch","tool_input":{"url":%q,"prompt":"x"}}`, event, id, url), "hook", "claude").Stdout
}

func asks(w *testenv.Workspace, url string) bool {
	w.T.Helper()
	return strings.Contains(fetchEvent(w, "PreToolUse", rand.Text(), url), `"ask"`)
}

// beside returns another repository of the same user.
func beside(t *testing.T, w *testenv.Workspace) *testenv.Workspace {
	other := testenv.Bare(t)
	other.Home, other.State, other.Env = w.Home, w.State, w.Env
	return other
}

const page = "https://example.org/a"

func TestAllowAddsAPersonalRuleForOneRepository(t *testing.T) {
	t.Parallel()
	w := testenv.Bare(t)
	other := beside(t, w)
	w.Must("init", "--user")
	before := contents(t, w.Dir)
	ends(t, w.Run("allow"), 2, "no call has asked yet")
	expect.Same(t, "at first", true, asks(w, page))
	ends(t, w.Run("allow"), 2, "pass --yes")
	ends(t, w.Pipe("n\n", "allow"), 1, `may fetch "https://example.org:443/a"`, `Action::"net.fetch"`, "Nothing was added")
	ends(t, w.Run("allow", "--repo", "--yes"), 2, "no trusted policy of its own")
	ends(t, w.Run("allow", "d-nothing", "--yes"), 2, "not found")
	expect.Same(t, "until it is agreed", true, asks(w, page))

	rule := testenv.Lines[inbox.Proposal](t, w.Pipe("y\n", "allow", "--json").Stdout)[0]
	expect.Same(t, "the same URL, another, and elsewhere", []bool{false, true, true},
		[]bool{asks(w, page), asks(w, page+"b"), asks(other, page)})
	expect.Same(t, "the repository's files", before, contents(t, w.Dir))
	ends(t, w.Run("lint", "--strict"), 0)
	ends(t, w.Run("test", "--strict"), 0)

	must(t, os.Remove(rule.File))
	expect.Same(t, "without its file", true, asks(w, page))
}

func TestInitSaysThatAKeptUserFileLacksTheProfile(t *testing.T) {
	t.Parallel()
	w := testenv.Bare(t)
	w.Write("../home/.config/knotrust/knotrust.toml", "version = 1\n[approvals]\nhold = \"1s\"\n")
	ends(t, w.Run("init", "--user"), 0, "with the profile edit", `profile = "pair"`)
}

func TestAllowWakesAHeldCallAndLeavesNoApprovalBehind(t *testing.T) {
	t.Parallel()
	w := testenv.Bare(t)
	w.Must("init", "--user")
	answer := make(chan testenv.Output)
	go func() {
		answer <- w.Pipe(`{"hook_event_name":"PreToolUse","permission_mode":"bypassPermissions","session_id":"s","tool_use_id":"1",
			"tool_name":"WebFetch","tool_input":{"url":"`+page+`","prompt":"x"}}`, "hook", "claude")
	}()
	for w.Run("allow", "--yes").Code != 0 {
		select {
		case early := <-answer:
			t.Fatalf("the call was not held: %+v", early)
		case <-time.After(20 * time.Millisecond):
		}
	}
	expect.Same(t, "the held call is denied", false, strings.Contains((<-answer).Stdout, `"deny"`))
	expect.Same(t, "grants", "", w.Run("grant", "list", "--json").Stdout)
	ends(t, w.Run("audit", "list", "--kind", "approval", "--json"), 0, `"event":"settled"`)
}

func TestAllowTrustsOnlyItsOwnChangeToTheRepository(t *testing.T) {
	t.Parallel()
	w := testenv.Pair(t)
	asks(w, page)
	w.Write("policies/pulled.cedar", `permit (principal, action == Action::"net.fetch", resource);`)
	before := contents(t, w.Dir)
	ends(t, w.Run("allow", "--repo", "--yes"), 2, "other changes")
	expect.Same(t, "files after the refusal", before, contents(t, w.Dir))
	expect.Same(t, "the pulled permit is not in force", true, asks(w, page))

	must(t, os.Remove(w.Path("policies/pulled.cedar")))
	ends(t, w.Run("allow", "--repo", "--host", "--yes"), 0, w.Path("policies/allow-example-org-"))
	expect.Same(t, "its host, and another", []bool{false, true}, []bool{asks(w, page+"b"), asks(w, "https://example.com/a")})
	ends(t, w.Run("trust"), 0, "Nothing changed")
}

func TestApproveOffersALastingRule(t *testing.T) {
	t.Parallel()
	w := testenv.Pair(t)
	hold := func(url string) {
		w.Pipe(`{"tool_name":"Bash","tool_input":{"command":"curl `+url+`"}}`, "hook", "codex", "--hold", "0s")
	}
	hold(page)
	ends(t, w.Pipe("a\ny\n", "approve"), 0, "[a]lways", "The rule is in force")
	ends(t, w.Run("approvals"), 0, "No call is waiting")
	ends(t, w.Run("check", "shell", "curl "+page), 0)

	hold(page + "b")
	held := testenv.Lines[inbox.Review](t, w.Must("approvals", "--json"))[0]
	ends(t, w.Run("approve", held.ID), 0, "knotrust allow "+held.Decision)
}

func TestLearnAndReportKnowWhetherAPromptedCallRan(t *testing.T) {
	t.Parallel()
	w := testenv.Pair(t)
	fetchEvent(w, "PreToolUse", "1", "https://ran.example.org/")
	fetchEvent(w, "PostToolUse", "1", "https://ran.example.org/")
	fetchEvent(w, "PreToolUse", "2", "https://unanswered.example.org/")
	draft := w.Run("learn", "--missing")
	ends(t, draft, 0, `"ran.example.org"`, "whose answer is not in the log")
	expect.Same(t, "the draft names the unanswered host", false, strings.Contains(draft.Stdout, "unanswered"))
	ends(t, w.Run("report"), 0, "reached     1 x ran.example.org:443", "unknown     1 x")
}

func TestReportAcrossProjects(t *testing.T) {
	t.Parallel()
	w := testenv.Pair(t)
	other := beside(t, w)
	other.Must("init")
	w.Must("task", "start", "T-1")
	hook(w, "Write", `{"file_path":"src/new.go","content":"x"}`)
	hook(w, "Read", `{"file_path":".env"}`)
	asks(other, page)
	asks(other, page)

	own := w.Run("report")
	ends(t, own, 0, "Task T-1: 1 allowed, 0 asked, 1 denied", "changed     1 x src/new.go", "refused     1 x claude/Read .env")
	expect.Same(t, "it names the other project", false, strings.Contains(own.Stdout, other.Dir))
	ends(t, w.Run("report", "--since", "2099-01-01"), 0, "No agent made a call")
	ends(t, w.Run("report", "--since", "soon"), 2, "is not a time")

	all := testenv.Lines[report.Report](t, w.Must("report", "--all", "--since", "7d", "--json"))
	expect.Same(t, "workspaces", []string{w.Dir, other.Dir}, []string{all[0].Workspace, all[1].Workspace})
	prompt := all[1].Prompts[0]
	expect.Same(t, "asks", 2, prompt.Count)
	ends(t, other.Run("allow", prompt.ID, "--yes"), 0, prompt.Rule.Words[0])
	expect.Same(t, "after its rule", false, asks(other, page))

	nowhere := *w
	nowhere.Dir = t.TempDir()
	ends(t, nowhere.Run("report", "--all"), 0, w.Dir, other.Dir)
}

func TestPolicyToolsSeeEveryLayer(t *testing.T) {
	t.Parallel()
	w := testenv.Pair(t)
	ends(t, run(w, "git", "add", "knotrust.toml", "policies"), 0)
	ends(t, run(w, "git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "guard"), 0)
	const forbid = `@id("no-example") forbid (principal, action, resource in Domain::"example.org");`
	w.Write("claim.cedar", forbid)
	w.Write("case.toml", "[[case]]\ncall = 'net.fetch'\narguments = { url = '"+page+"' }\noutcome = 'deny'\n")
	w.Write("policies/more.cedar", `permit (principal, action == Action::"net.fetch", resource in Domain::"example.org");`)
	commands := [][]string{{"prove", "claim.cedar"}, {"test", "case.toml"}, {"diff", "HEAD"}}
	for _, command := range commands {
		ends(t, w.Run(command...), 1)
	}

	organisation := t.TempDir()
	must(t, os.Mkdir(filepath.Join(organisation, "policies"), 0o755))
	must(t, os.WriteFile(filepath.Join(organisation, "policies", "all.cedar"), []byte(forbid), 0o644))
	w.Env = append(w.Env, "KNOTRUST_ORG="+organisation)
	for _, command := range commands {
		ends(t, w.Run(command...), 0)
	}

	w.Must("init", "--user")
	w.Dir = filepath.Join(w.Home, ".config", "knotrust")
	ends(t, w.Run("test", "--strict"), 0, " 0 failed")
}

func TestReplayOfAPrunedLogKeepsItsHistory(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Must("task", "start", "T")
	hook(w, "Write", `{"file_path":"src/a.go","content":"x"}`)
	cut := time.Now().Format(time.RFC3339Nano)
	hook(w, "Write", `{"file_path":"src/b.go","content":"x"}`)
	w.Must("audit", "prune", "--before", cut, "--yes")
	w.Write("log.jsonl", w.Must("audit", "export"))
	w.Write("policies/budget.cedar", `@id("one") forbid (principal, action == Action::"repo.write.files", resource)
		when { context.history.count >= 1 };`)
	for _, flags := range [][]string{nil, {"--since", cut}, {"--log", "log.jsonl"}} {
		expect.Same(t, fmt.Sprint(flags), []string{"allow -> deny 1 claude/Write: forbidden [one]"}, changes(w, flags...))
	}
}
