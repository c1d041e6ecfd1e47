package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/internal/sandbox/broker"
	"github.com/knotrust/knotrust/internal/sandbox/cell"
	"github.com/knotrust/knotrust/internal/sandbox/roster"
)

func TestProbe(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs user namespaces and Landlock")
	}
	if err := Probe(); err != nil {
		t.Error(err)
	}
}

func TestGitsBookkeeping(t *testing.T) {
	for _, rest := range strings.Fields(`/HEAD /HEAD.lock /index.lock /ORIG_HEAD /COMMIT_EDITMSG /objects/ab/tmp_obj_x /packed-refs.new
		/refs/heads/config /refs/heads/hooks/x /logs/refs/heads/a/b /rebase-merge/done /worktrees/a/index /modules/lib/objects/ab`) {
		if !isBookkeeping(rest) {
			t.Errorf("%s is refused", rest)
		}
	}
	for _, rest := range strings.Fields(`/config /CONFIG /config.lock /commondir /COMMONDIR /hooks /HOOKS /hooks/HEAD /info/attributes
		/objects/info/alternates /objects/info/ALTERNATES /worktrees/a /worktrees/a/gitdir /worktrees/a/config.worktree
		/refs/replace /refs/replace/ab
		/modules/lib/config /modules/lib/refs/config /modules/lib/logs/hooks/post-commit /modules/lib/objects/commondir`) {
		if isBookkeeping(rest) {
			t.Errorf("%s may be written", rest)
		}
	}
}

func TestCredentialVariables(t *testing.T) {
	for variable, want := range map[string]bool{
		"GH_TOKEN=x": true, "npm_config__authToken=x": true, "PGPASSWORD=x": true, "OPENAI_API_KEY=x": true, "SENTRY_DSN=x": true,
		"DATABASE_URL=postgres://u:hunter22@db/x": true, "DATABASE_URL=postgres://db/x": false,
		"PWD=/work": false, "OLDPWD=/": false, "PATH=/bin": false, "GIT_AUTHOR_NAME=dev": false, "GOPRIVATE=example.com": false,
		"TOKENIZERS_PARALLELISM=false": false, "GIT_CONFIG_KEY_0=core.pager": false,
	} {
		name, value, _ := strings.Cut(variable, "=")
		if isCredential(name, value) != want {
			t.Errorf("%s: want %t", variable, want)
		}
	}
}

func TestOnlyHarmlessSettingsAreShown(t *testing.T) {
	file := filepath.Join(t.TempDir(), "config")
	const text = "[core]\n\tbare = false\n[remote \"a\"]\n\turl = https://CANARY@example.com/a\n\turl = git@example.com:a/b\n" +
		"[url \"https://u:CANARY@example.com\"]\n\tinsteadOf = x\n[http] extraheader = CANARY\n\tnovel = CANARY\n\tname = dev # CANARY\n" +
		"@scope:registry=https://example.com/\n//example.com/:_authToken=CANARY\n"
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	_, got, _ := strings.Cut(string(withoutCredentials(file)), "\n")
	want := "[core]\n\tbare = false\n[remote \"a\"]\n\turl = git@example.com:a/b\n" +
		"[hidden]\n[hidden]\n@scope:registry=https://example.com/\n"
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestLandlockOpensNoFolderAboveTheHostsFiles(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil || os.MkdirAll(top+"/work/inner", 0o755) != nil {
		t.Fatal(err)
	}
	l := newLayout()
	l.put(broker.Direct, cell.Mount{Kind: cell.Scratch, Target: top})
	l.put(broker.Direct, cell.Mount{Kind: cell.Scratch, Target: top + "/work-temp"})
	l.show(top+"/work", cell.ReadWrite)
	l.show(top+"/work/inner", cell.ReadOnly)
	mounts, zones := l.settle()
	want := []broker.Zone{{Path: top, Access: broker.Private}, {Path: top + "/work"}, {Path: top + "/work-temp", Access: broker.Direct}}
	if !slices.Equal(zones, want) || mounts[0].Direct || mounts[1].Direct || !mounts[2].Direct {
		t.Errorf("got %+v and %+v", zones, mounts)
	}
}

func TestOnlyWhatIsOldAndUnusedIsSwept(t *testing.T) {
	state := t.TempDir()
	open := func(workspace string) storage {
		s, err := openStorage(state, workspace)
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	own, forgotten, running := open("own"), open("forgotten"), open("running")
	members, err := roster.Open(running.roster())
	if err != nil || !members.Take(roster.Layer, 3) {
		t.Fatal(err)
	}
	defer members.Close()
	longAgo := time.Now().Add(-2 * storageLife)
	for _, path := range []string{own.temp() + "/old", own.dir + "/swept", forgotten.dir + "/swept", running.dir + "/swept"} {
		if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Chtimes(path, longAgo, longAgo)); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(own.temp()+"/new", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	open("own")
	for path, want := range map[string]bool{
		own.temp() + "/old": false, own.temp() + "/new": true, forgotten.dir: false, running.dir: true,
	} {
		if exists(path) != want {
			t.Errorf("%s exists: want %t", path, want)
		}
	}
}
