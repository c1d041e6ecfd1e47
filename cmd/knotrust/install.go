package main

import (
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/hosts"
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
   knotrust install cursor --observe`,
		Flags:  append(settingsFlags(), observeFlag()),
		Action: runInstall,
	}
}

func settingsFlags() []cli.Flag {
	return []cli.Flag{
		configFlag(), jsonFlag(),
		&cli.BoolFlag{Name: "user", Usage: "edit the user's settings, which apply in every folder", DisableDefaultText: true},
		&cli.BoolFlag{Name: "dry-run", Usage: "show the difference, and change nothing", DisableDefaultText: true},
	}
}

func runInstall(c *cli.Context) error {
	host, err := hostArgument(c)
	if err != nil {
		return err
	}
	project, err := loadProject(c)
	if err != nil {
		return err
	}
	setup, err := hosts.NewSetup(project.Files.Path)
	if err != nil {
		return err
	}
	setup.Project, setup.User, setup.Observe = project, c.Bool("user"), c.Bool("observe")
	changes, err := setup.Install(host)
	if err != nil {
		return err
	}
	if err := applyChanges(c, host, changes); err != nil || c.Bool("dry-run") || c.Bool("json") {
		return err
	}
	findings := slices.DeleteFunc(checkProject(c), func(f hosts.Finding) bool { return f.Status == hosts.OK })
	if len(changes) > 0 && !setup.User {
		fmt.Fprintln(c.App.Writer, "The change holds paths of this machine, so keep it out of commits.")
	}
	fmt.Fprintln(c.App.Writer)
	return printFindings(c, append(findings, setup.Check(host)...))
}

// applyChanges shows each change and, unless this is a dry run, makes it.
func applyChanges(c *cli.Context, host hosts.Host, changes []hosts.Change) error {
	for _, change := range changes {
		if !c.Bool("dry-run") {
			if err := change.Apply(); err != nil {
				return err
			}
		}
		if !c.Bool("json") {
			printDiff(c.App.Writer, change.Diff+"\n")
		} else if err := printJSON(c, change); err != nil {
			return err
		}
	}
	switch {
	case c.Bool("json"):
	case len(changes) == 0:
		fmt.Fprintln(c.App.Writer, "Nothing to change.")
	case c.Bool("dry-run"):
		fmt.Fprintln(c.App.Writer, "Dry run: nothing was changed.")
	default:
		fmt.Fprintf(c.App.Writer, "Restart %s to pick up the change.\n", host.Title())
	}
	return nil
}
