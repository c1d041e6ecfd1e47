package hook

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/sandbox"
)

// shellTools are the tools whose commands can be put in the sandbox.
var shellTools = map[table.Host][]string{
	table.Claude:  {"Bash", "Monitor"},
	table.Gemini:  {"run_shell_command"},
	table.Copilot: {"bash"},
}

// shellArguments is what those tools have in common.
type shellArguments struct {
	Command string `json:"command"`
	// Unconfined is how Claude Code's agent asks to leave a sandbox.
	Unconfined bool `json:"dangerouslyDisableSandbox"`
}

// shell returns a shell tool's arguments. The command is empty for any other call.
func (in *input) shell() shellArguments {
	var arguments shellArguments
	if !slices.Contains(shellTools[in.sender], in.Tool) || json.Unmarshal(in.Arguments, &arguments) != nil {
		return shellArguments{}
	}
	return arguments
}

// withCommand returns the call's arguments with another command.
func (in *input) withCommand(command string) (jsontext.Value, error) {
	var members map[string]jsontext.Value
	err := json.Unmarshal(in.Arguments, &members)
	if err == nil {
		members["command"], err = json.Marshal(command)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(members, json.Deterministic(true))
}

// isPrefixed reports whether Claude Code will give this call's command to this program. The host
// passes the setting that is in force to its hooks, whichever file or flag it came from.
func (in *input) isPrefixed() bool {
	command, intact := hosts.ReadPrefix(os.Getenv(hosts.PrefixVariable))
	return in.sender == table.Claude && in.shell().Command != "" && intact && hosts.IsThisProgram(command.Program)
}

// canContain reports whether the call will run inside if its decision says so.
func (x *exchange) canContain(ctx context.Context, request gate.Request) bool {
	in := x.in
	rewrites := x.Contain && in.sender != table.Claude && in.named != table.Claude && in.shell().Command != ""
	switch {
	case !rewrites && !in.isPrefixed(), x.Gate.Observe, in.shell().Unconfined:
		return false
	case sandbox.Available() != nil, hosts.OwnSandbox(in.sender, in.startDir()) != "":
		return false
	case !rewrites:
		return true
	}
	// The host's own allow rules and its prompt see the rewritten line. So a line
	// that runs no code stays as it is, and so does one that a person must read.
	// Any line may run code if the agent can write a folder of the PATH.
	request.Sandbox = true
	d := x.gate.Check(ctx, request)
	if d.Outcome != audit.Allow || !d.Contained {
		return false
	}
	_, safePath := hosts.SafePath(in.startDir())
	runsCode := slices.ContainsFunc(d.Requests, func(r audit.Request) bool { return isCode(model.Action(r.Action)) })
	return (runsCode || !safePath) && isWhole(ctx, in.shell().Command)
}

// isWhole reports whether bash takes a command as complete. The host puts the rewritten line
// between brackets, so a command that closed them would go on outside, after the "exit".
// Only bash itself can say, since any other parser may read a bracket differently.
func isWhole(ctx context.Context, command string) bool {
	for _, bash := range []string{"/bin/bash", "/usr/bin/bash", "/run/current-system/sw/bin/bash"} {
		if hosts.Exists(bash) {
			parse := exec.CommandContext(ctx, bash, "--norc", "--noprofile", "-n", "-c", "--", command)
			parse.Env = []string{}
			return parse.Run() == nil
		}
	}
	return false
}

// handOver leaves a ticket for the process that will run a command, and returns
// the arguments that make the host start that process, if it needs any.
func (x *exchange) handOver(d *gate.Decision) (jsontext.Value, error) {
	in := x.in
	if !in.isPrefixed() && !d.Contained {
		return nil, nil
	}
	dir, err := openTickets()
	if err != nil {
		return nil, err
	}
	command := in.shell().Command
	t := ticket{Config: x.Gate.Path, Trust: x.Gate.Trust, Warrant: d.Warrant()}
	if in.sender == table.Claude {
		if x.hasSandbox && !d.Contained && !allowsCode(t.Warrant) {
			t.Workspace = cmp.Or(in.startDir(), d.Rules.Dir)
		}
		_, err := dir.issue(t, commandKey(cmp.Or(in.Dir, "."), command), cmp.Or(in.CallID, d.ID), d.Contained)
		return nil, err
	}
	t.Command = command
	name, err := dir.issue(t, shortDigest(d.ID), d.ID, true)
	if err != nil {
		return nil, err
	}
	line, err := in.rewrittenLine(name, command)
	if err != nil {
		return nil, err
	}
	return in.withCommand(line)
}

// rewrittenLine returns a line that runs a ticket. The command follows where
// the shell never gets to it, so that the host's own deny rules still see it.
func (in *input) rewrittenLine(ticketName, command string) (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	if isFirstOnPath(in.startDir()) {
		program = "knotrust" // Copilot CLI asks about each path outside the workspace
	}
	line, err := hosts.Quote(program, "hook", string(in.sender), "--ticket", ticketName)
	return fmt.Sprintf("%s; exit\n%s", line, command), err
}

// isFirstOnPath reports whether a shell finds this program by its name, in a way
// that an agent which works in dir cannot change by writing a file.
func isFirstOnPath(dir string) bool {
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		program := filepath.Join(folder, "knotrust")
		if hosts.AgentWrites(dir, folder) {
			return false
		}
		if hosts.Exists(program) {
			return hosts.IsThisProgram(program)
		}
	}
	return false
}

var ticketInLine = hosts.Pattern(` --ticket (\S+); exit$`)

// beforeRewrite returns the arguments that an earlier hook of ours has rewritten into this call's, or nil.
func (in *input) beforeRewrite() jsontext.Value {
	first, command, _ := strings.Cut(in.shell().Command, "\n")
	found := ticketInLine().FindStringSubmatch(first)
	dir, err := openTickets()
	if found == nil || err != nil {
		return nil
	}
	t, err := dir.read(found[1])
	if err != nil || t.Command != command || command == "" {
		return nil
	}
	line, _ := in.rewrittenLine(found[1], command)
	if line != in.shell().Command {
		return nil
	}
	arguments, _ := in.withCommand(command) // nil on failure, and then the whole line is judged
	return arguments
}
