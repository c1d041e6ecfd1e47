package audit_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/text/encoding/unicode"

	"github.com/knotrust/knotrust/internal/testenv"
)

// evidence is what an auditor is handed.
type evidence struct{ log, checkpoint, key string }

// exported makes five decisions, on the files f1 to f5, and hands them over.
func exported(w *testenv.Workspace) evidence {
	for i := range 5 {
		wantAllowed(w.T, hook(w, "Read", fmt.Sprint("é/f", i+1)))
	}
	return evidence{w.Must("audit", "export"), w.Must("audit", "checkpoint"), w.Must("grant", "key")}
}

// verify runs on a machine with no project, state or private key.
func (e evidence) verify(t *testing.T, flags ...string) testenv.Output {
	t.Helper()
	dir := t.TempDir()
	auditor := &testenv.Workspace{T: t, Dir: dir, Env: []string{"HOME=" + dir}}
	auditor.Write("log", e.log)
	auditor.Write("checkpoint", e.checkpoint)
	auditor.Write("key", e.key)
	out := auditor.Run(append([]string{"audit", "verify", "log"}, flags...)...)
	if files, _ := os.ReadDir(dir); len(files) != 3 {
		t.Errorf("verify left files: %v", files)
	}
	return out
}

var signed = []string{"--checkpoint", "checkpoint", "--key", "key"}

func digest(line string) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(strings.TrimSuffix(line, "\n"))))
}

// rechain mends every link, as someone who rewrites a log would.
func rechain(log string) (mended string) {
	prev := "sha256:" + strings.Repeat("0", 64)
	for line := range strings.Lines(log) {
		at := strings.Index(line, "sha256:")
		line = line[:at] + prev + line[at+len(prev):]
		mended, prev = mended+line, digest(line)
	}
	return mended
}

func TestExportVerifiesWithOnlyThePublicKey(t *testing.T) {
	eachBackEnd(t, func(t *testing.T, w *testenv.Workspace) {
		e := exported(w)
		lines := strings.Split(strings.TrimSpace(e.log), "\n")
		if rechain(e.log) != e.log {
			t.Fatal("prev is not the SHA-256 of the line before")
		}
		report := fmt.Sprintf(`{"ok":true,"size":%d,"head":%q,"fixed":%[1]d}`, len(lines), digest(lines[len(lines)-1]))
		want(t, e.verify(t, append(signed, "--json")...), 0, report)
		want(t, e.verify(t, "--checkpoint", "checkpoint", "--key", e.key), 0, "OK", "fixes records 1 to")
		want(t, w.Pipe(e.log, "audit", "verify", "-"), 0, "OK", "Without a checkpoint")
		w.Write("checkpoint", e.checkpoint)
		want(t, w.Run("audit", "verify", "--checkpoint", "checkpoint", "--json"), 0, report)
	})
}

func TestVerifyNamesTheFirstBadRecord(t *testing.T) {
	t.Parallel()
	e := exported(testenv.New(t))
	l := strings.SplitAfter(e.log, "\n")
	altered := strings.ReplaceAll(e.log, "é/f2", "é/f9")
	for name, c := range map[string]struct {
		log string
		// The first bad record by the chain alone, and with the checkpoint.
		alone, fixed int
	}{
		"altered":        {altered, 3, 3},
		"last altered":   {strings.ReplaceAll(e.log, "é/f5", "é/f9"), 0, 6},
		"removed":        {l[0] + l[1] + l[3] + l[4] + l[5], 3, 3},
		"first removed":  {strings.Join(l[1:], ""), 1, 1},
		"swapped":        {l[0] + l[2] + l[1] + l[3] + l[4] + l[5], 2, 2},
		"repeated":       {l[0] + l[1] + strings.Join(l[1:], ""), 3, 3},
		"cut short":      {firstLines(4)(e.log), 0, 5},
		"cut mid-line":   {e.log[:len(e.log)-20], 6, 6},
		"emptied":        {"", 0, 1},
		"rewritten":      {rechain(altered), 0, 6},
		"something else": {"hello\n", 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			bad := evidence{c.log, e.checkpoint, e.key}
			if c.alone == 0 {
				want(t, bad.verify(t), 0, "Without a checkpoint")
			} else {
				want(t, bad.verify(t), 1, fmt.Sprintf("FAILED: record %d is bad", c.alone))
			}
			want(t, bad.verify(t, append(signed, "--json")...), 1, `"ok":false`, fmt.Sprintf(`"bad_record":%d,`, c.fixed))
		})
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	e := exported(testenv.New(t))
	clean := e.verify(t, signed...)
	want(t, clean, 0, "OK: 6 records")
	crlf := func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }
	for name, save := range map[string]func(string) string{
		"CRLF":            crlf,
		"byte order mark": func(s string) string { return "\uFEFF" + crlf(s) },
		"blank lines":     func(s string) string { return "\n" + strings.ReplaceAll(s, "\n", "\n\r\n") },
		"no last newline": strings.TrimSpace,
		"UTF-16": func(s string) string {
			s, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf(s))
			must(t, err)
			return s
		},
	} {
		if got := (evidence{save(e.log), save(e.checkpoint), save(e.key)}).verify(t, signed...); got != clean {
			t.Errorf("%s: %+v", name, got)
		}
	}
	e.log = strings.ReplaceAll(e.log, "é", "\xe9")
	want(t, e.verify(t), 1, "record 2 is bad", "UTF-8")
}

