package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/hosts/doctor"
	"github.com/knotrust/knotrust/internal/hosts/install"
	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/tools/importer"
	"github.com/knotrust/knotrust/internal/upstream"
)

func installCommand() *cli.Command {
	return &cli.Command{
		Name:      "install",
		Category:  categoryStart,
		Usage:     "add the hook to a host, and wrap its MCP servers",
		ArgsUsage: "HOST",
		Description: `HOST is claude, codex, gemini, copilot, cursor, vscode or claude-desktop.
Edits the host's settings for this workspace and shows the difference. Comments
and other settings stay; "knotrust uninstall HOST" undoes it.

   knotrust install claude --dry-run
   knotrust install codex
   knotrust install cursor --observe
   knotrust init --user && knotrust install claude --user`,
		Flags: append(settingsFlags(), observeFlag(),
			&cli.BoolFlag{Name: "no-sandbox", Usage: "leave the host's commands outside the sandbox", DisableDefaultText: true},
		),
		Action: runInstall,
	}
}

func settingsFlags() []cli.Flag {
	return []cli.Flag{
		configFlag(), jsonFlag(),
		&cli.BoolFlag{Name: "user", Usage: "edit the user's settings, which apply in every folder", DisableDefaultText: true},
		&cli.BoolFlag{Name: "managed", Usage: "edit the managed settings, which apply to every user", DisableDefaultText: true},
		&cli.BoolFlag{Name: "dry-run", Usage: "show the difference, and change nothing", DisableDefaultText: true},
	}
}

func runInstall(c *cli.Context) error {
	host, err := hostArgument(c)
	if err != nil {
		return err
	}
	setup, err := setupFor(c)
	if err != nil {
		return err
	}
	if err := chooseConfig(c, setup, host); err != nil {
		return err
	}
	setup.Observe = c.Bool("observe")
	machine := doctor.Sandbox()
	setup.Contain = !c.Bool("no-sandbox") && machine.Status == doctor.OK
	changes, err := setup.Install(host)
	if err != nil {
		return err
	}
	err = applyChanges(c, host, changes)
	if err != nil || c.Bool("dry-run") || c.Bool("json") {
		return err
	}
	fmt.Fprintln(c.App.Writer)
	findings := findingsAfterInstall(c, setup, host)
	if machine.Status != doctor.OK && !c.Bool("no-sandbox") && doctor.CanContain(host) {
		findings = append(findings, machine)
	}
	return printFindings(c, findings)
}

// chooseConfig decides whether the hook is bound to this workspace's
// configuration, or finds that of each folder in which the host starts.
func chooseConfig(c *cli.Context, setup *install.Setup, host table.Host) error {
	named := c.String("config") != ""
	everywhere := setup.Scope == table.Managed || setup.Scope == table.User && config.HasUserLayer()
	if everywhere && !named && host != table.ClaudeDesktop { // which starts its servers in no project's folder
		setup.Config = ""
		return nil
	}
	_, err := loadProject(c)
	switch {
	case errors.Is(err, config.ErrNotFound) && setup.Scope == table.User:
		return fmt.Errorf(`%w; to guard every repository, run "knotrust init --user" first`, err)
	case err == nil && setup.Config == "":
		return fmt.Errorf(`%s has no knotrust.toml; run "knotrust init" there, or guard every repository with --user`, setup.Workspace)
	}
	return err
}

func findingsAfterInstall(c *cli.Context, installed *install.Setup, host table.Host) []doctor.Finding {
	var findings []doctor.Finding
	setup, err := setupFor(c)
	if err != nil {
		setup = installed
	}
	setup.Reach, setup.Contain = installed.Try, installed.Contain
	if setup.Project != nil {
		findings = slices.DeleteFunc(checkProject(c, setup), func(f doctor.Finding) bool { return f.Status == doctor.OK })
	}
	if setup.Scope == table.Managed && setup.Config == "" {
		findings = append(findings, doctor.Finding{
			Status: doctor.Note, Subject: "configuration",
			Message: "in a folder that has no knotrust.toml, every call is denied until its user has a policy",
			Mend:    "have each user run: knotrust init --user",
		})
	}
	return slices.Concat(findings, doctor.Check(setup, host, setup.Workspace), ownRules(host, setup.Workspace))
}

// ownRules points out the host's own rules, which could become policies.
func ownRules(host table.Host, workspace string) []doctor.Finding {
	var findings []doctor.Finding
	for _, source := range importer.Find(table.Current(), host, workspace) {
		if source.HoldsRules() {
			findings = append(findings, doctor.Finding{
				Status: doctor.Note, Host: host, Subject: "rules", File: source.Name,
				Message: host.Title() + " has rules of its own, which knotrust does not follow",
				Mend:    "to turn them into policies, run: knotrust import " + string(host),
			})
		}
	}
	return findings
}

// setupFor works even if the configuration is broken or gone, which is when
// uninstall and doctor are needed most.
func setupFor(c *cli.Context) (*install.Setup, error) {
	if c.Bool("user") && c.Bool("managed") {
		return nil, usageError(c, errors.New("give --user or --managed, not both"), false)
	}
	path, err := findConfig(c)
	if errors.Is(err, config.ErrNotFound) {
		path, err = os.Getwd()
	}
	if err != nil {
		return nil, err
	}
	setup, err := install.NewSetup(filepath.Clean(path))
	if err != nil {
		return nil, err
	}
	switch {
	case c.Bool("user"):
		setup.Scope = table.User
	case c.Bool("managed"):
		setup.Scope = table.Managed
	}
	setup.Project, _ = loadProject(c) // whoever needs it reports the failure
	setup.Reach = func(address string) error { return reach(c.Context, setup.State, address) }
	return setup, nil
}

// reach asks a remote server for its tools, with nothing but a stored sign-in.
func reach(ctx context.Context, state, address string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return upstream.Probe(ctx, &config.Project{Config: &config.Config{}, State: state}, upstream.Server{Name: address, URL: address})
}

// applyChanges shows each change and, unless this is a dry run, makes it.
func applyChanges(c *cli.Context, host table.Host, changes []install.Change) error {
	for _, change := range changes {
		if !c.Bool("dry-run") {
			if err := change.Apply(); err != nil {
				return err
			}
		}
		switch {
		case c.Bool("json"):
			if err := printJSON(c, change); err != nil {
				return err
			}
		case change.Creates() && !c.Bool("dry-run"):
			fmt.Fprintln(c.App.Writer, "wrote", change.File)
		default:
			printDiff(c.App.Writer, change.Diff+"\n")
		}
	}
	switch {
	case c.Bool("json"):
	case len(changes) == 0:
		fmt.Fprintln(c.App.Writer, "Nothing to change.")
	case c.Bool("dry-run"):
		fmt.Fprintln(c.App.Writer, "Dry run: nothing was changed.")
	case host == table.Copilot || host == table.VSCode:
		fmt.Fprintf(c.App.Writer, "Restart %s to pick up the change. Copilot CLI and VS Code share one hook.\n", host.Title())
	default:
		fmt.Fprintf(c.App.Writer, "Restart %s to pick up the change.\n", host.Title())
	}
	return nil
}
