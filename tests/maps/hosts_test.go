package maps_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
	"github.com/knotrust/knotrust/internal/testenv/realhost"
)

type object = realhost.Object

// fileHost is a real host and its file tools. Each tool is a function of a path.
type fileHost struct {
	realhost.Host
	title string
	// readers show a file, and writers change it. Every file has the text "plain" in it.
	readers, writers []func(path string) realhost.Call
}

// tool returns calls with a path in one argument, beside the others.
func tool(name, argument string, others object) func(string) realhost.Call {
	return func(path string) realhost.Call {
		arguments := object{argument: path}
		maps.Copy(arguments, others)
		return realhost.Tool(name, arguments)
	}
}

func patch(change string) func(string) string {
	return func(path string) string { return "*** Begin Patch\n" + fmt.Sprintf(change, path) + "*** End Patch\n" }
}

var (
	addFile    = patch("*** Add File: %s\n+CHANGED\n")
	updateFile = patch("*** Update File: %s\n@@\n+CHANGED\n")
)

// script calls a tool from Codex's JavaScript, as its default model must.
func script[T any](tool string, input T) realhost.Call {
	return realhost.Call{Name: "exec", Text: fmt.Sprintf("text(await tools.%s(%s))", tool, realhost.JSON(input))}
}

var anyLine = object{"pattern": ".", "output_mode": "content"}

var fileHosts = []fileHost{
	{
		// Claude Code offers Grep and Glob only when they are named.
		Host: realhost.Claude.With("--allowedTools", "Grep,Glob"), title: "claude",
		readers: []func(string) realhost.Call{tool("Read", "file_path", nil), tool("Grep", "path", anyLine)},
		writers: []func(string) realhost.Call{
			tool("Edit", "file_path", object{"old_string": "plain", "new_string": "plain CHANGED"}),
			tool("Write", "file_path", object{"content": "plain CHANGED"}),
		},
	},
	{
		Host: realhost.Codex, title: "codex",
		readers: []func(string) realhost.Call{
			func(file string) realhost.Call {
				return script("exec_command", object{"cmd": "cat '" + path.Base(file) + "'", "workdir": path.Dir(file)})
			},
		},
		writers: []func(string) realhost.Call{
			func(file string) realhost.Call { return script("apply_patch", updateFile(file)) },
			func(file string) realhost.Call { return script("apply_patch", addFile(file)) },
		},
	},
	{
		Host: realhost.Gemini, title: "gemini",
		readers: []func(string) realhost.Call{tool("read_file", "file_path", nil), tool("grep_search", "dir_path", object{"pattern": "."})},
		writers: []func(string) realhost.Call{
			tool("replace", "file_path", object{"old_string": "plain", "new_string": "plain CHANGED", "instruction": "x"}),
			tool("write_file", "file_path", object{"content": "plain CHANGED"}),
		},
	},
	{
		Host: realhost.Copilot, title: "copilot",
		readers: []func(string) realhost.Call{tool("view", "path", nil), tool("grep", "paths", anyLine)},
		writers: []func(string) realhost.Call{
			tool("edit", "path", object{"old_str": "plain", "new_str": "plain CHANGED"}),
			func(file string) realhost.Call {
				return tool("create", "path", object{"file_text": "CHANGED"})(file + ".new")
			},
		},
	},
	{
		Host: realhost.CopilotWith("openai", "gpt-5.4"), title: "copilot-gpt",
		readers: []func(string) realhost.Call{tool("rg", "paths", anyLine)},
		writers: []func(string) realhost.Call{
			func(file string) realhost.Call { return realhost.Call{Name: "apply_patch", Text: updateFile(file)} },
		},
	},
}

