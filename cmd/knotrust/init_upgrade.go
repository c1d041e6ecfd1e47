package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/tools/scaffold"
)

type upgradeReport struct {
	Changed   []string            `json:"changed"`
	Conflicts []scaffold.Conflict `json:"conflicts"`
	Written   bool                `json:"written"`
	Trusted   bool                `json:"trusted"`
}

func runUpgrade(c *cli.Context, path string) error {
	p, err := config.Load(path)
	if err != nil {
		return err
	}
	upgrade, err := scaffold.PlanUpgrade(p)
	if err != nil {
		return err
	}
	out := c.App.Writer
	if c.Bool("json") {
		out = c.App.ErrWriter
	}
	printUpgrade(out, upgrade)
	report := upgradeReport{Changed: []string{}, Conflicts: append([]scaffold.Conflict{}, upgrade.Conflicts...)}
	for _, change := range upgrade.Changes {
		report.Changed = append(report.Changed, change.Name)
	}
	if len(upgrade.Changes) > 0 {
		if err := applyUpgrade(c, upgrade, &report); err != nil {
			return err
		}
	}
	fmt.Fprintln(out, report.summary())
	if c.Bool("json") {
		if err := printJSON(c, report); err != nil {
			return err
		}
	}
	if len(report.Conflicts) > 0 || len(report.Changed) > 0 && !report.Written {
		return statusFindings
	}
	return nil
}

func applyUpgrade(c *cli.Context, upgrade *scaffold.Upgrade, report *upgradeReport) (err error) {
	report.Written = c.Bool("yes")
	if !report.Written {
		report.Written, err = confirm(c, "Make these changes?")
	}
	if report.Written {
		report.Trusted, err = upgrade.Apply(c.Context, operator())
	}
	return err
}

func printUpgrade(out io.Writer, upgrade *scaffold.Upgrade) {
	for _, change := range upgrade.Changes {
		printDiff(out, udiff.Unified("yours/"+change.Name, change.Name, change.Old, change.New))
	}
	for _, conflict := range upgrade.Conflicts {
		fmt.Fprintf(out, "\n%s:%d: conflict: your edit stays, without this change:\n", redact.Visible(conflict.File), conflict.Line)
		for line := range strings.Lines(conflict.Was) {
			printDiff(out, "-"+line)
		}
		for line := range strings.Lines(conflict.Wanted) {
			printDiff(out, "+"+line)
		}
	}
	if upgrade.ToPair {
		fmt.Fprintln(out, "\nThe profile becomes pair: the agent may write the whole workspace, and asks to install, publish or change CI.")
		fmt.Fprintln(out, `For an agent that nobody watches, set profile = "edit".`)
	}
}

func (r upgradeReport) summary() string {
	switch {
	case len(r.Changed) == 0 && len(r.Conflicts) == 0:
		return "The starter files are up to date."
	case !r.Written:
		return "Nothing was changed."
	case r.Trusted:
		return "Upgraded, and trusted. Check your own rules with: knotrust test"
	}
	return "Upgraded. These files had changes that nobody has reviewed; do that with: knotrust trust"
}
