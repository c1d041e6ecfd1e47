package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/doctor"
	"github.com/knotrust/knotrust/internal/hosts/install"
	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/tools/scaffold"
)

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name:      "doctor",
		Category:  categoryStart,
		Usage:     "say what is guarded, what is not, and how to mend it",
		ArgsUsage: "[HOST]",
		Description: `Checks the configuration, the sandbox, and the settings of HOST or of every host
that has any, as if it started in this folder. Exits 1 if it finds a problem.

   knotrust doctor
   knotrust doctor codex --json`,
		Flags:  []cli.Flag{configFlag(), jsonFlag()},
		Action: runDoctor,
	}
}

func runDoctor(c *cli.Context) error {
	setup, err := setupFor(c)
	if err != nil {
		return err
	}
	chosen := slices.DeleteFunc(table.All(), func(h table.Host) bool { return !doctor.InUse(h, setup.Workspace) })
	if c.Args().Present() {
		host, err := hostArgument(c)
		if err != nil {
			return err
		}
		chosen = []table.Host{host}
	}
	dir, err := os.Getwd()
	if err != nil || !hosts.InWorkspace(setup.Workspace, dir) {
		dir = setup.Workspace
	}
	machine := doctor.Sandbox()
	setup.Contain = machine.Status == doctor.OK
	findings := append(checkProject(c, setup), machine)
	for _, host := range chosen {
		findings = append(findings, doctor.Check(setup, host, dir)...)
	}
	if len(chosen) == 0 {
		findings = append(findings, doctor.Finding{
			Status: doctor.Note, Subject: "hosts", Message: "none has settings here or for this user", Mend: "run: knotrust install HOST",
		})
	}
	if err := printFindings(c, findings); err != nil {
		return err
	}
	if doctor.HasProblem(findings) {
		return statusFindings
	}
	return nil
}

// checkProject says whether the doors can judge calls at all.
func checkProject(c *cli.Context, setup *install.Setup) []doctor.Finding {
	finding := doctor.Finding{Status: doctor.OK, Subject: "configuration", File: setup.Config, Message: "valid and trusted"}
	notice, err := rulesNotice(c)
	switch {
	case err != nil:
		finding.Status, finding.Message = doctor.Problem, "every call is denied: "+err.Error()
	case notice != "":
		finding.Status, finding.Message = doctor.Note, strings.TrimPrefix(notice, "knotrust: ")
	case setup.Config == "":
		finding.Message = "your own policy applies, since this repository has none"
	}
	return append([]doctor.Finding{finding}, checkSecrets(setup.Project)...)
}

// checkSecrets lists the secrets that git tracks. p may be nil.
func checkSecrets(p *config.Project) []doctor.Finding {
	if p == nil {
		return nil
	}
	names, err := scaffold.TrackedSecrets(p)
	if err != nil {
		return []doctor.Finding{{Status: doctor.Note, Subject: "secrets", Message: "the tracked files could not be listed: " + err.Error()}}
	}
	if len(names) == 0 {
		return nil
	}
	const shown = 10
	if len(names) > shown {
		names = append(names[:shown:shown], fmt.Sprintf("and %d more", len(names)-shown))
	}
	return []doctor.Finding{{
		Status: doctor.Note, Subject: "secrets",
		Message: "git tracks these secret files, so a search or diff that would print one is denied:\n" + strings.Join(names, "\n"),
		Mend:    `if one holds no secret, add "!FILE" to secret under [labels] in knotrust.toml; otherwise stop tracking it`,
	}}
}

// rulesNotice returns what a door would tell the person about the rules, or why there are none.
func rulesNotice(c *cli.Context) (string, error) {
	g, err := openGate(c, gate.Options{Door: "hook"})
	if err != nil {
		return "", err
	}
	defer g.Close()
	rules, err := g.Rules(c.Context)
	if err != nil {
		return "", err
	}
	return g.Notice(rules), nil
}

func printFindings(c *cli.Context, findings []doctor.Finding) error {
	const indent = "\n         "
	for _, f := range findings {
		if c.Bool("json") {
			if err := printJSON(c, f); err != nil {
				return err
			}
			continue
		}
		subject := strings.TrimSpace(string(f.Host) + " " + redact.Visible(f.Subject))
		message := strings.ReplaceAll(redact.VisibleLines(f.Message), "\n", indent)
		fmt.Fprintf(c.App.Writer, "%-8s %s: %s", f.Status, subject, message)
		if f.File != "" && f.Status != doctor.OK {
			fmt.Fprint(c.App.Writer, indent, "in ", redact.Visible(f.File))
		}
		if f.Mend != "" {
			fmt.Fprint(c.App.Writer, indent, redact.Visible(f.Mend))
		}
		fmt.Fprintln(c.App.Writer)
	}
	return nil
}
