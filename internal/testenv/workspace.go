package testenv

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Workspace is a scratch repository with a home and a state folder of its own.
type Workspace struct {
	T testing.TB
	// Dir is the repository, Home the user's home, and State is KNOTRUST_HOME.
	Dir, Home, State string
	// Env is the environment of every command run here.
	Env []string
}

// Output is how a command ended.
type Output struct {
	Stdout, Stderr string
	Code           int
}

// Bare returns the repository that tests/cases/workspace.sh builds.
func Bare(t testing.TB) *Workspace {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	w := &Workspace{T: t, Dir: filepath.Join(top, "repo"), Home: filepath.Join(top, "home"), State: filepath.Join(top, "state")}
	w.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.Home, "KNOTRUST_HOME=" + w.State, "USER=dev", "LANG=C.UTF-8"}
	for _, dir := range []string{w.Dir, w.Home} {
		if err := os.Mkdir(dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.Command("bash", Root("tests", "cases", "workspace.sh"), w.Dir)
	cmd.Env = w.Env
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("workspace.sh: %v\n%s", err, out)
	}
	return w
}

// Pair returns [Bare] after a plain "knotrust init", which sets the profile pair.
func Pair(t testing.TB) *Workspace {
	t.Helper()
	w := Bare(t)
	w.Must("init")
	return w
}

// New returns [Bare] after "knotrust init --profile edit".
func New(t testing.TB) *Workspace {
	t.Helper()
	w := Bare(t)
	w.Must("init", "--profile", "edit")
	return w
}

// Command returns knotrust with the arguments, ready to start in the workspace.
func (w *Workspace) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(Binary(w.T), args...)
	cmd.Dir = w.Dir
	cmd.Env = w.Env
	return cmd
}

// Run runs knotrust with no input.
func (w *Workspace) Run(args ...string) Output {
	w.T.Helper()
	return w.Pipe("", args...)
}

// Pipe runs knotrust with stdin as its input.
func (w *Workspace) Pipe(stdin string, args ...string) Output {
	w.T.Helper()
	cmd := w.Command(args...)
	var stdout, stderr bytes.Buffer
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		w.T.Errorf("knotrust %q: %v", args, err)
		return Output{Code: -1}
	}
	return Output{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Must runs knotrust, fails the test unless it exits 0, and returns its output.
func (w *Workspace) Must(args ...string) string {
	w.T.Helper()
	out := w.Run(args...)
	if out.Code != 0 {
		w.T.Fatalf("knotrust %q: exit %d\n%s%s", args, out.Code, out.Stdout, out.Stderr)
	}
	return out.Stdout
}

// Path returns the absolute path of a file in the repository.
func (w *Workspace) Path(rel string) string { return filepath.Join(w.Dir, rel) }

// Write writes a file in the repository, with its folders.
func (w *Workspace) Write(rel, text string) {
	w.T.Helper()
	if err := os.MkdirAll(filepath.Dir(w.Path(rel)), 0o755); err != nil {
		w.T.Fatal(err)
	}
	if err := os.WriteFile(w.Path(rel), []byte(text), 0o644); err != nil {
		w.T.Fatal(err)
	}
}

// Read returns the text of a file in the repository.
func (w *Workspace) Read(rel string) string {
	w.T.Helper()
	text, err := os.ReadFile(w.Path(rel))
	if err != nil {
		w.T.Fatal(err)
	}
	return string(text)
}

// Policy writes policies/NAME.cedar and trusts the change.
func (w *Workspace) Policy(name, text string) {
	w.T.Helper()
	w.Write("policies/"+name+".cedar", text)
	w.Must("trust", "--yes")
}

// Configure adds TOML to knotrust.toml and trusts the change. Text that starts
// with a table goes to the end, and top-level keys to the start.
func (w *Workspace) Configure(toml string) {
	w.T.Helper()
	old := w.Read("knotrust.toml")
	if strings.HasPrefix(strings.TrimSpace(toml), "[") {
		w.Write("knotrust.toml", old+"\n"+toml+"\n")
	} else {
		w.Write("knotrust.toml", toml+"\n"+old)
	}
	w.Must("trust", "--yes")
}

// Lines decodes output that has one JSON value a line.
func Lines[T any](t testing.TB, text string) []T {
	t.Helper()
	var items []T
	for line := range strings.Lines(text) {
		var item T
		if err := json.Unmarshal([]byte(line), &item); err != nil {
			t.Fatalf("%v in line: %s", err, line)
		}
		items = append(items, item)
	}
	return items
}
