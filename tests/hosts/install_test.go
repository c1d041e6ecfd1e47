package hosts_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/knotrust/knotrust/internal/testenv"
)

// snapshot returns the files and folders of the repository and the home folder.
func snapshot(w *testenv.Workspace) map[string]string {
	files := map[string]string{}
	for _, top := range []string{w.Dir, w.Home} {
		err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			text, _ := os.ReadFile(path) // a folder has none
			files[path] = entry.Type().String() + string(text)
			return err
		})
		if err != nil {
			w.T.Fatal(err)
		}
	}
	return files
}

func wantSame[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// Each archive in testdata has install's arguments as its comment. NAME is a
// file before install, and "NAME installed" the file afterwards. "NAME edited"
// is what uninstall leaves when it has no record of the install, if that differs.
func TestInstallAndUninstall(t *testing.T) {
	open := remote(t, "")
	archives, _ := filepath.Glob("testdata/*.txtar")
	for _, name := range archives {
		for style, saved := range map[string]func(string) string{
			"plain":   func(s string) string { return s },
			"windows": func(s string) string { return "\uFEFF" + strings.ReplaceAll(strings.TrimSuffix(s, "\n"), "\n", "\r\n") },
		} {
			t.Run(filepath.Base(name)+"/"+style, func(t *testing.T) {
				archive, err := txtar.ParseFile(name)
				if err != nil {
					t.Fatal(err)
				}
				w := testenv.New(t)
				w.Env = append(w.Env, "XDG_CONFIG_HOME="+filepath.Join(w.Home, ".config"))
				fill := strings.NewReplacer("$KNOTRUST", testenv.Binary(t), "$REPO", w.Dir, "$STATE", w.State, "$OPEN", open).Replace
				stages := map[string]map[string]string{"": {}, "installed": {}, "edited": {}}
				for _, f := range archive.Files {
					file, stage, _ := strings.Cut(f.Name, " ")
					text := fill(string(f.Data))
					if _, existed := stages[""][file]; existed || stage == "" {
						text = saved(text)
					}
					stages[stage][file] = text
					if stage == "" {
						stages["edited"][file] = text
						w.Write(file, text)
					}
				}
				run := func(words ...string) string {
					if words[0] == "install" {
						words = append(words, "--no-sandbox") // so that the result is the same on every machine
					}
					return w.Must(append(words, strings.Fields(string(archive.Comment))...)...)
				}
				wantStage := func(stage string) {
					for file, want := range stages[stage] {
						wantSame(t, file+" "+stage, want, w.Read(file))
					}
				}
				before := snapshot(w)

				shown := run("install", "--dry-run")
				wantSame(t, "after a dry run", before, snapshot(w))
				if !strings.Contains(shown, "\n+") || strings.Contains(shown, "CANARY") {
					t.Errorf("the diff is missing or shows a credential:\n%s", shown)
				}
				run("install")
				wantStage("installed")
				wantSame(t, "a second install", "", run("install", "--json"))
				run("install", "--observe")
				run("install")
				wantStage("installed")

				if shown := run("uninstall"); strings.Contains(shown, "CANARY") {
					t.Errorf("the diff shows a credential:\n%s", shown)
				}
				wantSame(t, "after uninstall", before, snapshot(w))
				wantSame(t, "a second uninstall", "", run("uninstall", "--json"))

				run("install")
				os.RemoveAll(w.State)
				run("uninstall")
				wantStage("edited")
			})
		}
	}
}

func TestOddSettingsFiles(t *testing.T) {
	const file = ".gemini/settings.json"
	texts := []string{"", " \n\n", "// nothing yet", "{}", `{"hooks": null, "mcpServers": null}`, `{"hooks": {"BeforeTool": []}}`}
	for _, text := range texts {
		w := testenv.New(t)
		w.Write(file, text)
		w.Must("install", "gemini")
		wantFindings(t, w, "gemini", "note hook: will ask", "ok hook")
		w.Must("uninstall", "gemini")
		wantSame(t, "after uninstall", text, w.Read(file))
	}
}

func TestUnreadableSettingsChangeNothing(t *testing.T) {
	w := testenv.New(t)
	for text, want := range map[string]string{
		"{\n\"mcpServers\": {\n":                   ".mcp.json: line ",
		"{\"mcpServers\": {},\n\"mcpServers\": 1}": ".mcp.json: line 2",
		`{"mcpServers": {"a": {"args": "x"}}}`:     "mcpServers.a.args",
		"\xff\xfe{\x00}\x00":                       "UTF-8",
	} {
		w.Write(".mcp.json", text)
		before := snapshot(w)
		if out := w.Run("install", "claude"); out.Code != 2 || !strings.Contains(out.Stderr, want) {
			t.Errorf("%q: got %+v, want %q", text, out, want)
		}
		wantSame(t, "files", before, snapshot(w))
	}
}

func TestLinksAndModesStay(t *testing.T) {
	w := testenv.New(t)
	const target = "../home/dotfiles/cursor.json"
	w.Write(target, `{"version": 1}`)
	w.Write(".cursor/keep", "")
	w.Write(".codex/keep", "")
	for _, err := range []error{
		os.Chmod(w.Path(target), 0o640),
		os.Symlink("../"+target, w.Path(".cursor/hooks.json")),
		os.Symlink("../../home/dotfiles/codex.json", w.Path(".codex/hooks.json")), // it dangles
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	before := snapshot(w)
	for _, host := range []string{"cursor", "codex"} {
		w.Must("install", host)
		_, err := os.Readlink(w.Path("." + host + "/hooks.json"))
		if err != nil || !strings.Contains(w.Read("../home/dotfiles/"+host+".json"), "hook "+host) {
			t.Errorf("%s: the link was not followed: %v", host, err)
		}
		w.Must("uninstall", host)
	}
	wantSame(t, "after uninstall", before, snapshot(w))
	if info, err := os.Stat(w.Path(target)); err != nil || info.Mode() != 0o640 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestUninstallKeepsLaterEditsAndNeedsNoConfiguration(t *testing.T) {
	w := testenv.New(t)
	const file = ".claude/settings.local.json"
	w.Must("install", "claude")
	w.Write(file, strings.Replace(w.Read(file), "{", "{\n  \"model\": \"m\",", 1))
	os.Remove(w.Path("knotrust.toml"))
	w.Must("uninstall", "claude")
	wantSame(t, file, "{\n  \"model\": \"m\"\n}\n", w.Read(file))
}

func TestInstalledCommandSurvivesOddPaths(t *testing.T) {
	w := testenv.Bare(t)
	odd := filepath.Join(w.Home, `my "répo" $HOME's`)
	if err := os.Rename(w.Dir, odd); err != nil {
		t.Fatal(err)
	}
	w.Dir = odd
	w.Must("init")
	w.Must("install", "copilot")
	type file struct {
		Hooks struct{ PreToolUse []struct{ Bash string } }
	}
	line := testenv.Lines[file](t, strings.ReplaceAll(w.Read(".github/hooks/knotrust.json"), "\n", ""))[0].Hooks.PreToolUse[0].Bash
	cmd := exec.Command("sh", "-c", line)
	cmd.Dir, cmd.Env, cmd.Stdin = "/", w.Env, strings.NewReader(`{"toolName": "bash", "toolArgs": {"command": "ls src"}}`)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%s: %v\n%s", line, err, out)
	}
	wantDecisions(t, w, "hook copilot/bash allow")
	w.Write("../.copilot/config.json", marshal(object{"trustedFolders": []string{w.Dir}}))
	wantFindings(t, w, "copilot", "ok hook")
}
