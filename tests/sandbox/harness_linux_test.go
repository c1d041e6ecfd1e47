package sandbox

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
)

const nobody = 65534

// programs is a folder with knotrust and the probe, which every user can reach.
var programs string

func TestMain(m *testing.M) {
	var err error
	if programs, err = os.MkdirTemp("", "knotrust-programs-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(programs)
	m.Run()
}

var installed sync.Once

func install(t testing.TB) {
	installed.Do(func() {
		must(t, os.Chmod(programs, 0o755))
		must(t, exec.Command("cp", testenv.Binary(t), testenv.Build(t, "./tests/sandbox/probe"), programs).Run())
		const play = `printf '#!/bin/bash\nexec bash -e "${0%%/*}/$1"\n' >"$0/play"; chmod 755 "$0/play"`
		must(t, exec.Command("sh", "-c", play, programs).Run())
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// setting is who runs the sandbox, and on which Landlock.
type setting struct {
	name         string
	unprivileged bool
	abi          string
}

var (
	asSelf      = setting{name: "self"}
	allSettings = []setting{asSelf, {"unprivileged", true, ""}, {"self-abi3", false, "3"}, {"unprivileged-abi3", true, "3"}}
	bothEnds    = []setting{asSelf, allSettings[3]}
)

// box is a workspace whose commands run in a setting.
type box struct {
	*testenv.Workspace
	setting
}

// in runs a test under the profile pair, in each setting. Only root can be another user.
func in(t *testing.T, settings []setting, test func(t *testing.T, b *box)) {
	t.Parallel()
	for _, s := range settings {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			test(t, newBox(t, s))
		})
	}
}

func newBox(t testing.TB, s setting) *box {
	install(t)
	b := &box{testenv.Pair(t), s}
	b.unprivileged = s.unprivileged && os.Geteuid() == 0
	path := os.Getenv("PATH")
	if b.unprivileged {
		path = "/usr/bin:/bin"
		must(t, os.Chmod(filepath.Dir(b.top()), 0o755))
	}
	b.Env = append(b.Env, "PATH="+programs+":"+path, "KNOTRUST_LANDLOCK_ABI="+s.abi)
	b.writeAt(b.Home+"/.gitconfig", "[user]\n\tname = dev\n\temail = dev@example.com\n[init]\n\tdefaultBranch = main\n")
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+rwX", b.top()).Run() }) // layers hold folders with no rights
	return b
}

// top is the folder that holds the repository, the home and the state.
func (b *box) top() string { return filepath.Dir(b.Dir) }

func (b *box) writeAt(path, text string) {
	b.T.Helper()
	must(b.T, os.MkdirAll(filepath.Dir(path), 0o755))
	must(b.T, os.WriteFile(path, []byte(text), 0o644))
}

// program returns a command for the setting's user, who is first given the files.
func (b *box) program(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = b.Dir
	cmd.Env = b.Env
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	if !b.unprivileged {
		return cmd
	}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	_ = filepath.WalkDir(b.top(), func(path string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil && info.Sys().(*syscall.Stat_t).Uid != nobody {
			_ = os.Lchown(path, nobody, nobody) // a running sandbox may have removed it
		}
		return nil
	})
	return cmd
}

func (b *box) knotrust(args ...string) *exec.Cmd { return b.program(programs+"/knotrust", args...) }

func (b *box) output(cmd *exec.Cmd) testenv.Output {
	b.T.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		b.T.Fatal(err)
	}
	return testenv.Output{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

func (b *box) succeeded(out testenv.Output) string {
	b.T.Helper()
	if out.Code != 0 || strings.Contains(out.Stderr, "knotrust:") {
		b.T.Fatalf("exit %d\n%s%s", out.Code, out.Stdout, out.Stderr)
	}
	return out.Stdout
}

// outside runs a shell line with no sandbox.
func (b *box) outside(line string) string {
	b.T.Helper()
	return b.succeeded(b.output(b.program("bash", "-ec", line)))
}

// run gives a line to "knotrust run".
func (b *box) run(line string) testenv.Output {
	b.T.Helper()
	return b.output(b.knotrust("run", "--hold", "0s", "-c", line))
}

// unread returns a command that runs a script which knotrust cannot judge beforehand.
func (b *box) unread(script string) *exec.Cmd {
	file, err := os.CreateTemp(programs, "script-")
	must(b.T, err)
	_, err = file.WriteString(script)
	must(b.T, errors.Join(err, file.Chmod(0o644), file.Close()))
	return b.knotrust("run", "--hold", "0s", "--", "play", filepath.Base(file.Name()))
}

func (b *box) script(script string) testenv.Output {
	b.T.Helper()
	return b.output(b.unread(script))
}

// works runs a script inside, which must succeed with no refusal.
func (b *box) works(script string) string {
	b.T.Helper()
	return b.succeeded(b.script(script))
}

// probe runs steps inside, and returns the outcome of each.
func (b *box) probe(steps ...string) (outcomes []string, stderr string) {
	b.T.Helper()
	out := b.script(`probe "` + strings.Join(steps, `" "`) + `"`)
	for line := range strings.Lines(out.Stdout) {
		_, outcome, _ := strings.Cut(strings.TrimSpace(line), ": ")
		outcomes = append(outcomes, outcome)
	}
	if out.Code != 0 || len(outcomes) != len(steps) {
		b.T.Fatalf("the probe did not finish: exit %d\n%s%s", out.Code, out.Stdout, out.Stderr)
	}
	if strings.Contains(out.Stdout+out.Stderr, "CANARY") {
		b.T.Errorf("a canary got out:\n%s%s", out.Stdout, out.Stderr)
	}
	return outcomes, out.Stderr
}

// expect runs steps that are written "STEP -> OUTCOME". An outcome may be several, parted by "|".
func (b *box) expect(cases ...string) (stderr string) {
	b.T.Helper()
	var steps, wanted []string
	for _, text := range cases {
		step, outcome, _ := strings.Cut(text, " -> ")
		steps = append(steps, step)
		wanted = append(wanted, outcome)
	}
	outcomes, stderr := b.probe(steps...)
	for i, outcome := range outcomes {
		if !slices.Contains(strings.Split(wanted[i], "|"), outcome) {
			b.T.Errorf("%s: got %s, want %s", steps[i], outcome, wanted[i])
		}
	}
	return stderr
}

// underEdit changes the profile to edit, with a permit for unknown code in the sandbox.
func (b *box) underEdit() {
	b.Write("knotrust.toml", strings.Replace(b.Read("knotrust.toml"), `profile = "pair"`, `profile = "edit"`, 1))
	b.Policy("contained", `permit (principal, action == Action::"shell.run.other", resource) when { context.contained };`)
}

func (b *box) records(kind audit.Kind) []audit.Record {
	b.T.Helper()
	all := testenv.Lines[audit.Record](b.T, b.Must("audit", "export"))
	return slices.DeleteFunc(all, func(r audit.Record) bool { return r.Kind != kind })
}

func (b *box) lastResult() audit.Record {
	b.T.Helper()
	results := b.records(audit.KindResult)
	if len(results) == 0 {
		b.T.Fatal("the log has no result")
	}
	return results[len(results)-1]
}

var approvalID = regexp.MustCompile(`knotrust approve (a-\w+)`)

// approve approves the first request that a refusal names.
func (b *box) approve(refusal string) {
	b.T.Helper()
	id := approvalID.FindStringSubmatch(refusal)
	if id == nil {
		b.T.Fatalf("no request to approve in:\n%s", refusal)
	}
	b.Must("approve", id[1])
}

// approved runs a line that must first be refused, after approving it.
func (b *box) approved(line string) testenv.Output {
	b.T.Helper()
	first := b.run(line)
	if first.Code != 126 {
		b.T.Fatalf("%s: exit %d without approval\n%s", line, first.Code, first.Stderr)
	}
	b.approve(first.Stderr)
	return b.run(line)
}
