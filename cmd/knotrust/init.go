package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/tools/scaffold"
)

// maxNamed is how many files init names on a terminal.
const maxNamed = 20

func initCommand() *cli.Command {
	return &cli.Command{
		Name: "init", Category: categoryStart, ArgsUsage: "[FOLDER]",
		Usage: "write a starter configuration and policy, and trust them",
		Description: `Makes the folder a workspace. The agent may read and write it and run its tests.
Secrets are refused. It asks to install, to publish, to change CI and to run
unknown code. No file is overwritten.

--user writes the same to ~/.config/knotrust instead. It is then the policy of
every repository that has none, and no file is added to them.

--upgrade brings an earlier release's starter files up to date. It shows the
difference, asks, and keeps your own edits.

   knotrust init
   knotrust init --profile edit    for an agent that nobody watches
   knotrust init --user
   knotrust init --upgrade`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "profile", Value: "pair", Usage: "the `PROFILE` that agents get: pair, edit or review"},
			&cli.BoolFlag{Name: "user", Usage: "write your own layer, for every repository", DisableDefaultText: true},
			&cli.BoolFlag{Name: "upgrade", Usage: "merge this release's starter files into yours", DisableDefaultText: true},
			&cli.BoolFlag{Name: "yes", Aliases: []string{"y"}, Usage: "with --upgrade, do not ask", DisableDefaultText: true},
			jsonFlag(),
		},
		Action: runInit,
	}
}

func runInit(c *cli.Context) error {
	if err := wantArgs(c, 0, 1); err != nil {
		return err
	}
	if c.Bool("user") {
		return runInitUser(c)
	}
	if c.Bool("upgrade") {
		if c.IsSet("profile") {
			return errors.New("--upgrade takes no --profile; set profile in knotrust.toml, and the upgrade keeps it")
		}
		path, err := config.Find(cmp.Or(c.Args().First(), os.Getenv("KNOTRUST_CONFIG")), ".")
		if err != nil {
			return err
		}
		return runUpgrade(c, path)
	}
	report, err := scaffold.Write(c.Context, scaffold.Options{Dir: c.Args().First(), By: operator(), Profile: c.String("profile")})
	if err != nil {
		return err
	}
	if err := printWritten(c, report.Files); err != nil {
		return err
	}
	out := c.App.Writer
	if c.Bool("json") {
		out = c.App.ErrWriter
	} else {
		printReach(out, report)
	}
	printSome(out, "These committed test fixtures are excepted from the label secret, in knotrust.toml:", report.Fixtures)
	printSome(out, "Git tracks these secrets, so a search or diff that reaches one is denied.\n"+
		`If one holds nothing real, add "!FILE" to labels.secret in knotrust.toml:`, report.Secrets)
	if !report.Trusted {
		fmt.Fprintln(out, "Some of these files were here before. Review them with: knotrust trust")
	} else if !c.Bool("json") {
		fmt.Fprint(out, `
Commit these files to share the policy with your team.

Try a call:       knotrust check shell 'cat .env'
Guard an agent:   knotrust install claude    (or codex, gemini, cursor, copilot)
`)
	}
	return nil
}

func runInitUser(c *cli.Context) error {
	if c.Args().Present() || c.Bool("upgrade") {
		return usageError(c, errors.New("--user takes no folder, and no --upgrade"), false)
	}
	report, err := scaffold.WriteUser(c.String("profile"))
	if err != nil {
		return err
	}
	if err := printWritten(c, report.Files); err != nil || c.Bool("json") {
		return err
	}
	fmt.Fprintf(c.App.Writer, `
These rules now hold in every repository that has no knotrust.toml, with the profile %s.

Guard an agent:   knotrust install claude --user    (or codex, gemini, cursor, copilot)
`, redact.Visible(report.Profile))
	if wanted := c.String("profile"); wanted != report.Profile {
		fmt.Fprintf(c.App.Writer, "Your knotrust.toml was kept. For the profile %s, put this at its top: profile = %[1]q\n", wanted)
	}
	return nil
}

func printWritten(c *cli.Context, files []scaffold.File) error {
	for _, f := range files {
		switch {
		case c.Bool("json"):
			if err := printJSON(c, f); err != nil {
				return err
			}
		case f.Written:
			fmt.Fprintln(c.App.Writer, "wrote", redact.Visible(f.Name))
		default:
			fmt.Fprintln(c.App.Writer, "kept ", redact.Visible(f.Name))
		}
	}
	return nil
}

func printReach(out io.Writer, report *scaffold.Report) {
	writable := redact.Visible(strings.Join(report.Writable, " "))
	profile := redact.Visible(report.Profile)
	switch {
	case report.Supervised:
		fmt.Fprintf(out, "\nThe profile is %s: the agent works in this folder, and asks to install, publish or change CI.\n", profile)
		fmt.Fprintf(out, "For work that nobody watches there is the profile edit, which may write: %s\n", writable)
	case report.Profile == "review":
		fmt.Fprintln(out, "\nThe profile is review: the agent writes nothing.")
	default:
		fmt.Fprintf(out, "\nThe agent may write: %s\n", writable)
	}
}

func printSome(out io.Writer, heading string, names []string) {
	if len(names) == 0 {
		return
	}
	fmt.Fprintf(out, "\n%s\n", heading)
	for _, name := range names[:min(len(names), maxNamed)] {
		fmt.Fprintln(out, " ", redact.Visible(name))
	}
	if len(names) > maxNamed {
		fmt.Fprintf(out, "  and %d more\n", len(names)-maxNamed)
	}
}
