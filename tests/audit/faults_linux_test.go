package audit_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
)

// A limit on file size stands for the disk: both let a write stop part-way.
func TestFullDisk(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	id, _ := grantScripts(w, "--uses", "1")
	log := w.Must("audit", "export")
	for _, room := range []int{0, 1, 100} {
		full := []string{"prlimit", fmt.Sprint("--fsize=", len(log)+room)}
		want(t, under(w, full, fileCall(w, "Write", "scripts/run.sh"), "hook", "claude"), 2, "could not be recorded", "file too large")
		want(t, under(w, full, "", "grant", "revoke", id), 2, "file too large")
		wantLog(w, log)
	}
	wantOneUse(w)
}

func TestExportToAFullDisk(t *testing.T) {
	t.Parallel()
	want(t, under(testenv.New(t), []string{"sh", "-c", `exec "$@" >/dev/full`, "sh"}, "", "audit", "export"), 2, "incomplete",
		"no space left")
}

func TestReadOnlyStateFolder(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	grantScripts(w, "--uses", "1")
	log := w.Must("audit", "export")
	var user []string
	if os.Geteuid() == 0 { // root must give up its right to ignore modes
		user = []string{"setpriv", "--bounding-set=-all", "--inh-caps=-all"}
	}
	must(t, exec.Command("chmod", "-R", "a-w", w.State).Run())
	refused := under(w, user, fileCall(w, "Write", "scripts/run.sh"), "hook", "claude")
	verified, checkpoint := under(w, user, "", "audit", "verify"), under(w, user, "", "audit", "checkpoint")
	must(t, exec.Command("chmod", "-R", "u+w", w.State).Run())
	want(t, refused, 2, "could not be recorded", w.State, "permission denied")
	want(t, verified, 0, "OK: 2 records")
	want(t, checkpoint, 0, "eyJ")
	wantLog(w, log)
	wantOneUse(w)
}

func TestDamagedSnapshot(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(string) string{
		"emptied":   func(string) string { return "" },
		"cut short": func(s string) string { return s[:len(s)/2] },
		"zeroed":    func(s string) string { return strings.Repeat("\x00", len(s)) },
		"altered":   func(s string) string { return strings.Replace(s, "\x0erevoked", "\x00", 1) },
	} {
		t.Run(name, func(t *testing.T) {
			w := testenv.New(t)
			revoked, _ := grantScripts(w)
			w.Must("grant", "revoke", revoked)
			grantScripts(w, "--uses", "1")
			fill(w, 200)
			edit(t, filepath.Join(projectFolder(w), "snapshot"), damage)
			wantOneUse(w)
		})
	}
}

// The last record is from two hours ahead, as it is when a clock was set back.
func TestClockSetBack(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	_, token := grantScripts(w, "--uses", "2")
	wantAllowed(t, writeScript(w))
	record(w, &audit.Record{Kind: audit.KindResult, Time: time.Now().Add(2 * time.Hour)})
	want(t, writeScript(w), 0, asks)
	want(t, writeScript(w), 0, asks)
	want(t, w.Pipe(token, "grant", "add", "-"), 2, "check the clock")
	wantAllowed(t, hook(w, "Read", "README.md"))
	grantScripts(w, "--uses", "1", "--for", "3h")
	wantOneUse(w)
}

func TestStuckLockHolder(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	grantScripts(w, "--uses", "1")
	log := w.Must("audit", "export")
	holder, err := os.Open(projectFolder(w))
	must(t, err)
	must(t, syscall.Flock(int(holder.Fd()), syscall.LOCK_EX))
	want(t, writeScript(w), 2, "has held the lock", projectFolder(w))
	want(t, w.Run("audit", "verify"), 0)
	wantLog(w, log)
	must(t, syscall.Flock(int(holder.Fd()), syscall.LOCK_UN))
	must(t, holder.Close())
	wantOneUse(w)
}

func TestTornLastLine(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	grantScripts(w, "--uses", "1")
	const torn = `{"v":1,"seq":3,"prev":"sha2`
	edit(t, segment(w), func(log string) string { return log + torn })
	want(t, w.Run("audit", "verify"), 0, "OK: 2 records", "The last line is torn: 27 bytes")
	want(t, w.Run("audit", "verify", "--json"), 0, `"torn":27`)
	wantOneUse(w)
	want(t, w.Run("audit", "list", "--kind", "recovery"), 0, "torn", "27 bytes was set aside")
	if aside, err := os.ReadFile(only(t, projectFolder(w), "aside", "*")); err != nil || string(aside) != torn {
		t.Errorf("set aside: %q, %v", aside, err)
	}
}

func TestLostRecordsDenyUntilRecovered(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(string) string{
		"cut short": firstLines(2),
		"altered":   func(log string) string { return strings.Replace(log, `"revoke"`, `"result"`, 1) },
	} {
		t.Run(name, func(t *testing.T) {
			w := testenv.New(t)
			id, token := grantScripts(w)
			w.Must("grant", "revoke", id)
			want(t, w.Run("audit", "recover"), 0, "nothing to recover")
			edit(t, segment(w), damage)
			log := w.Must("audit", "export")

			want(t, writeScript(w), 2, "damaged", "knotrust audit recover")
			want(t, w.Run("audit", "verify"), 1, "record 3 is bad")
			want(t, w.Run("audit", "checkpoint"), 2, "damaged")
			want(t, w.Run("audit", "recover"), 2, "pass --yes")
			want(t, w.Pipe("n\n", "audit", "recover"), 1, "keeps 2 records", "Nothing was changed")
			wantLog(w, log)

			want(t, w.Run("audit", "recover", "--yes", "--json"), 0, `"recovered":true`, `"sound":2`)
			if aside, err := os.ReadFile(only(t, projectFolder(w), "aside", "*", "*.jsonl")); err != nil || string(aside) != log {
				t.Errorf("set aside: %q, %v", aside, err)
			}
			want(t, w.Run("audit", "list", "--last", "1"), 0, "recovery  reset  by=dev")
			want(t, hook(w, "Read", "README.md"), 2, "knotrust trust")
			w.Must("trust", "--yes")
			want(t, writeScript(w), 0, asks)
			want(t, w.Pipe(token, "grant", "add", "-"), 2, "may have been used or revoked")
			grantScripts(w, "--uses", "1")
			wantOneUse(w)
		})
	}
}

func TestRecoverTheLogThatVouchesForADatabase(t *testing.T) {
	t.Parallel()
	w := onPostgres(t)
	wantAllowed(t, hook(w, "Read", "README.md"))
	edit(t, segment(w), firstLines(1))
	want(t, hook(w, "Read", "README.md"), 2, "knotrust audit recover")
	want(t, w.Pipe("y\r\n", "audit", "recover"), 0, "Recovered")
	w.Must("trust", "--yes")
	wantAllowed(t, hook(w, "Read", "README.md"))
	if got := listed(w, "--outcome", "allow"); len(got) != 2 {
		t.Errorf("the database has %d of 2 decisions", len(got))
	}
}
