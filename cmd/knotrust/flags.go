package main

import (
	"encoding/json"
	"fmt"

	"github.com/urfave/cli/v2"
)

// The groups of commands in the help text.
const (
	categoryStart     = "Get started"
	categoryGuard     = "Guard agents"
	categoryAuthority = "Give and take authority"
	categoryPolicy    = "Write policies"
	categoryReview    = "See what happened"
)

func configFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "config", EnvVars: []string{"KNOTRUST_CONFIG"}, TakesFile: true,
		Usage: "read `FILE` instead of the nearest knotrust.toml",
	}
}

func jsonFlag() cli.Flag {
	return &cli.BoolFlag{Name: "json", Usage: "print JSON, a line for each item", DisableDefaultText: true}
}

func trustFlag() cli.Flag {
	return &cli.BoolFlag{Name: "trust", Usage: "accept the configuration as it is at start, as in a container", DisableDefaultText: true}
}

func observeFlag() cli.Flag {
	return &cli.BoolFlag{Name: "observe", Usage: "record what would be refused, but let it run", DisableDefaultText: true}
}

func identityFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "agent", Usage: "act as the agent `NAME`"},
		&cli.StringFlag{Name: "profile", Usage: "use the roles of the profile `NAME`"},
		&cli.StringFlag{Name: "task", Usage: "act within the task `ID` instead of the current one"},
	}
}

// wantArgs refuses a command line with too few or too many arguments.
func wantArgs(c *cli.Context, least, most int) error {
	switch n := c.NArg(); {
	case n < least:
		return usageError(c, fmt.Errorf("missing argument: want %s", c.Command.ArgsUsage), false)
	case n > most:
		return usageError(c, fmt.Errorf("unexpected argument %q", c.Args().Get(most)), false)
	}
	return nil
}

// printJSON writes one item of a report as a line of JSON.
func printJSON[T any](c *cli.Context, item T) error {
	enc := json.NewEncoder(c.App.Writer)
	enc.SetEscapeHTML(false)
	return enc.Encode(item)
}
