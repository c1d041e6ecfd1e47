package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/model/policyast"
	"github.com/knotrust/knotrust/internal/text/textfile"
	"github.com/knotrust/knotrust/internal/tools/prove"
)

func proveCommand() *cli.Command {
	return &cli.Command{
		Name: "prove", Category: categoryPolicy, ArgsUsage: "FILE…",
		Usage: "prove that the policies can never allow something",
		Description: `Each claim is a Cedar forbid. It holds if the policies allow no request that it
matches, whatever the roles, grants, approvals and history. Needs the solver cvc5.
Exits 1 if a claim is refuted, and otherwise 2 if one is unknown.

   knotrust prove claims/starter.cedar
   knotrust prove --format markdown claims/*.cedar`,
		Flags:  proofFlags(),
		Action: runProve,
	}
}

func proofFlags() []cli.Flag {
	return []cli.Flag{
		configFlag(), jsonFlag(),
		&cli.StringFlag{Name: "format", Value: "text", Usage: "print as `FORMAT`: text, json or markdown"},
		durationFlag(cli.DurationFlag{Name: "timeout", Value: 30 * time.Second, Usage: "give the solver `TIME` for each question"}),
	}
}

func runProve(c *cli.Context) error {
	if err := wantArgs(c, 1, c.NArg()); err != nil {
		return err
	}
	format, _, prover, err := openProver(c)
	if err != nil {
		return err
	}
	defer prover.Close()
	files := make([]config.File, c.NArg())
	for i, name := range c.Args().Slice() {
		files[i].Name = name
		if files[i].Text, err = textfile.Read(name, policyast.MaxFile); err != nil {
			return err
		}
	}
	claims, err := prover.Prove(c.Context, files)
	if err != nil {
		return err
	}
	var verdicts []prove.Verdict
	for _, claim := range claims {
		verdicts = append(verdicts, claim.Verdict)
	}
	switch format {
	case "text":
		_, err = fmt.Fprint(c.App.Writer, prove.ClaimsText(claims))
	case "markdown":
		_, err = fmt.Fprint(c.App.Writer, prove.ClaimsMarkdown(claims))
	default:
		err = printEachJSON(c, claims)
	}
	if err != nil {
		return err
	}
	return proofStatus(verdicts)
}

// openProver reads proofFlags.
func openProver(c *cli.Context) (format string, project *config.Project, prover *prove.Prover, err error) {
	format = c.String("format")
	switch {
	case !slices.Contains([]string{"text", "json", "markdown"}, format):
		err = fmt.Errorf("unknown format %q: want text, json or markdown", format)
	case c.Bool("json") && c.IsSet("format") && format != "json":
		err = fmt.Errorf("--json contradicts --format %s", format)
	case c.Duration("timeout") <= 0:
		err = errors.New("--timeout must be above zero")
	case c.Bool("json"):
		format = "json"
	}
	if err != nil {
		return "", nil, nil, usageError(c, err, false)
	}
	project, err = loadProject(c)
	if err != nil {
		return "", nil, nil, err
	}
	prover, err = prove.New(project, c.Duration("timeout"))
	return format, project, prover, err
}

// proofStatus lets a finding outrank a doubt.
func proofStatus(verdicts []prove.Verdict) error {
	switch {
	case slices.ContainsFunc(verdicts, func(v prove.Verdict) bool { return v == prove.Refuted || v == prove.Wider || v == prove.Both }):
		return statusFindings
	case slices.Contains(verdicts, prove.Unknown):
		return statusFailed
	}
	return nil
}
