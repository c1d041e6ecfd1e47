package hook

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/sandbox"
)

// RunTicket runs in the sandbox the command that a hook has rewritten, and returns
// its status. An error says that the command did not run.
func (k Hook) RunTicket(ctx context.Context, name string) (int, error) {
	if err := sandbox.Fork(); err != nil {
		return 0, err
	}
	dir, err := openTickets()
	if err != nil {
		return 0, err
	}
	t, err := dir.read(name)
	if err == nil && t.Command != "" { // the shell prefix's tickets have none
		t, err = dir.take(name)
	}
	if errors.Is(err, fs.ErrNotExist) || err == nil && t.Command == "" {
		return 0, errors.New("this line has been used; call the tool again with only the command")
	}
	if err != nil {
		return 0, err
	}
	return k.runInside(ctx, t, command("bash", "--norc", "--noprofile", "-c", t.Command))
}

// RunClaudeLine is Claude Code's shell prefix. It runs a line where the hook's decision
// says, and returns its status. An error says that the line did not run.
func (k Hook) RunClaudeLine(ctx context.Context, text string) (int, error) {
	line, err := parseClaudeLine(text)
	if err != nil {
		return 0, err
	}
	dir, err := openTickets()
	if err != nil {
		return 0, err
	}
	here, err := os.Getwd()
	if err != nil {
		return 0, err
	}
	names := dir.matching(commandKey(here, line.command))
	if len(names) == 0 || strings.HasSuffix(names[0], insideSuffix) {
		if err := sandbox.Fork(); err != nil {
			return 0, err
		}
		// From here on the line runs inside or not at all, whichever ticket is left.
		return k.runLineInside(ctx, line, here, dir, names)
	}
	t, err := dir.takeFirst(names)
	if t == nil {
		return 0, cmp.Or(err, errors.New("another command has used this one's decision; call the tool again"))
	}
	if t.Warrant.Approved {
		line, err = line.withoutSecondAsk()
	}
	if err != nil {
		return 0, err
	}
	return line.runOutside(t)
}

// runOutside runs the line unconfined, and keeps it from the agent's files if the ticket says so.
func (l claudeLine) runOutside(t *ticket) (int, error) {
	if t.Workspace == "" {
		return l.run(sandbox.RunOutside)
	}
	l, err := l.withoutAgentsScripts(t.Workspace)
	if err != nil {
		return 0, err
	}
	path, err := DistrustContainedWork(t.Workspace, t.Warrant)
	if err != nil {
		return 0, err
	}
	if path != "" {
		assignment, err := hosts.Quote("export", "PATH="+path)
		if err != nil {
			return 0, err
		}
		l.setUp = assignment + " && " // the snapshot sets the PATH anew
	}
	return l.run(sandbox.RunOutside)
}

func (k Hook) runLineInside(ctx context.Context, line claudeLine, here string, dir tickets, names []string) (int, error) {
	t, err := dir.takeFirst(names)
	if t == nil && err == nil {
		t, err = k.judgeUnannounced(ctx, here, line.command)
	}
	if err != nil {
		return 0, err
	}
	line, credentials, err := line.withoutCredentials()
	if err != nil {
		return 0, err
	}
	return line.run(func(c sandbox.Command) (int, error) {
		c.Env = append(os.Environ(), credentials...)
		return k.runInside(ctx, t, c)
	})
}

// run gives the line to a shell. We make the file for its folder ourselves, since
// that lies in temp, where an earlier command could have left a link under its name.
func (l claudeLine) run(start func(sandbox.Command) (int, error)) (int, error) {
	os.Remove(l.dirFile)
	dirFile, err := os.OpenFile(l.dirFile, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, err
	}
	defer dirFile.Close()
	c := command(loginShell(), "-c", l.withDescriptor())
	c.ExtraFiles = []*os.File{dirFile}
	c.Readable = claudesOwn(l)
	return start(c)
}

func command(argv ...string) sandbox.Command {
	return sandbox.Command{Argv: argv, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
}

// loginShell returns the shell that Claude Code wrote the line for.
func loginShell() string {
	shell := os.Getenv("SHELL")
	if filepath.Base(shell) == "zsh" || filepath.Base(shell) == "bash" {
		return shell
	}
	return "bash"
}

// claudesOwn returns what a line needs of Claude Code's files: the person's
// aliases and functions, and the program that it uses for grep and find.
func claudesOwn(line claudeLine) []string {
	var files []string
	if isSnapshot(line.snapshot) {
		files = append(files, line.snapshot)
	}
	program := os.Getenv("CLAUDE_CODE_EXECPATH")
	if filepath.IsAbs(program) {
		files = append(files, program)
	}
	return files
}

func isSnapshot(file string) bool {
	return hosts.SameFile(filepath.Dir(file), filepath.Join(table.Current().UserDir(table.Claude), "shell-snapshots"))
}

func (k Hook) runInside(ctx context.Context, t *ticket, c sandbox.Command) (int, error) {
	g, err := gate.Open(ctx, gate.Options{Path: t.Config, Trust: t.Trust, Door: k.Gate.Door, Identity: t.Warrant.Identity})
	if err != nil {
		return 0, err
	}
	defer g.Close()
	return sandbox.Run(ctx, g, t.Warrant, c)
}

// judgeUnannounced decides on a command that no hook saw: one that the person
// typed after "!", a skill's, or one that another hook has changed.
func (k Hook) judgeUnannounced(ctx context.Context, dir, command string) (*ticket, error) {
	ctx, stop := context.WithTimeout(ctx, k.Deadline)
	defer stop()
	arguments, err := json.Marshal(map[string]string{"command": command})
	if err != nil {
		return nil, err
	}
	g, err := k.open(ctx, dir)
	if err != nil {
		return nil, err
	}
	defer g.Close()
	in := input{sender: table.Claude, Tool: "Bash", Arguments: arguments, Dir: dir, Session: os.Getenv(claudeSessionVariable)}
	request := in.request()
	request.Sandbox = sandbox.Available() == nil
	request.Hold = true
	dry := g.Check(ctx, request)
	if dry.Outcome != audit.Deny && !dry.Contained {
		return nil, refusal(g.Refuse(ctx, request, model.BadInput, needsHook))
	}
	d := g.Decide(ctx, request)
	if d.Next() != gate.Run || !d.Contained {
		return nil, refusal(d)
	}
	return &ticket{Config: k.Gate.Path, Trust: k.Gate.Trust, Warrant: d.Warrant()}, nil
}

const needsHook = "no hook judged this command, so it can run only in the sandbox, and it needs more than that gives; " +
	"run it in a terminal of your own, or have the agent run it"

func refusal(d *gate.Decision) error { return errors.New(strings.TrimPrefix(d.Text(), "knotrust ")) }
