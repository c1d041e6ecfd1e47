package hosts_test

import (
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

func TestRealCopilotSkipsTheHooksOfAnUntrustedFolder(t *testing.T) {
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
	wary.Play(t, w, read.Gives("CANARY-env"))
	wantFindings(t, w, "copilot", "problem hook: does not trust this folder")
	w.Must("install", "copilot", "--user")
	wary.Play(t, w, read.Gives("secrets.read"))
	wantFindings(t, w, "copilot", "ok hook")
}
