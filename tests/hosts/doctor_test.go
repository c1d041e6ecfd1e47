package hosts_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/internal/testenv"
)

type finding struct{ Status, Subject, Message, Mend string }

// wantFindings checks all that doctor says of a host's hook and settings. Each finding
// is given as "STATUS SUBJECT", with ": TEXT" if its message must hold TEXT.
func wantFindings(t *testing.T, w *testenv.Workspace, host string, want ...string) {
	t.Helper()
	wantSome(t, w, host, want, func(f finding) bool { return f.Subject == "hook" || f.Subject == "settings" })
}

// wantServers is [wantFindings] for whether each server of Claude Code's is wrapped, with its name as the subject.
func wantServers(t *testing.T, w *testenv.Workspace, want ...string) {
	t.Helper()
	wantSome(t, w, "claude", want, func(f finding) bool {
		return strings.HasPrefix(f.Subject, "server ") && !strings.Contains(f.Message, "no map")
	})
}

func wantSome(t *testing.T, w *testenv.Workspace, host string, want []string, chosen func(finding) bool) {
	t.Helper()
	out := w.Run("doctor", host, "--json")
	var got []string
	problem := false
	for _, f := range testenv.Lines[finding](t, out.Stdout) {
		problem = problem || f.Status == "problem"
		if !chosen(f) {
			continue
		}
		line := f.Status + " " + strings.TrimPrefix(f.Subject, "server ")
		if len(got) < len(want) {
			_, text, ok := strings.Cut(want[len(got)], ": ")
			if ok && strings.Contains(f.Message, text) {
				line += ": " + text
			}
		}
		got = append(got, line)
		if f.Status == "problem" && f.Mend == "" {
			t.Errorf("no mend for %+v", f)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" || problem != (out.Code == 1) {
		t.Errorf("doctor %s exited %d (-want +got):\n%s%s", host, out.Code, diff, out.Stdout)
	}
}

func TestDoctor(t *testing.T) {
	w := testenv.New(t)
	w.Write(".mcp.json", `{"mcpServers": {"a": {"command": "a"}, "b": {"type": "sse", "url": "https://b.invalid/events"}}}`)
	wantFindings(t, w, "claude", "problem hook: not installed")
	wantServers(t, w, "problem a: not guarded", "problem b: Streamable HTTP")
	w.Must("install", "claude")
	wantFindings(t, w, "claude", "ok hook")
	wantServers(t, w, "ok a", "note b: the hook judges")
	wantFindings(t, w, "claude-desktop", "note hook: no hook")

	w.Write("../home/.claude/settings.json", `{"disableAllHooks": true}`)
	wantFindings(t, w, "claude", "problem hook: disableAllHooks")
	wantServers(t, w, "ok a", "problem b")

	w.Must("install", "cursor", "--observe")
	wantFindings(t, w, "cursor", "problem hook: only observes", "problem hook: only observes")

	gone := object{"command": "/gone/knotrust hook gemini --config /gone/knotrust.toml", "timeout": 600}
	w.Write(".gemini/settings.json", marshal(object{"hooks": object{"BeforeTool": []object{{"hooks": []object{gone}}}}}))
	wantFindings(t, w, "gemini", "problem hook: cannot be run", "problem hook: not there", "problem hook: 600ms", "note hook: will ask")

	if out := w.Run("doctor"); out.Code != 1 || strings.Contains(out.Stdout, "copilot") {
		t.Errorf("got %+v", out)
	}
}

func TestDoctorFindsAnObservingHookBehindAnother(t *testing.T) {
	w := testenv.New(t)
	w.Must("install", "claude", "--user", "--observe")
	w.Must("install", "claude")
	wantFindings(t, w, "claude", "problem hook: only observes")
}

func TestDoctorKnowsWhereGeminiLoadsTheHook(t *testing.T) {
	w := testenv.New(t)
	w.Write("../home/.gemini/trustedFolders.json", marshal(object{w.Dir: "TRUST_FOLDER"}))
	w.Must("install", "gemini")
	wantFindings(t, in(w, "src"), "gemini", "ok hook")

	line := regexp.MustCompile(`"command": (".*")`).FindStringSubmatch(w.Read(".gemini/settings.json"))[1]
	w.Write(userHookFiles["gemini"], `{"hooksConfig": {"disabled": [`+line+`]}}`)
	wantFindings(t, w, "gemini", "problem hook: hooksConfig.disabled")

	w.Write(userHookFiles["gemini"], "{}")
	wantFindings(t, w, "gemini", "ok hook", "note hook: subfolder")
	wantFindings(t, in(w, "src"), "gemini", "problem hook: not installed")
}

func TestDoctorNamesServersWithNoMap(t *testing.T) {
	w := testenv.New(t)
	w.Write(".mcp.json", `{"mcpServers": {"billing": {"command": "serve"}, "docs": {"command": "npx", "args": ["@upstash/context7-mcp"]}}}`)
	for _, out := range []string{w.Must("install", "claude"), w.Must("doctor", "claude")} {
		if !strings.Contains(out, "server billing: has no map") || strings.Contains(out, "server docs: has no map") {
			t.Errorf("got\n%s", out)
		}
	}
}

func TestDoctorListsTrackedSecrets(t *testing.T) {
	w := testenv.New(t)
	w.Write("deploy/prod.env", "KEY=CANARY")
	commitAll(w)
	if out := w.Must("doctor"); !strings.Contains(out, "deploy/prod.env") || strings.Contains(out, "CANARY") {
		t.Errorf("got\n%s", out)
	}
}

func TestDoctorKnowsThatASkillCanRunCommands(t *testing.T) {
	w := testenv.New(t)
	w.Write(".claude/settings.local.json", `{"disableSkillShellExecution": false}`)
	w.Must("install", "claude", "--no-sandbox")
	wantFindings(t, w, "claude", "ok hook", "problem hook: inline commands")
}

func TestDoctorReadsCodexsConsents(t *testing.T) {
	w := testenv.New(t)
	w.Must("install", "codex")
	wantFindings(t, w, "codex", "problem hook: until you trust it")
	trusted := "hooks.state." + marshal(w.Path(".codex/hooks.json")+":pre_tool_use:0:0") + ".trusted_hash = 'sha256:0'\n"
	w.Write("../home/.codex/config.toml", trusted)
	wantFindings(t, w, "codex", "problem hook: until you trust it")
	w.Write("../home/.codex/config.toml", trusted+"projects."+marshal(w.Dir)+".trust_level = 'trusted'\n")
	wantFindings(t, w, "codex", "note hook: has changed", "ok hook")
	w.Write(".codex/hooks.json", "// mine\n"+w.Read(".codex/hooks.json"))
	wantFindings(t, w, "codex", "problem hook: not plain JSON", "note hook")
}

func TestDoctorReadsTheHostsTrustInTheFolder(t *testing.T) {
	w := testenv.New(t)
	parent := filepath.Dir(w.Dir)
	w.Must("install", "gemini")
	for _, tc := range []struct {
		rules object
		want  []string
	}{
		{object{w.Dir + "-other": "TRUST_FOLDER"}, []string{"note hook: will ask", "ok hook"}},
		{object{parent: "TRUST_FOLDER"}, []string{"ok hook"}},
		{object{w.Home: "TRUST_PARENT"}, []string{"ok hook"}},
		{object{parent: "TRUST_FOLDER", w.Dir: "DO_NOT_TRUST"}, []string{"problem hook: does not trust"}},
	} {
		w.Write("../home/.gemini/trustedFolders.json", marshal(tc.rules))
		wantFindings(t, w, "gemini", tc.want...)
	}
	w.Write("../home/.gemini/settings.json", `{"security": {"folderTrust": {"enabled": false}}}`)
	w.Must("install", "gemini")
	wantFindings(t, w, "gemini", "ok hook")

	w.Must("install", "copilot")
	wantFindings(t, w, "copilot", "ok hook")
	w.Write(userHookFiles["copilot"], "{}")
	wantFindings(t, w, "copilot", "problem hook: does not trust")
	w.Write("../home/.copilot/config.json", "// managed\n"+marshal(object{"trustedFolders": []string{parent}}))
	wantFindings(t, w, "copilot", "ok hook", "note hook: worktree")
}

func TestDoctorNamesWhatIsBroken(t *testing.T) {
	w := testenv.New(t)
	doctor := func(code int, says ...string) {
		t.Helper()
		before := snapshot(w)
		out := w.Run("doctor")
		missing := slices.ContainsFunc(says, func(s string) bool { return !strings.Contains(out.Stdout, s) })
		if out.Code != code || missing || strings.Contains(out.Stdout, "\x1b") {
			t.Errorf("want exit %d and %q, got %+v", code, says, out)
		}
		wantSame(t, "files", before, snapshot(w))
	}
	doctor(0, "valid and trusted", "knotrust install HOST")
	w.Must("install", "claude")
	doctor(0, "claude hook: judges")
	w.Write(".mcp.json", `{"mcpServers": {"new\u001b[2J": {"command": "a"}}}`)
	doctor(0, "not wrapped", "knotrust install claude")
	w.Write(".mcp.json", "{\n,")
	doctor(1, ".mcp.json: line 2")
	w.Write(".mcp.json", "{}")
	w.Write("policies/more.cedar", "// pulled")
	doctor(0, "not reviewed", "knotrust trust")
	w.Write("policies/more.cedar", "permit(")
	doctor(1, "every call is denied", "more.cedar:1")
	os.Remove(w.Path("knotrust.toml"))
	doctor(1, "which is not there")
}
