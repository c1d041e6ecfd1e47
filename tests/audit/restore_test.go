package audit_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
)

// spentAfterBackup restores a folder to before one grant was spent and another revoked.
func spentAfterBackup(w *testenv.Workspace, folder func(*testenv.Workspace) string) (token string) {
	revoked, token := grantScripts(w)
	grantScripts(w, "--uses", "1")
	dir, backup := folder(w), filepath.Join(w.T.TempDir(), "backup")
	must(w.T, os.CopyFS(backup, os.DirFS(dir)))
	w.Must("grant", "revoke", revoked)
	wantOneUse(w)
	must(w.T, os.RemoveAll(dir))
	must(w.T, os.Rename(backup, dir))
	return token
}

func wantNothingRevived(w *testenv.Workspace, token string) {
	w.Must("trust", "--yes")
	want(w.T, writeScript(w), 0, asks)
	want(w.T, w.Pipe(token, "grant", "add", "-"), 2)
	want(w.T, w.Run("audit", "list", "--kind", "recovery"), 0, "reset")
	grantScripts(w, "--uses", "1")
	wantOneUse(w)
}

func TestARestoredLogDeniesUntilRecovered(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	token := spentAfterBackup(w, projectFolder)
	want(t, writeScript(w), 2, "which this machine saw", "knotrust audit recover")
	want(t, w.Run("audit", "verify"), 1, "it is missing")
	want(t, w.Run("audit", "recover", "--yes"), 0, "Recovered")
	wantNothingRevived(w, token)
}

func TestRestoringTheWholeStateFolderAsTheManualSays(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	token := spentAfterBackup(w, func(w *testenv.Workspace) string { return w.State })
	want(t, w.Run("audit", "recover"), 0, "--restored")
	want(t, w.Pipe("n\n", "audit", "recover", "--restored"), 1, "Nothing was changed")
	want(t, w.Run("audit", "recover", "--restored", "--yes"), 0, "Recovered")
	wantNothingRevived(w, token)
}

func TestRecordsFromTheFutureBlockNobody(t *testing.T) {
	for name, ahead := range map[string][]time.Duration{
		"one, a year":   {365 * 24 * time.Hour},
		"one, 11 hours": {11 * time.Hour},
		"three, a year": {365 * 24 * time.Hour, 365*24*time.Hour + 5*time.Minute, 365*24*time.Hour + time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := testenv.New(t)
			withHistoryRule(w)
			long, token := grantScripts(w, "--for", "30d")
			w.Must("grant", "revoke", long)
			wantAllowed(t, fetch(w))
			wantAllowed(t, hook(w, "Read", ".env"))
			holdScript(w, "a")
			for _, lead := range ahead {
				record(w, &audit.Record{Kind: audit.KindResult, Time: time.Now().Add(lead)})
			}
			if len(ahead) > 1 { // the request was seen to expire, so the agent asks again
				holdScript(w, "a")
			}
			w.Must("approve", waiting(w)[0])
			wantAllowed(t, holdScript(w, "a"))
			want(t, fetch(w), 2, "no-fetch-after-secret")
			want(t, w.Pipe(token, "grant", "add", "-"), 2)
			grantScripts(w, "--uses", "1")
			wantOneUse(w)
		})
	}
}

func TestHeldArgumentsGoWhenTheyExpire(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Configure("[approvals]\nexpire = \"3s\"")
	kept := func() int {
		files, err := os.ReadDir(filepath.Join(projectFolder(w), "kept"))
		must(t, err)
		return len(files)
	}
	before := kept()
	holdScript(w, "a")
	expires := listed(w, "--outcome", "ask")[0].Expires
	if kept() == before && time.Now().Before(expires) {
		t.Fatal("the held call was not kept")
	}
	time.Sleep(time.Until(expires))
	wantAllowed(t, hook(w, "Read", "README.md"))
	if kept() != before {
		t.Error("the arguments outlived their request")
	}
}

func TestAHookPastItsDeadlineRecordsNoAllow(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	fill(w, 30_000)
	must(t, os.Remove(filepath.Join(projectFolder(w), "snapshot")))
	// Only a start that keeps its progress ends soon. The deadline grows for a busy machine's sake.
	for deadline := 50 * time.Millisecond; ; deadline += 10 * time.Millisecond {
		out := hook(w, "Read", "README.md", "--deadline", deadline.String())
		if out.Code == 0 {
			break
		}
		if !regexp.MustCompile(`still being read \(\d+%|deadline|no decision`).MatchString(out.Stderr) {
			t.Fatalf("%+v", out)
		}
	}
	ran := len(listed(w, "--tool", "claude", "--outcome", "allow")) - len(listed(w, "--tool", "claude", "--kind", "result"))
	if ran != 1 {
		t.Errorf("the host was told to run one call, and the log says %d", ran)
	}
}
