package hosts_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/realhost"
)

func TestRealCopilotRunsClaudeCodesHook(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	w := testenv.New(t)
	once := []string{"hook copilot/view deny", "hook copilot/view allow", "hook copilot/grep deny", "hook copilot/create deny"}
	w.Must("install", "claude")
	realhost.Copilot.Play(t, w, ownTools(w, "copilot")...)
	wantDecisions(t, w, once...)
	w.Must("install", "copilot")
	realhost.Copilot.Play(t, w, ownTools(w, "copilot")...)
	wantDecisions(t, w, append(once, once...)...)
}

func TestRealCopilotIsGuardedInAFolderThatItDoesNotTrust(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	wary := realhost.Copilot
	wary.Start = func(w *testenv.Workspace, url string) (words, env []string) {
		defer w.Write("../home/.copilot/config.json", "{}")
		return realhost.Copilot.Start(w, url)
	}
	w := testenv.New(t)
	read := ownTools(w, "copilot")[0].Call
	w.Must("install", "copilot")
	wary.Play(t, w, read.Gives("secrets.read"))
	wantFindings(t, w, "copilot", "ok hook")

	w.Write(userHookFiles["copilot"], "{}")
	wary.Play(t, w, read.Gives("CANARY-env"))
	wantFindings(t, w, "copilot", "problem hook: does not trust this folder")
}

func TestRealCopilotKeepsItsOwnDenyRules(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	w := testenv.New(t)
	withTests(w)
	w.Configure("skip_host_prompt = true")
	w.Must("install", "copilot")
	copilot := realhost.Copilot.With("--deny-tool", "shell(touch)", "--deny-tool", "shell(node)")
	copilot.Play(t, w,
		copilot.Shell("touch src/a").Gives("shell(touch)"),
		copilot.Shell("node --test tests/sum.test.js").Gives("shell(node)"),
	)
}

func TestRealCopilotNeedsOnlyTheAllowRulesThatTheManualNames(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	// A program in temp is not trusted by its name, and the checkout may lie there.
	cache, _ := os.UserCacheDir()
	if cache == "" || strings.Contains(cache, "/tmp/") || os.MkdirAll(cache, 0o700) != nil {
		t.Skip("there is no cache folder outside temp")
	}
	bin, err := os.MkdirTemp(cache, "knotrust-test-")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(bin)
	if err := os.Symlink(testenv.Binary(t), filepath.Join(bin, "knotrust")); err != nil {
		t.Fatal(err)
	}
	w := testenv.Pair(t)
	w.Env = append(w.Env, "PATH="+bin+":"+os.Getenv("PATH"))
	w.Must("install", "copilot")
	rules := []string{"--allow-tool=shell(perl)", "--allow-tool=shell(knotrust)", "--allow-tool=shell(exit)"}
	copilot := realhost.Copilot.Replacing("--allow-all", rules...)
	copilot.Play(t, w, copilot.Shell("perl -le 'print 6*7'").Gives("42"), copilot.Shell("node -p 6*7").Gives("Permission denied"))
}
