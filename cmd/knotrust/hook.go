package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/hook"
	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/sandbox"
)

func hookCommand() *cli.Command {
	return &cli.Command{
		Name:      "hook",
		Category:  categoryGuard,
		Usage:     "judge one tool call that a host is about to make",
		ArgsUsage: "HOST",
		Description: `HOST is claude, codex, gemini, copilot, cursor or vscode. The host runs this
command with the call on standard input; "knotrust install HOST" sets that up.
A denial, or any failure, is the host's own JSON, a reason on standard error
and exit status 2.

   echo '{"tool_name":"Bash","tool_input":{"command":"cat .env"}}' | knotrust hook claude`,
		Flags: append(identityFlags(), configFlag(), trustFlag(), observeFlag(),
			&cli.DurationFlag{Name: "hold", Usage: "wait `TIME` for the approval of a held call", DefaultText: "approvals.hold"},
			&cli.DurationFlag{Name: "deadline", Value: hosts.DefaultDeadline, Usage: "deny if deciding takes longer than `TIME`"},
			&cli.StringFlag{Name: "within", Usage: "judge only a host that works in `FOLDER` or one of its worktrees", TakesFile: true},
			&cli.BoolFlag{Name: "after", Usage: "record how a call ended, and block nothing", DisableDefaultText: true},
			&cli.BoolFlag{Name: "contain", Usage: "have gemini or copilot run code in the sandbox", DisableDefaultText: true},
			// The hook's own ways to run a command that it has judged.
			&cli.StringFlag{Name: "shell", Hidden: true},
			&cli.StringFlag{Name: "ticket", Hidden: true},
		),
		Action: runHook, OnUsageError: denyMisuse,
	}
}

func runHook(c *cli.Context) error {
	host, err := hostArgument(c)
	if err != nil {
		return err
	}
	if !host.HasHook() {
		return fmt.Errorf(`there is no hook for %s; "knotrust install %s" wraps its MCP servers`, host.Title(), host)
	}
	k := hook.Hook{
		Host: host, Config: c.String("config"), Within: c.String("within"), Gate: doorOptions(c, "hook"),
		Deadline: c.Duration("deadline"), After: c.Bool("after"), Contain: c.Bool("contain"),
	}
	if c.IsSet("hold") {
		k.Hold = new(c.Duration("hold"))
	}
	if c.IsSet("shell") || c.IsSet("ticket") {
		return runJudged(c, k)
	}
	k.Answer(c.Context, c.App.Reader, func(reply hook.Reply) { err = printReply(c, reply) })
	return err
}

// runJudged runs an agent's command, and ends with its status.
func runJudged(c *cli.Context, k hook.Hook) error {
	run, argument := k.RunClaudeLine, c.String("shell")
	if c.IsSet("ticket") {
		run, argument = k.RunTicket, c.String("ticket")
	}
	code, err := run(c.Context, argument)
	if err != nil {
		fmt.Fprintln(c.App.ErrWriter, "knotrust did not run this command:", err)
		return status(sandbox.StatusRefused)
	}
	return status(code)
}

// denyMisuse answers in the host's own form, if the command line names one.
func denyMisuse(c *cli.Context, err error, _ bool) error {
	err = usageError(c, err, false)
	for _, word := range c.Lineage()[1].Args().Slice() {
		host, unknown := hosts.Lookup(word)
		if unknown == nil && host.HasHook() {
			return printReply(c, hook.Deny(host, err))
		}
	}
	return err
}

func printReply(c *cli.Context, reply hook.Reply) error {
	text := reply.Stdout()
	if text != nil {
		if _, err := c.App.Writer.Write(text); err != nil {
			return err
		}
	}
	fmt.Fprint(c.App.ErrWriter, reply.Stderr())
	if reply.Outcome == audit.Deny {
		return statusFailed // the only status on which every host blocks
	}
	return nil
}

func hostArgument(c *cli.Context) (table.Host, error) {
	if err := wantArgs(c, 1, 1); err != nil {
		return "", err
	}
	return hosts.Lookup(c.Args().First())
}
