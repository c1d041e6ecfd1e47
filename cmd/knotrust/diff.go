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
		Usage: "show what a change to the policies opens up",
		Description: `Says of each action whether the policies are now equal, narrower, wider or both,
over every possible request, with an example of each widening. Needs the solver
cvc5. Exits 1 if anything is wider, and otherwise 2 if something is unknown.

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
	changes, err := prover.Diff(c.Context, old.Policies)
	if err != nil {
		return err
	}
	var verdicts []prove.Verdict
	for _, change := range changes {
		if verdicts = append(verdicts, change.Verdict); format == "json" {
			err = errors.Join(err, printJSON(c, change))
		}
	}
	switch format {
	case "text":
		_, err = fmt.Fprint(c.App.Writer, prove.ChangesText(changes, old.Notes))
	case "markdown":
		_, err = fmt.Fprint(c.App.Writer, prove.ChangesMarkdown(changes, old.Notes))
	default:
		for _, note := range old.Notes {
			fmt.Fprintln(c.App.ErrWriter, "knotrust: note:", redact.Visible(note))
		}
	}
	if err != nil {
		return err
	}
	return proofStatus(verdicts)
}
