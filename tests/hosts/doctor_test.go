package hosts_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/internal/testenv"
)

// wantFindings checks doctor's exit status and all its findings on a host. Each
// is given as "STATUS SUBJECT", with ": TEXT" if its message must hold TEXT.
func wantFindings(t *testing.T, w *testenv.Workspace, host string, want ...string) {
	t.Helper()
	out := w.Run("doctor", host, "--json")
	var got []string
	for i, f := range testenv.Lines[struct{ Status, Subject, Message, Mend string }](t, out.Stdout)[1:] {
		line := f.Status + " " + f.Subject
		if i < len(want) {
			if _, text, ok := strings.Cut(want[i], ": "); ok && strings.Contains(f.Message, text) {
				line += ": " + text
			}
		}
		if got = append(got, line); f.Status == "problem" && f.Mend == "" {
			t.Errorf("no mend for %+v", f)
		}
	}
	problem := slices.ContainsFunc(want, func(s string) bool { return strings.HasPrefix(s, "problem") })
	if diff := cmp.Diff(want, got); diff != "" || problem != (out.Code == 1) {
		t.Errorf("doctor %s exited %d (-want +got):\n%s%s", host, out.Code, diff, out.Stdout)
	}
}

func TestDoctor(t *testing.T) {
	w := testenv.New(t)
	w.Write(".mcp.json", `{"mcpServers": {"a": {"command": "a"}, "b": {"type": "http", "url": "https://example.org/mcp"}}}`)
	wantFindings(t, w, "claude", "problem hook: not installed", "problem server a: not guarded", "problem server b: OAuth")
	w.Must("install", "claude")
	wantFindings(t, w, "claude", "ok hook", "ok server a", "note server b: the hook judges")
	wantFindings(t, w, "vscode", "note hook: no hook", "ok server a", "problem server b: not guarded")

	w.Write("../home/.claude/settings.json", `{"disableAllHooks": true}`)
	wantFindings(t, w, "claude", "problem hook: disableAllHooks", "ok server a", "problem server b")

	w.Must("install", "cursor", "--observe")
	wantFindings(t, w, "cursor", "problem hook: only observes")

	w.Write(".gemini/settings.json", `{"hooks": {"BeforeTool": [{"hooks": [{"command": "/gone/knotrust hook gemini --config /gone/knotrust.toml", "timeout": 600}]}]}}`)
	wantFindings(t, w, "gemini", "problem hook: cannot be run", "problem hook: not there", "problem hook: 600ms", "note hook: will ask")

	w.Must("install", "codex")
	wantFindings(t, w, "codex", "problem hook: does not trust this folder", "problem hook: until you trust it")
	w.Write("../home/.codex/config.toml", "projects."+marshal(w.Dir)+".trust_level = 'trusted'\n"+
		"hooks.state."+marshal(w.Path(".codex/hooks.json")+":pre_tool_use:0:0")+".trusted_hash = 'sha256:0'\n")
	wantFindings(t, w, "codex", "note hook: has changed", "ok hook")
	w.Write(".codex/hooks.json", "// mine\n"+w.Read(".codex/hooks.json"))
	wantFindings(t, w, "codex", "problem hook: not plain JSON", "note hook")

	w.Write("policies/more.cedar", "// not yet trusted")
	if out := w.Run("doctor"); out.Code != 1 || !strings.Contains(out.Stdout, "knotrust trust") || strings.Contains(out.Stdout, "copilot") {
		t.Errorf("got %+v", out)
	}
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
	wantFindings(t, w, "gemini", "ok hook")

	w.Must("install", "copilot")
	wantFindings(t, w, "copilot", "problem hook: does not trust")
	w.Write("../home/.copilot/config.json", "// managed\n"+marshal(object{"trustedFolders": []string{parent}}))
	wantFindings(t, w, "copilot", "ok hook")
	w.Write("../home/.copilot/config.json", "{}")
	w.Must("install", "copilot", "--user")
	wantFindings(t, w, "copilot", "ok hook")
}

func TestDoctorNamesWhatIsBroken(t *testing.T) {
	w := testenv.New(t)
	doctor := func(code int, says ...string) {
		t.Helper()
		before := snapshot(w)
		out := w.Run("doctor")
		if out.Code != code || strings.Contains(out.Stdout, "\x1b") || slices.ContainsFunc(says, func(s string) bool { return !strings.Contains(out.Stdout, s) }) {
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
	w.Write("policies/more.cedar", "permit(")
	doctor(1, "every call is denied", "more.cedar:1")
	os.Remove(w.Path("knotrust.toml"))
	doctor(1, "knotrust init", "which is not there")
}
