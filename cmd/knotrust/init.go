package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/tools/scaffold"
)

func initCommand() *cli.Command {
	return &cli.Command{
		Name: "init", Category: categoryStart, ArgsUsage: "[FOLDER]",
		Usage: "write a starter configuration and policy, and trust them",
		Description: `Makes the folder a workspace. The agent may read it, edit its source folders and
run its tests; secrets and CI files are refused, and the rest asks. No file is
overwritten.

   knotrust init`,
		Flags:  []cli.Flag{jsonFlag()},
		Action: runInit,
	}
}

func runInit(c *cli.Context) error {
	if err := wantArgs(c, 0, 1); err != nil {
		return err
	}
	report, err := scaffold.Write(c.Context, c.Args().First(), operator())
	if err != nil {
		return err
	}
	out := c.App.Writer
	for _, f := range report.Files {
		switch {
		case c.Bool("json"):
			if err := printJSON(c, f); err != nil {
				return err
			}
		case f.Written:
			fmt.Fprintln(out, "wrote", f.Name)
		default:
			fmt.Fprintln(out, "kept ", f.Name)
		}
	}
	if c.Bool("json") {
		out = c.App.ErrWriter
	} else {
		fmt.Fprintf(out, "\nThe agent may write: %s\n", redact.Visible(report.Writable))
	}
	if !report.Trusted {
		fmt.Fprintln(out, "Some of these files were here before. Review them with: knotrust trust")
	} else if !c.Bool("json") {
		fmt.Fprint(out, `
Try a call:       knotrust check shell command='cat .env'
Guard an agent:   knotrust install claude    (or codex, gemini, cursor, copilot)
`)
	}
	return nil
}
