// Package release checks that what each release stored still opens. A folder in
// testdata is never changed; a release with a new format adds one, by
// "go test ./tests/release -write NAME". The keys there guard nothing.
package release

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/knotrust/knotrust/internal/testenv"
)

var write = flag.String("write", "", "store what this version writes as testdata/`NAME`")

const (
	// Trust and tasks belong to a workspace's path, so it is always the same.
	top     = "/tmp/knotrust-release"
	century = "876000h"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func workspace(t *testing.T) *testenv.Workspace {
	lock := flock.New(top + ".lock")
	must(t, lock.Lock())
	t.Cleanup(func() { must(t, errors.Join(os.RemoveAll(top), lock.Close())) })
	w := &testenv.Workspace{T: t, Dir: top + "/repo", Home: top, State: top + "/state"}
	w.Env = []string{"HOME=" + top, "KNOTRUST_HOME=" + w.State, "USER=dev"}
	must(t, errors.Join(os.RemoveAll(top), os.MkdirAll(w.Dir, 0o700)))
	return w
}

func hook(w *testenv.Workspace, host, line string) testenv.Output {
	return w.Pipe(fmt.Sprintf(`{"tool_name":"Bash","tool_input":{"command":%q}}`, line), "hook", host, "--hold", "0s")
}

func store(t *testing.T, name string) {
	w := workspace(t)
	w.Must("init")
	w.Write("../tools.json", `{"tools":[{"name":"drop","description":"Drops a table.","inputSchema":{"type":"object","properties":{"t":{"type":"string"}}}}]}`)
	w.Must("pin", "--name", "db", "--from", "../tools.json")
	w.Configure("[approvals]\nexpire = \"" + century + "\"")
	w.Must("task", "start", "T-1")
	grant := func(resource string, more ...string) string {
		return w.Must(append([]string{"grant", "issue", "--for", century, "--action", "repo.write.files", "--resource", resource}, more...)...)
	}
	id := func(out string) string { return testenv.Lines[struct{ ID string }](t, out)[0].ID }
	grant("live")
	grant("twice", "--uses", "2")
	w.Must("grant", "revoke", id(grant("revoked", "--json")))
	w.Write("../grant.jws", grant("added", "--sign-only"))
	hook(w, "claude", "touch twice")
	hook(w, "claude", "cat .env")
	hook(w, "codex", "touch approved")
	w.Must("approve", id(w.Must("approvals", "--json")))
	hook(w, "codex", "touch waiting")
	w.Write("../checkpoint.jws", w.Must("audit", "checkpoint"))
	w.Write("../log.jsonl", w.Must("audit", "export"))
	must(t, os.Remove(top+"/tools.json"))
	must(t, os.CopyFS(filepath.Join("testdata", name), os.DirFS(top)))
}

func TestWhatEachReleaseStoredOpens(t *testing.T) {
	if *write != "" {
		t.Run("write", func(t *testing.T) { store(t, *write) })
	}
	releases, err := os.ReadDir("testdata")
	must(t, err)
	for _, release := range releases {
		t.Run(release.Name(), func(t *testing.T) { open(t, filepath.Join("testdata", release.Name())) })
	}
}

func open(t *testing.T, stored string) {
	w := workspace(t)
	must(t, os.CopyFS(top, os.DirFS(stored)))
	// Git keeps no modes.
	must(t, filepath.WalkDir(w.State, func(path string, _ fs.DirEntry, err error) error { return errors.Join(err, os.Chmod(path, 0o700)) }))
	if got := w.Must("audit", "export"); got != w.Read("../log.jsonl") {
		t.Errorf("the log reads as:\n%s", got)
	}
	w.Must("audit", "verify", "../log.jsonl", "--checkpoint", "../checkpoint.jws")
	w.Must("lint")
	w.Must("test")
	w.Must("grant", "add", "../grant.jws")
	shows := func(want string, args ...string) {
		if out := w.Run(args...); !strings.Contains(out.Stdout, want) {
			t.Errorf("%q lacks %q: %+v", args, want, out)
		}
	}
	shows("touch waiting", "approvals")
	shows("secrets.read", "explain", testenv.Lines[struct{ ID string }](t, w.Must("audit", "list", "--json", "--outcome", "deny"))[0].ID)
	shows("tool_changed", "check", "db/wipe")
	for _, step := range []struct {
		file string
		runs bool
	}{{"live", true}, {"added", true}, {"twice", true}, {"twice", false}, {"revoked", false}, {"approved", true}, {"approved", false}} {
		if out := hook(w, "codex", "touch "+step.file); (out.Code == 0) != step.runs {
			t.Errorf("touch %s: %+v", step.file, out)
		}
	}
	shows("touch live", "audit", "list", "--json", "--task", "T-1")
	w.Must("audit", "verify", "--checkpoint", "../checkpoint.jws")
}
