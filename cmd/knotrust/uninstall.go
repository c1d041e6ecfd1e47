package main

import "github.com/urfave/cli/v2"

func uninstallCommand() *cli.Command {
	return &cli.Command{
		Name:      "uninstall",
		Category:  categoryStart,
		Usage:     "take the hook out of a host, and unwrap its MCP servers",
		ArgsUsage: "HOST",
		Description: `Undoes "knotrust install HOST". Settings that have changed since then stay.

   knotrust uninstall claude
   knotrust uninstall copilot --user`,
		Flags:  settingsFlags(),
		Action: runUninstall,
	}
}

func runUninstall(c *cli.Context) error {
	host, err := hostArgument(c)
	if err != nil {
		return err
	}
	setup, err := setupFor(c)
	if err != nil {
		return err
	}
	changes, err := setup.Uninstall(host)
	if err != nil {
		return err
	}
	return applyChanges(c, host, changes)
}
