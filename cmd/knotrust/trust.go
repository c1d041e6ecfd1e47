package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/tools/lint"
)

func trustCommand() *cli.Command {
	return &cli.Command{
		Name: "trust", Category: categoryStart,
		Usage: "review changes to the configuration, policies and lock, and put them in force",
		Description: `Until changed files are trusted, a call must pass both them and the last trusted
ones. Running wrappers and hooks pick the change up with their next call.

   knotrust trust          show what changed, and ask
   knotrust trust --yes    the same without asking`,
		Flags: []cli.Flag{
			configFlag(), jsonFlag(),
			&cli.BoolFlag{Name: "yes", Aliases: []string{"y"}, Usage: "do not ask", DisableDefaultText: true},
		},
		Action: runTrust,
	}
}

type trustReport struct {
	Workspace string   `json:"workspace"`
	Digest    string   `json:"digest"`
	Changed   []string `json:"changed"`
	Trusted   bool     `json:"trusted"`
}

func runTrust(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	p, err := projectToTrust(c)
	if err != nil {
		return err
	}
	changes, before, err := gate.Changes(c.Context, p)
	if err != nil {
		return err
	}
	report, out := trustReport{p.Dir, p.Files.Digest(), []string{}, before}, c.App.Writer
	if c.Bool("json") {
		out = c.App.ErrWriter
	}
	for _, change := range changes {
		report.Changed = append(report.Changed, change.Name)
		printDiff(out, udiff.Unified("trusted/"+change.Name, change.Name, change.Old, change.New))
	}
	if p.Files.Gone == nil {
		warnOfMistakes(c, p)
	}
	report.Trusted = before || c.Bool("yes")
	if !report.Trusted {
		if report.Trusted, err = confirm(c, "Trust these files?"); err != nil {
			return err
		}
	}
	if report.Trusted { // files that were trusted earlier become the last trusted again
		if err := gate.Trust(c.Context, p, operator()); err != nil {
			return err
		}
	}
	switch {
	case c.Bool("json"):
		err = printJSON(c, report)
	case before:
		fmt.Fprintln(out, "Nothing changed; the configuration is trusted.")
	case report.Trusted:
		fmt.Fprintln(out, "Trusted.")
	default:
		fmt.Fprintln(out, "Not trusted; these files allow nothing until they are.")
	}
	if err == nil && !report.Trusted {
		return statusFindings
	}
	return err
}

// projectToTrust also returns a project whose files are gone, so that their removal can be trusted.
func projectToTrust(c *cli.Context) (*config.Project, error) {
	path, err := findConfig(c)
	if err != nil {
		return nil, err
	}
	files, err := config.Read(path)
	if err != nil {
		return nil, err
	}
	if files.Gone != nil {
		return files.Locate()
	}
	return config.Build(files)
}

// warnOfMistakes shows lint's errors, since a mistyped forbid would pass unseen.
func warnOfMistakes(c *cli.Context, p *config.Project) {
	findings, _ := lint.Run(p.Files) // a courtesy: its failure must not keep a person from trusting
	for _, f := range findings {
		if f.Severity == lint.Error {
			warning := fmt.Sprintf("%s:%d: %s [%s]", f.File, f.Line, f.Message, f.Rule)
			fmt.Fprintln(c.App.ErrWriter, "knotrust: warning:", redact.Visible(warning))
		}
	}
}

// printDiff prints a diff in which no line can hide or rewrite another.
func printDiff(w io.Writer, diff string) {
	for line := range strings.Lines(diff) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		fmt.Fprintln(w, redact.Visible(strings.ReplaceAll(line, "\t", "    ")))
	}
}

func confirm(c *cli.Context, question string) (bool, error) {
	fmt.Fprintf(c.App.ErrWriter, "%s [y/N] ", question)
	input := bufio.NewReader(c.App.Reader)
	c.App.Reader = input // the next question gets what this one read ahead
	answer, _ := input.ReadString('\n')
	if answer == "" {
		fmt.Fprintln(c.App.ErrWriter)
		return false, errors.New("there is nobody to ask; pass --yes")
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes", nil
}
