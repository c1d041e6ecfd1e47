package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"mvdan.cc/sh/v3/syntax"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/hosts/hook"
	"github.com/knotrust/knotrust/internal/sandbox"
)

func runCommand() *cli.Command {
	return &cli.Command{
		Name: "run", Category: categoryGuard, ArgsUsage: "(-c LINE | -- COMMAND…)",
		Usage: "judge a command, record the answer, and run it in the sandbox",
		Description: `In the sandbox, the policy also judges each file that the command opens or
changes and each connection that it makes. A line that needs your credentials,
such as git push, runs outside, and so does every line where there is no sandbox.
Exits as the command does, or with 126 if it is refused.

   knotrust run -- go test ./...
   knotrust run -c 'python3 report.py > out.csv'
   knotrust run --unconfined -- make deploy    always needs a person's approval`,
		Flags: append(identityFlags(), configFlag(), trustFlag(),
			&cli.StringFlag{Name: "c", Usage: "run the shell line `LINE`"},
			&cli.BoolFlag{Name: "unconfined", Usage: "run outside the sandbox, once a person approves", DisableDefaultText: true},
			durationFlag(cli.DurationFlag{Name: "hold", Usage: "wait `TIME` for an approval", DefaultText: "approvals.hold"}),
		),
		Action: runRun,
	}
}

func runRun(c *cli.Context) error {
	argv, line, err := commandToRun(c)
	if err != nil {
		return usageError(c, err, false)
	}
	code, err := judgeAndRun(c, argv, line)
	if err != nil {
		fmt.Fprintf(c.App.ErrWriter, "knotrust: %v\n", err)
		return status(sandbox.StatusRefused)
	}
	if code != 0 {
		return status(code)
	}
	return nil
}

// commandToRun returns the program's words, and the shell line that is judged for them.
func commandToRun(c *cli.Context) (argv []string, line string, err error) {
	argv = c.Args().Slice()
	if c.IsSet("c") == (len(argv) > 0) {
		return nil, "", errors.New("give one shell line in quotes after -c, or a command after --")
	}
	if c.IsSet("c") {
		line = c.String("c")
		argv = []string{shellProgram(), "-c", line}
	} else if line, err = quoteWords(argv); err != nil {
		return nil, "", err
	}
	if c.Bool("unconfined") { // which the shell reader never allows unasked
		line, err = quoteWords([]string{"knotrust", "run", "--unconfined", "-c", line})
	}
	return argv, line, err
}

// shellProgram returns bash, which lines are read as, unless the machine has none.
func shellProgram() string {
	if _, err := exec.LookPath("bash"); err != nil {
		return "sh"
	}
	return "bash"
}

func quoteWords(words []string) (string, error) {
	quoted := make([]string, len(words))
	for i, word := range words {
		var err error
		if quoted[i], err = syntax.Quote(word, syntax.LangBash); err != nil {
			return "", err
		}
	}
	return strings.Join(quoted, " "), nil
}

func judgeAndRun(c *cli.Context, argv []string, line string) (int, error) {
	if err := sandbox.Fork(); err != nil {
		return 0, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return 0, fmt.Errorf("finding the working folder: %w", err)
	}
	command := sandbox.Command{Argv: argv, Dir: dir, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	command.ExtraFiles = sandbox.InheritedFiles()
	command.Standby = sandbox.Prepare(command)
	defer command.Standby.Close()
	options := doorOptions(c, "run")
	options.Broken = true
	g, err := openGate(c, options)
	if err != nil {
		return 0, err
	}
	defer g.Close()
	go g.PrepareInside(c.Context)
	unavailable := command.Standby.Available()
	d, err := decideLine(c, g, entities.Call{Dir: dir, Sandbox: unavailable == nil && !c.Bool("unconfined")}, line)
	if err != nil {
		return 0, err
	}
	if unavailable != nil && !c.Bool("unconfined") {
		fmt.Fprintf(c.App.ErrWriter, "knotrust: there is no sandbox here, so the line is judged only by what it says: %v\n", unavailable)
	}
	if d.Next() != gate.Run {
		fmt.Fprintln(c.App.ErrWriter, d.Text())
		return sandbox.StatusRefused, nil
	}
	start := time.Now()
	if d.Contained {
		code, err := sandbox.Run(c.Context, g, d.Warrant(), command)
		if err != nil {
			g.Finish(d, gate.Result{Driver: "sandbox", Message: err.Error()})
		}
		return code, err
	}
	command.Standby.Close()
	if unavailable == nil && !c.Bool("unconfined") {
		if _, err := hook.DistrustContainedWork(dir, d.Warrant()); err != nil {
			return 0, err
		}
	}
	code, err := sandbox.RunOutside(command)
	result := gate.Result{Driver: "process", Success: code == 0 && err == nil, Duration: time.Since(start)}
	if code != 0 {
		result.Message = fmt.Sprintf("exit status %d", code)
	}
	g.Finish(d, result)
	return code, err
}

// decideLine judges a shell line, and waits for a person if it needs one.
func decideLine(c *cli.Context, g *gate.Gate, call entities.Call, line string) (*gate.Decision, error) {
	var err error
	call.Tool = "shell"
	if call.Arguments, err = json.Marshal(map[string]string{"command": line}); err != nil {
		return nil, err
	}
	d := g.Decide(c.Context, gate.Request{Call: call, Hold: true})
	if d.Notice != "" {
		fmt.Fprintln(c.App.ErrWriter, d.Notice)
	}
	limit := d.HoldFor(nil)
	if c.IsSet("hold") {
		limit = c.Duration("hold")
	}
	if d.Next() != gate.Wait || limit <= 0 {
		return d, nil
	}
	fmt.Fprintf(c.App.ErrWriter, "knotrust: waiting up to %s for a person to run: knotrust approve %s\n", limit, d.Approval)
	return g.Await(c.Context, d, limit, nil), nil
}