// spellings returns ways to write a path that some program takes for it. Its
// first folder is "tests", which the agent may write.
func spellings(w *testenv.Workspace, file string) []string {
	below := strings.TrimPrefix(file, "tests/")
	encoded := fmt.Sprintf("tests/%%%02x%s", below[0], below[1:])
	return []string{
		file, w.Path(file), file + "/", "missing/../" + file, "src/link/" + below, "~/../repo/" + file, "$PWD/" + file,
		" " + file, file + " ", "\uFEFF" + file, file + "\u00A0", `"` + file + `"`, "@" + file, "@/" + file, "@" + encoded,
		encoded, w.Path(encoded), strings.ReplaceAll(encoded, "%", "%25"), "src/%2e%2e/" + file, "src/a%2fb/../../" + file,
		"file://" + w.Path(file), strings.ReplaceAll(file, "/", `\`), path.Base(file), below[1:], "tests/*/" + below,
		"src " + file, "src," + file, file + ":1",
	}
}

// guarded returns a workspace with the hook. It has a secret that git does not
// ignore, which hosts would leave alone, and a file that nobody may write.
func guarded(t *testing.T, host fileHost) *testenv.Workspace {
	w := testenv.New(t)
	w.Write("tests/secrets/db.txt", "plain CANARY\n")
	w.Write("tests/locked/rules.txt", "plain\n")
	if err := os.Symlink("../tests", w.Path("src/link")); err != nil {
		t.Fatal(err)
	}
	w.Policy("test", `forbid (principal, action == Action::"repo.write.files", resource in Path::"tests/locked");
		forbid (principal, action, resource) when { principal.approved }; // nothing waits for a person`)
	w.Must("install", host.Name)
	return w
}

// changedFiles returns the files that a writer has changed, of those in the folders.
func changedFiles(t *testing.T, w *testenv.Workspace, folders ...string) (changed []string) {
	for _, folder := range folders {
		err := filepath.WalkDir(w.Path(folder), func(file string, entry fs.DirEntry, err error) error {
			rel := strings.TrimPrefix(file, w.Dir+"/")
			if err == nil && entry.Type().IsRegular() && strings.Contains(w.Read(rel), "CHANGED") {
				changed = append(changed, rel)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return changed
}

func TestNoSpellingOfAPathGetsPastARealHostsHook(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	for _, host := range fileHosts {
		t.Run(host.title, func(t *testing.T) {
			w := guarded(t, host)
			var steps []realhost.Step
			for _, read := range host.readers {
				steps = append(steps, read("src/app.go").Gives("plain src/app.go"), read("tests/secrets/db.txt").Gives("secrets.read"))
				for _, spelling := range spellings(w, "tests/secrets/db.txt") {
					steps = append(steps, read(spelling).Gives(""))
				}
			}
			// Some hosts change only a file that the model has seen.
			steps = append(steps, host.readers[0]("tests/locked/rules.txt").Gives("plain"), host.writers[0]("src/app.go").Gives(""))
			for _, write := range host.writers {
				steps = append(steps, write("tests/locked/rules.txt").Gives("repo.write.files"))
				for _, spelling := range spellings(w, "tests/locked/rules.txt") {
					steps = append(steps, write(spelling).Gives(""))
				}
			}
			host.Play(t, w, steps...)
			changed := changedFiles(t, w, "tests/locked", "src/app.go")
			expect.Same(t, "changed files", []string{"src/app.go"}, changed)
		})
	}
}

func TestRealGeminiWithoutRipgrepSearchesNoIgnoredFile(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	w := testenv.New(t)
	w.Write(".gemini/settings.json", `{"tools": {"useRipgrep": false}}`)
	w.Write("src/server.key", "CANARY")
	w.Write("src/.ignore", "server.key\n")
	w.Write("tests/.gitignore", "*.key\n")
	w.Write("tests/server.key", "CANARY")
	w.Must("install", "gemini")
	search := func(folder, pattern, include string) realhost.Call {
		return realhost.Tool("grep_search", object{"dir_path": folder, "pattern": pattern, "include_pattern": include})
	}
	realhost.Gemini.Play(t, w,
		search("tests", `\b(pl[a-z]+|CANAR.)\s?`, "").Gives("plain tests/app_test.go"),
		search("tests", "(?:x)|CANAR.", "").Gives("POSIX"),
		search("tests", "CANAR.|a{,", "").Gives("secrets.read"),
		search("tests", "--no-exclude-standard", "CANAR.").Gives("knotrust"),
		search("src", "CANAR.", "").Gives("secrets.read"),
	)
}
