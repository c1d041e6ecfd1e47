// Command knotrust gives AI agents least privilege: it judges each tool call
// against Cedar policies and records the answer in a hash-chained log.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/text/suggest"
)

// version is set by the release build.
var version string

// status is an exit status for which the command has already said everything.
type status int

const (
	statusFindings status = 1 // denied, or something was found
	statusFailed   status = 2 // could not run
	statusAsk      status = 3
)

func (s status) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() {
	os.Exit(run(context.Background(), os.Args, os.Stdin, os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	app := newApp()
	app.Reader, app.Writer, app.ErrWriter = stdin, stdout, stderr
	err := app.RunContext(ctx, hoistFlags(app, args))
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[status](err); ok {
		return int(code)
	}
	fmt.Fprintf(stderr, "knotrust: %v\n", err)
	return int(statusFailed)
}

func newApp() *cli.App {
	app := &cli.App{
		Name:                      "knotrust",
		Usage:                     "least privilege for AI agents",
		Version:                   buildVersion(),
		DisableSliceFlagSeparator: true,
		ExitErrHandler:            func(*cli.Context, error) {},
		OnUsageError:              usageError,
		Action:                    listCommands,
		Commands: []*cli.Command{
			allowCommand(),
			approvalsCommand(),
			approveCommand(),
			auditCommand(),
			checkCommand(),
			completionCommand(),
			demoCommand(),
			diffCommand(),
			doctorCommand(),
			explainCommand(),
			grantCommand(),
			hookCommand(),
			importCommand(),
			initCommand(),
			installCommand(),
			learnCommand(),
			lintCommand(),
			loginCommand(),
			logoutCommand(),
			pinCommand(),
			proveCommand(),
			rejectCommand(),
			replayCommand(),
			reportCommand(),
			runCommand(),
			schemaCommand(),
			serveCommand(),
			taskCommand(),
			testCommand(),
			trustCommand(),
			uiCommand(),
			undoCommand(),
			uninstallCommand(),
			wrapCommand(),
		},
	}
	prepare(app.Commands)
	return app
}

// prepare makes every command report misuse the same way.
func prepare(commands []*cli.Command) {
	for _, c := range commands {
		c.HideHelpCommand = true
		if c.OnUsageError == nil {
			c.OnUsageError = usageError
		}
		if c.Action == nil {
			c.Action = listCommands
		}
		prepare(c.Subcommands)
	}
}

func usageError(c *cli.Context, err error, _ bool) error {
	switch text := err.Error(); {
	case strings.HasPrefix(text, "flag provided but not defined") && slices.Contains([]string{"wrap", "pin"}, c.Command.Name):
		err = fmt.Errorf("%w; if it is the server's, put -- before the server's command", err)
	case strings.HasPrefix(text, "flag provided but not defined") && c.Command.Name == "run":
		err = fmt.Errorf("%w; if it is the command's, put -- before the command", err)
	case strings.HasPrefix(text, "flag provided but not defined") && c.Command.Name == "check":
		err = fmt.Errorf("%w; if it belongs to a shell line, put the whole line in quotes", err)
	case strings.HasSuffix(text, "parse error"):
		err = fmt.Errorf("%w; write a number in digits, and a time like 90s, 15m or 24h", err)
	}
	return fmt.Errorf("%w\nknotrust: hint: see %s --help", err, c.Command.HelpName)
}

// listCommands is the action of a command that only groups others.
func listCommands(c *cli.Context) error {
	if c.Args().Present() {
		var names []string
		for _, sub := range c.Command.Subcommands {
			names = append(names, sub.Name)
		}
		name := c.Args().First()
		return usageError(c, fmt.Errorf("unknown command %q%s", name, suggest.Hint(name, names)), false)
	}
	if c.Command.Name == c.App.Name {
		return cli.ShowAppHelp(c)
	}
	return cli.ShowSubcommandHelp(c)
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" && info.Main.Version != "" {
		return info.Main.Version
	}
	return "devel"
}
