//go:build unix

package install_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/doctor"
	"github.com/knotrust/knotrust/internal/hosts/install"
	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/testenv/expect"
	"github.com/knotrust/knotrust/internal/upstream/oauth"
)

// newSetup returns the setup of an empty repository, for a user with an empty home.
func newSetup(t *testing.T) *install.Setup {
	for _, name := range []string{"CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME", "GEMINI_CLI_HOME", "SANDBOX", hosts.PrefixVariable} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	t.Setenv(hosts.StateVariable, t.TempDir())
	config := filepath.Join(t.TempDir(), "knotrust.toml")
	write(t, config, "")
	if out, err := exec.Command("git", "init", filepath.Dir(config)).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	s, err := install.NewSetup(config)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

// apply makes the changes that plan returns, and returns their files.
func apply(t *testing.T, plan func(table.Host) ([]install.Change, error), h table.Host) []string {
	t.Helper()
	changes, err := plan(h)
	var files []string
	for _, change := range changes {
		err = errors.Join(err, change.Apply())
		files = append(files, change.File)
	}
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestUninstallRemovesEveryFileThatInstallMade(t *testing.T) {
	for _, h := range table.All() {
		s := newSetup(t)
		s.Contain = true
		made := apply(t, s.Install, h)
		expect.Same(t, string(h)+" has a hook", h.HasHook(), len(made) > 0)
		expect.Same(t, "a second install", nil, apply(t, s.Install, h))
		apply(t, s.Uninstall, h)
		for _, file := range made {
			content, _ := hosts.Read(file)
			if content.Exists && (filepath.Base(file) != "exclude" || strings.Contains(content.Text, "knotrust")) {
				t.Errorf("%s: %s stayed", h, file)
			}
		}
	}
}

func sandboxFinding(s *install.Setup, h table.Host) string {
	for _, f := range doctor.Check(s, h, s.Workspace) {
		if f.Subject == "sandbox" {
			return string(f.Status) + " " + f.Message
		}
	}
	return ""
}

func TestThePrefixGivesWayToWhatThePersonHasSetUp(t *testing.T) {
	for settings, want := range map[string]string{
		`{}`:                             "ok commands run in",
		`{"sandbox": {"enabled": true}}`: "inside the host's own",
		`{"env": {"CLAUDE_CODE_SHELL_PREFIX": "/bin/logger"}}`: "names another program",
	} {
		s := newSetup(t)
		s.Contain = true
		write(t, filepath.Join(s.Workspace, ".claude/settings.json"), settings)
		apply(t, s.Install, table.Claude)
		prefix := hosts.Setting[string](filepath.Join(s.Workspace, ".claude/settings.local.json"), "env", hosts.PrefixVariable)
		got := sandboxFinding(s, table.Claude)
		if !strings.Contains(got, want) || (prefix != "") != (settings == "{}") {
			t.Errorf("%s: the prefix is %q, and doctor says %q", settings, prefix, got)
		}
	}
}

func TestDoctorFindsAPrefixThatHasGone(t *testing.T) {
	s := newSetup(t)
	s.Contain = true
	apply(t, s.Install, table.Claude)
	if err := os.RemoveAll(s.State); err != nil {
		t.Fatal(err)
	}
	if got := sandboxFinding(s, table.Claude); !strings.HasPrefix(got, "problem") {
		t.Errorf("got %q", got)
	}
	apply(t, s.Install, table.Claude)
	if got := sandboxFinding(s, table.Claude); !strings.HasPrefix(got, "ok") {
		t.Errorf("after another install, got %q", got)
	}
}

func TestManagedSettingsAreReadableByEveryUser(t *testing.T) {
	s := newSetup(t)
	file := filepath.Join(t.TempDir(), "settings.json")
	t.Setenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH", file)
	s.Scope, s.Config = table.Managed, ""
	expect.Same(t, "files", []string{file}, apply(t, s.Install, table.Gemini))
	info, err := os.Stat(file)
	if err != nil || info.Mode() != 0o644 {
		t.Errorf("got %v, %v", info, err)
	}
	if _, err := s.Install(table.ClaudeDesktop); err == nil {
		t.Error("a host with no managed settings was accepted")
	}
}

func TestObstacles(t *testing.T) {
	s := newSetup(t)
	s.Reach = func(address string) error {
		return map[string]error{"https://a.invalid/login": oauth.ErrSignIn, "https://a.invalid/down": errors.New("down")}[address]
	}
	for entry, want := range map[string]string{
		`{"url": "https://a.invalid/open"}`:                                  "",
		`{"url": "https://a.invalid/login"}`:                                 "needs a sign-in",
		`{"url": "https://a.invalid/login", "headers": {"X-Api-Key": "k"}}`:  "",
		`{"url": "https://a.invalid/login", "headers": {"X-Tenant": "t"}}`:   "needs a sign-in",
		`{"url": "https://a.invalid/down"}`:                                  "did not answer",
		`{"url": "https://a.invalid/open", "oauth": {"clientId": "c"}}`:      "knotrust has not",
		`{"url": "https://a.invalid/open", "headersHelper": "/bin/headers"}`: "helper",
		`{"url": "https://a.invalid/open?key=k"}`:                            "may hold a credential",
		`{"url": "https://a.invalid/sse"}`:                                   "Streamable HTTP",
	} {
		file := filepath.Join(s.Workspace, ".mcp.json")
		write(t, file, `{"mcpServers": {"s": `+entry+`}}`)
		doc, _, _ := hosts.Load(file)
		servers, err := hosts.Servers(doc, table.File{Servers: []string{"mcpServers"}})
		if err != nil {
			t.Fatal(err)
		}
		got := s.Obstacle(table.Claude, servers[0]).Why
		if !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", entry, got, want)
		}
		if _, found := install.ServerURL(s.Workspace, "s"); !found {
			t.Errorf("%s: its URL was not found", entry)
		}
	}
}