func TestCheckpointsThatProveNothing(t *testing.T) {
	t.Parallel()
	w, other := testenv.New(t), testenv.New(t)
	e := exported(w)
	_, grant := grantScripts(w)
	for cause, bad := range map[string]evidence{
		"a key that is not trusted":        {e.log, other.Must("audit", "checkpoint"), e.key},
		"checkpoint:2: checkpoint refused": {e.log, e.checkpoint + e.checkpoint[:len(e.checkpoint)-9], e.key},
		"wrong typ":                        {e.log, grant, e.key},
		"holds no checkpoint":              {e.log, "\n", e.key},
		"not an OpenSSH public key":        {e.log, e.checkpoint, "hello"},
	} {
		want(t, bad.verify(t, signed...), 2, cause)
	}
	want(t, e.verify(t, "--checkpoint", "checkpoint"), 2, "pass --key")
	want(t, e.verify(t, "--key", "key"), 0, "Without a checkpoint")
	want(t, w.Run("audit", "verify", "missing.jsonl"), 2, "no such file")
	want(t, w.Pipe(`{"v":2}`, "audit", "verify", "-"), 2, "later knotrust")
	other.Write("checkpoint", e.checkpoint)
	want(t, other.Run("audit", "verify", "--checkpoint", "checkpoint", "--key", e.key), 2, "is for the project")
}

func TestCheckpointWithAKeyFile(t *testing.T) {
	t.Parallel()
	w, key := testenv.New(t), filepath.Join(t.TempDir(), "id")
	must(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).Run())
	w.Write("checkpoint", w.Must("audit", "checkpoint", "--key", key))
	hook(w, "Read", "README.md")
	want(t, w.Run("audit", "verify", "--checkpoint", "checkpoint", "--key", key+".pub"), 0, "OK: 2 records", "fixes records 1 to 1")
}

func TestAutomaticCheckpoints(t *testing.T) {
	eachBackEnd(t, func(t *testing.T, w *testenv.Workspace) {
		w.Must("task", "start", "A")
		size := len(listed(w))
		hook(w, "Read", "README.md")
		e := evidence{w.Must("audit", "export"), w.Must("audit", "checkpoint", "--last"), w.Must("grant", "key")}
		want(t, e.verify(t, signed...), 0, fmt.Sprintf("OK: %d records", size+1), fmt.Sprintf("fixes records 1 to %d", size))
	})
}

func TestProgressShowsOnlyOnATerminal(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	fill(w, 30_000)
	export := w.Must("audit", "export")
	w.Write("log", export)
	w.Write("short", firstLines(9)(export))
	for args, bar := range map[string]bool{"audit verify": true, "audit verify log": true, "audit verify short": false} {
		cmd := w.Command(strings.Fields(args)...)
		terminal, err := pty.Start(cmd)
		must(t, err)
		shown, _ := io.ReadAll(terminal) // it ends with EIO
		must(t, cmd.Wait())
		must(t, terminal.Close())
		if strings.Contains(string(shown), "%") != bar || !strings.Contains(string(shown), "OK: ") {
			t.Errorf("%s: %q", args, shown)
		}
	}
	if out := w.Run("audit", "verify"); out.Code != 0 || out.Stderr != "" {
		t.Errorf("%+v", out)
	}
}
