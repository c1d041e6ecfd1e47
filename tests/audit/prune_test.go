package audit_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
)

const noFetchAfterSecret = `
@id("secrets-here") permit (principal, action == Action::"secrets.read", resource);
@id("any-url") permit (principal, action == Action::"net.fetch", resource);
@id("no-fetch-after-secret") forbid (principal, action == Action::"net.fetch", resource)
when { context.history.actions.contains("secrets.read") };`

// withHistoryRule lets the agent read secrets, and fetch URLs until it has.
func withHistoryRule(w *testenv.Workspace) {
	w.Write("knotrust.toml", strings.Replace(w.Read("knotrust.toml"), `edit = [`, `edit = ["secrets_reader", "network_runner", `, 1))
	w.Policy("history", noFetchAfterSecret)
}

func fetch(w *testenv.Workspace) testenv.Output {
	return w.Pipe(`{"tool_name":"WebFetch","tool_input":{"url":"https://example.org/"}}`, "hook", "claude")
}

// holdScript has Codex, which cannot prompt, wait in the inbox.
func holdScript(w *testenv.Workspace, name string) testenv.Output {
	return w.Pipe(fmt.Sprintf(`{"tool_name":"Bash","tool_input":{"command":"touch scripts/%s"}}`, name), "hook", "codex", "--hold", "0s")
}

func waiting(w *testenv.Workspace) (ids []string) {
	for _, held := range testenv.Lines[struct{ ID string }](w.T, w.Must("approvals", "--json")) {
		ids = append(ids, held.ID)
	}
	return ids
}

func TestPruneKeepsAuthorityAndVerifies(t *testing.T) {
	eachBackEnd(t, func(t *testing.T, w *testenv.Workspace) {
		revoked, token := grantScripts(w)
		w.Must("grant", "revoke", revoked)
		grantScripts(w, "--uses", "2")
		wantAllowed(t, writeScript(w))
		w.Write("../checkpoints", w.Must("audit", "checkpoint"))
		wantAllowed(t, hook(w, "Read", "README.md"))
		before := w.Must("audit", "export")
		size := strings.Count(before, "\n")

		want(t, w.Run("audit", "prune"), 2, "--before is missing")
		want(t, w.Run("audit", "prune", "--before", "1d"), 0, "nothing to prune")
		want(t, w.Run("audit", "prune", "--before", "0s"), 2, "pass --yes")
		want(t, w.Pipe("n\n", "audit", "prune", "--before", "0s"), 1, "deleted for good", "Nothing was changed")
		wantLog(w, before)
		want(t, w.Pipe("y\n", "audit", "prune", "--before", "0s", "--archive", "../old"), 0, fmt.Sprintf("Pruned %d records", size))
		if archived, err := os.ReadFile(only(t, w.Path("../old"), "*")); err != nil || string(archived) != before {
			t.Fatalf("the archive has %q, %v", archived, err)
		}
		want(t, w.Run("audit", "verify"), 0, "OK: 1 record,", fmt.Sprintf("from record %d on", size+1))
		want(t, w.Run("audit", "list"), 0, "base", "were pruned")
		want(t, w.Run("explain", "d-"), 2, "not found", "have been pruned")
		want(t, w.Pipe(token, "grant", "add", "-"), 2, "revoked")
		wantOneUse(w)

		want(t, w.Run("audit", "prune", "--before", "0s", "--archive", "../old", "--yes", "--json"), 0, `"pruned":3`)
		all := fmt.Sprintf("OK: %d records", size+4)
		want(t, w.Run("audit", "verify", "--checkpoint", "../checkpoints"), 0, "say nothing of the rest")
		want(t, w.Run("audit", "verify", "--checkpoint", "../checkpoints", "--archive", "../old"), 0, all, "fixes records 1 to")
		auditor := testenv.Bare(t)
		auditor.Write("rest.jsonl", w.Must("audit", "export"))
		want(t, auditor.Run("audit", "verify", w.Path("../old"), "rest.jsonl"), 0, all)
		want(t, auditor.Run("audit", "verify", "rest.jsonl"), 1, "record 1 is bad", "pass --key")
		want(t, auditor.Run("audit", "verify", "rest.jsonl", "--key", strings.TrimSpace(w.Must("grant", "key"))), 0, "were pruned")

		parts, _ := filepath.Glob(w.Path("../old/*"))
		edit(t, parts[1], func(text string) string { return strings.SplitAfterN(text, "\n", 2)[1] })
		want(t, w.Run("audit", "verify", "--archive", "../old"), 1, fmt.Sprintf("record %d is bad", size+1))
	})
}

func TestACutByHandShows(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	dropFirst := func(text string) string { return strings.SplitAfterN(text, "\n", 2)[1] }
	hook(w, "Read", "README.md")
	whole := w.Must("audit", "export")
	want(t, w.Pipe(dropFirst(whole), "audit", "verify", "-"), 1, "record 1 is bad", "no base record")
	hook(w, "Read", "README.md")
	w.Must("audit", "prune", "--yes", "--before", listed(w)[1].Time.Format(time.RFC3339Nano))
	want(t, w.Run("audit", "verify"), 0, "from record 2 on")
	edit(t, segment(w), dropFirst)
	want(t, w.Run("audit", "verify"), 1, "record 1 is bad", "accounts only for records 1 to 1")
}

func TestPruneAfterTheLocalKeyIsReplaced(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	prune := []string{"audit", "prune", "--before", "0s", "--yes"}
	w.Must(prune...)
	w.Write("../old.pub", w.Must("grant", "key"))
	for _, name := range []string{"local_ed25519", "local_ed25519.pub"} {
		must(t, os.Remove(filepath.Join(w.State, name)))
	}
	wantAllowed(t, hook(w, "Read", "README.md"))
	want(t, w.Run(prune...), 2, "not trusted")
	want(t, w.Run(append(prune, "--key", "../old.pub")...), 0, "Pruned 2 records")
	want(t, w.Run("audit", "verify"), 0, "were pruned")
}

