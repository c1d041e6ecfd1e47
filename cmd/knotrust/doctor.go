package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/redact"
)

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name:      "doctor",
		Category:  categoryStart,
		Usage:     "say what is guarded, what is not, and how to mend it",
		ArgsUsage: "[HOST]",
		Description: `Checks the configuration, and the settings of HOST or of every host that has
any. Exits 1 if it finds a problem.

   knotrust doctor
   knotrust doctor codex --json`,
		Flags:  []cli.Flag{configFlag(), jsonFlag()},
		Action: runDoctor,
	}
}

func runDoctor(c *cli.Context) error {
	setup, err := setupHere(c)
	if err != nil {
		return err
	}
	chosen := slices.DeleteFunc(hosts.All(), func(h hosts.Host) bool { return !setup.InUse(h) })
	if c.Args().Present() {
		host, err := hostArgument(c)
		if err != nil {
			return err
		}
		chosen = []hosts.Host{host}
	}
	findings := checkProject(c)
	setup.Project, _ = loadProject(c) // a failure is among the findings
	for _, host := range chosen {
		findings = append(findings, setup.Check(host)...)
	}
	if len(chosen) == 0 {
		findings = append(findings, hosts.Finding{
			Status: hosts.Note, Subject: "hosts", Message: "none has settings here or for this user", Mend: "run: knotrust install HOST",
		})
	}
	if err := printFindings(c, findings); err != nil {
		return err
	}
	if slices.ContainsFunc(findings, func(f hosts.Finding) bool { return f.Status == hosts.Problem }) {
		return statusFindings
	}
	return nil
}

// checkProject says whether the doors can judge calls at all.
func checkProject(c *cli.Context) []hosts.Finding {
	finding := hosts.Finding{Status: hosts.OK, Subject: "configuration", Message: "valid and trusted"}
	g, err := openGate(c, gate.Options{Door: "hook"})
	if err == nil {
		defer g.Close()
		finding.File, _ = findConfig(c) // the gate has opened it
		_, err = g.Rules(c.Context)
	}
	if err != nil {
		finding.Status, finding.Message = hosts.Problem, "every call is denied: "+err.Error()
	}
	return []hosts.Finding{finding}
}

func printFindings(c *cli.Context, findings []hosts.Finding) error {
	const indent = "\n         "
	for _, f := range findings {
		if c.Bool("json") {
			if err := printJSON(c, f); err != nil {
				return err
			}
			continue
		}
		subject := strings.TrimSpace(string(f.Host) + " " + redact.Visible(f.Subject))
		fmt.Fprintf(c.App.Writer, "%-8s %s: %s", f.Status, subject, strings.ReplaceAll(redact.VisibleLines(f.Message), "\n", indent))
		if f.File != "" && f.Status != hosts.OK {
			fmt.Fprint(c.App.Writer, indent, "in ", redact.Visible(f.File))
		}
		if f.Mend != "" {
			fmt.Fprint(c.App.Writer, indent, f.Mend)
		}
		fmt.Fprintln(c.App.Writer)
	}
	return nil
}
