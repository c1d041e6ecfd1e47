package main

import (
	"cmp"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
)

func findConfig(c *cli.Context) (string, error) { return config.Find(c.String("config"), ".") }

func loadProject(c *cli.Context) (*config.Project, error) {
	path, err := findConfig(c)
	if err != nil {
		return nil, err
	}
	return config.Load(path)
}

// openGate opens the gate of the command's configuration, with opts as given.
func openGate(c *cli.Context, opts gate.Options) (*gate.Gate, error) {
	var err error
	if opts.Path == "" {
		if opts.Path, err = findConfig(c); err != nil {
			return nil, err
		}
	}
	return gate.Open(c.Context, opts)
}

// doorOptions reads identityFlags, trustFlag and observeFlag.
func doorOptions(c *cli.Context, door string) gate.Options {
	return gate.Options{
		Door: door, Trust: c.Bool("trust"), Observe: c.Bool("observe"),
		Identity: gate.Identity{Agent: c.String("agent"), Profile: c.String("profile"), Task: c.String("task")},
	}
}

// operator names the person at this terminal, for the records.
func operator() string { return cmp.Or(os.Getenv("USER"), os.Getenv("USERNAME")) }