func TestRetentionByConfig(t *testing.T) {
	eachBackEnd(t, func(t *testing.T, w *testenv.Workspace) {
		grantScripts(w, "--uses", "1")
		trusted := w.Read("knotrust.toml")
		w.Write("knotrust.toml", trusted+"\n[audit]\nkeep = \"1ms\"\narchive = \"../old\"\n")
		hook(w, "Read", "README.md")
		if _, err := os.Stat(w.Path("../old")); err == nil {
			t.Fatal("a configuration that nobody trusted pruned the log")
		}
		w.Must("trust", "--yes")
		wantOneUse(w)
		want(t, w.Run("audit", "verify"), 0, "were pruned")
		want(t, w.Run("audit", "verify", "--archive", "../old", "--json"), 0, `{"ok":true,"size"`)
		for _, bad := range []string{`"0s"`, `"90"`, `90`, `"3 months"`} {
			w.Write("knotrust.toml", trusted+"\n[audit]\nkeep = "+bad+"\n")
			if out := w.Run("lint"); out.Code == 0 || !strings.Contains(out.Stdout+out.Stderr, "knotrust.toml") {
				t.Errorf("keep = %s: %+v", bad, out)
			}
		}
	})
}

func TestAReleasedLogPrunes(t *testing.T) {
	t.Parallel()
	released := testenv.Root("tests", "release", "testdata", "v1")
	w := testenv.Bare(t)
	must(t, os.CopyFS(w.Dir, os.DirFS(filepath.Join(released, "repo"))))
	must(t, os.CopyFS(w.State, os.DirFS(filepath.Join(released, "state"))))
	type grant struct {
		ID, State string
		Used      int
	}
	grants := func() []grant { return testenv.Lines[grant](t, w.Must("grant", "list", "--all", "--json")) }
	before, inbox := grants(), waiting(w)
	want(t, w.Run("audit", "prune", "--before", "2999-01-01", "--archive", "../old", "--yes"), 0, "Pruned")
	must(t, os.Remove(filepath.Join(projectFolder(w), "snapshot")))
	if len(before) != 4 || len(inbox) != 1 || !slices.Equal(before, grants()) || !slices.Equal(inbox, waiting(w)) {
		t.Errorf("before the prune: %v %v\nafter it: %v %v", before, inbox, grants(), waiting(w))
	}
	checkpoint := filepath.Join(released, "checkpoint.jws")
	want(t, w.Run("audit", "verify", "--archive", "../old", "--checkpoint", checkpoint), 0, "fixes records 1 to")
}

// player drives a workspace by numbers, so that two can be given the same steps.
type player struct {
	w      *testenv.Workspace
	grants []string
}

// play takes a step, and returns what came of it.
func (p *player) play(step, n int) string {
	w := p.w
	var out testenv.Output
	switch step {
	case 0:
		id, _ := grantScripts(w, "--uses", fmt.Sprint(1+n%2))
		p.grants = append(p.grants, id)
	case 1: // all, since which of two alike was spent depends on their ids
		for _, id := range p.grants {
			w.Must("grant", "revoke", id)
		}
		p.grants = nil
	case 2:
		out = w.Run([][]string{{"task", "start", "T-1"}, {"task", "end"}}[n%2]...)
	case 3:
		if ids := waiting(w); len(ids) > 0 {
			w.Must([]string{"approve", "reject"}[n%2], ids[0])
		}
	case 4:
		out = hook(w, "Read", ".env")
	case 5, 6:
		out = fetch(w)
	case 7, 8:
		out = holdScript(w, "held")
	default: // with an id, by which the host may repeat it
		call := strings.Replace(fileCall(w, "Write", "scripts/run.sh"), "{", fmt.Sprintf(`{"tool_use_id":"call-%d",`, n), 1)
		out = w.Pipe(call, "hook", "claude")
	}
	_, reason, _ := strings.Cut(out.Stdout, "this call (")
	return fmt.Sprint(out.Code, " ", strings.Split(reason, ")")[0])
}

func TestPruningChangesNoLaterDecision(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 16))
			whole, pruned := player{w: testenv.New(t)}, player{w: testenv.New(t)}
			withHistoryRule(whole.w)
			withHistoryRule(pruned.w)
			answers := map[string]bool{}
			for i := range 50 {
				// An id is repeated only in the next steps, well within its minute.
				step, n := random.IntN(12), i/2+random.IntN(2)
				answer := whole.play(step, n)
				if got := pruned.play(step, n); got != answer {
					t.Fatalf("step %d (%d): %q, and without prunes %q", i, step, got, answer)
				}
				answers[answer] = true
				if random.IntN(3) == 0 {
					pruneAtRandom(pruned.w, random)
				}
			}
			if len(answers) < 4 {
				t.Errorf("the steps gave only %v", answers)
			}
			want(t, pruned.w.Run("audit", "verify"), 0, "were pruned")
		})
	}
}

func pruneAtRandom(w *testenv.Workspace, random *rand.Rand) {
	times := []time.Time{time.Now()}
	for _, r := range testenv.Lines[audit.Record](w.T, w.Must("audit", "export")) {
		times = append(times, r.Time)
	}
	w.Must("audit", "prune", "--yes", "--before", times[random.IntN(len(times))].Format(time.RFC3339Nano))
	if random.IntN(2) == 0 {
		must(w.T, os.RemoveAll(filepath.Join(projectFolder(w), "snapshot")))
	}
}
