package main

import (
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/hosts"
)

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
	setup, err := setupHere(c)
	if err != nil {
		return err
	}
	setup.User = c.Bool("user")
	changes, err := setup.Uninstall(host)
	if err != nil {
		return err
	}
	return applyChanges(c, host, changes)
}

// setupHere works even if the configuration is broken or gone, which is when
// uninstall and doctor are needed most.
func setupHere(c *cli.Context) (*hosts.Setup, error) {
	path, err := findConfig(c)
	if errors.Is(err, config.ErrNotFound) {
		path, err = config.FileName, nil
	}
	if err != nil {
		return nil, err
	}
	return hosts.NewSetup(path)
}
