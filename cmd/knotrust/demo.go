package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/demo"
	"github.com/knotrust/knotrust/internal/starter"
)

func demoCommand() *cli.Command {
	return &cli.Command{
		Name: "demo", Category: categoryStart,
		Usage: "watch the starter policy allow, refuse and explain a coding agent's calls",
		Description: `Runs the real gate with a driver that only takes notes. It needs no
configuration or network, and leaves nothing on disk.

   knotrust demo`,
		Action: func(c *cli.Context) error {
			if err := wantArgs(c, 0, 0); err != nil {
				return err
			}
			if err := demo.Run(c.Context, c.App.Writer, starter.Policy); err != nil {
				fmt.Fprintln(c.App.Writer, "FAIL:", err)
				return statusFindings
			}
			return nil
		},
	}
}
