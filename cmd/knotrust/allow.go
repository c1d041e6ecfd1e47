package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/inbox"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/tools/learn"
)

func allowCommand() *cli.Command {
	return &cli.Command{
		Name: "allow", Category: categoryAuthority, ArgsUsage: "[ID]",
		Usage: "turn an ask into a lasting rule, so that it does not ask again",
		Description: `Shows the narrowest rule for the last ask, or for the one with that id, and puts
it in force. The rule is yours alone, for this repository, unless you give --repo.
It never lifts a forbid, holds a credential, or covers unseen code outside the
sandbox. To take it back, delete its file. Exits 1 if you decline.

   knotrust allow
   knotrust allow a-3f9k --host
   knotrust allow --repo --yes`,
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "yes", Aliases: []string{"y"}, Usage: "do not ask", DisableDefaultText: true},
			&cli.BoolFlag{Name: "repo", Usage: "write it in the repository's policies, for all who clone it", DisableDefaultText: true},
			&cli.BoolFlag{Name: "host", Usage: "for a URL, allow every path on its host", DisableDefaultText: true},
			jsonFlag(), configFlag(),
		},
		Action: runAllow,
	}
}

func runAllow(c *cli.Context) error {
	if err := wantArgs(c, 0, 1); err != nil {
		return err
	}
	if c.Args().Present() && c.Args().First() == "" { // an unset shell variable must not mean the last ask
		return usageError(c, errors.New("the id is empty"), false)
	}
	return withLocal(c, func(local inbox.Local) error {
		proposal, err := local.Propose(c.Context, c.Args().First(), learn.Reach{WholeHost: c.Bool("host")})
		if err != nil {
			return errors.New(redact.Visible(err.Error()))
		}
		added, err := offerRule(c, local, proposal)
		if err == nil && !added {
			return statusFindings
		}
		return err
	})
}

// offerRule shows a rule, and adds it if the person agrees.
func offerRule(c *cli.Context, local inbox.Local, proposal *inbox.Proposal) (added bool, err error) {
	out := c.App.Writer
	if c.Bool("json") {
		out = c.App.ErrWriter
	}
	printProposal(out, proposal)
	add, question := local.AddPersonal, "Add this rule, for you in this repository?"
	if c.Bool("repo") {
		add, question = local.AddToRepository, "Add this rule to the repository's policies?"
	}
	if !c.Bool("yes") {
		agreed, err := confirm(c, question)
		if err != nil || !agreed {
			fmt.Fprintln(out, "Nothing was added.")
			return false, err
		}
	}
	if err := add(c.Context, proposal); err != nil {
		return false, err
	}
	if c.Bool("json") {
		return true, printJSON(c, proposal)
	}
	fmt.Fprintf(out, "The rule is in force. To take it back, delete %s\n", redact.Visible(proposal.File))
	return true, nil
}

func printProposal(w io.Writer, p *inbox.Proposal) {
	fmt.Fprintf(w, "%s asked: %s\n\n", redact.Visible(p.Call.ID), redact.Visible(p.Call.String()))
	for _, sentence := range p.Words {
		fmt.Fprintln(w, redact.Visible(sentence))
	}
	fmt.Fprintln(w)
	for line := range strings.Lines(redact.VisibleLines(p.Cedar)) {
		if !strings.HasPrefix(line, "//") { // the sentences again
			fmt.Fprint(w, "    "+line)
		}
	}
	fmt.Fprintln(w)
	for _, warning := range p.Warnings {
		fmt.Fprintln(w, "lint warns:", redact.Visible(warning))
	}
}
