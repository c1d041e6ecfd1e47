package main

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/tools/prove"
)

func diffCommand() *cli.Command {
	return &cli.Command{
		Name: "diff", Category: categoryPolicy, ArgsUsage: "OLD_POLICY_DIR|REVISION",
		Usage: "show what a change to the policies or settings opens up",
		Description: `Says of each action whether the policies are now equal, narrower, wider or both,
over every possible request, with an example of each widening. It says the same
of each changed label, profile, map, command, issuer, pin and other setting. Needs
the solver cvc5. Exits 1 if anything is wider, and otherwise 2 if something is unknown.

   knotrust diff HEAD
   knotrust diff origin/main --format markdown
   knotrust diff ../old-policies`,
		Flags:  proofFlags(),
		Action: runDiff,
	}
}

func runDiff(c *cli.Context) error {
	if err := wantArgs(c, 1, 1); err != nil {
		return err
	}
	format, project, prover, err := openProver(c)
	if err != nil {
		return err
	}
	defer prover.Close()
	old, err := prove.ReadBaseline(c.Context, c.Args().First(), project)
	if err != nil {
		return err
	}
	difference, err := prover.Compare(c.Context, old)
	if err != nil {
		return err
	}
	switch format {
	case "text":
		_, err = fmt.Fprint(c.App.Writer, difference.Text())
	case "markdown":
		_, err = fmt.Fprint(c.App.Writer, difference.Markdown())
	default:
		err = errors.Join(printEachJSON(c, difference.Actions), printEachJSON(c, difference.Settings))
		for _, note := range difference.Notes {
			fmt.Fprintln(c.App.ErrWriter, "knotrust: note:", redact.Visible(note))
		}
	}
	if err != nil {
		return err
	}
	return proofStatus(difference.Verdicts())
}

func printEachJSON[T any](c *cli.Context, items []T) error {
	for _, item := range items {
		if err := printJSON(c, item); err != nil {
			return err
		}
	}
	return nil
}
