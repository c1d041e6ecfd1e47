package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/mcp"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/text/textfile"
)

func pinCommand() *cli.Command {
	return &cli.Command{
		Name:      "pin",
		Category:  categoryPolicy,
		Usage:     "record a server's tools in knotrust.lock, and refuse any that change",
		ArgsUsage: "[-- COMMAND [ARGUMENT…]]",
		Description: `Lists the server's tools and shows how they differ from the lock. Once a server
is pinned, a tool that is new or changed is hidden and refused until it is pinned again.

   knotrust pin --name filesystem -- npx -y @modelcontextprotocol/server-filesystem .
   knotrust pin --name crm --url https://crm.example.org/mcp --header 'Authorization: Bearer ${CRM_TOKEN}'
   knotrust pin --name github --from tools.json
   knotrust pin --name filesystem --check -- mcp-server-filesystem .`,
		Flags: slices.Concat(upstreamFlags(), []cli.Flag{
			&cli.StringFlag{Name: "from", TakesFile: true, Usage: "read the tools from `FILE`, a saved result of tools/list"},
			&cli.BoolFlag{Name: "check", Usage: "change nothing, and exit 1 if the lock differs", DisableDefaultText: true},
			&cli.DurationFlag{Name: "timeout", Value: 2 * time.Minute, Usage: "give the server `TIME` to list its tools"},
			trustFlag(), jsonFlag(), configFlag(),
		}),
		Action: pin,
	}
}

func pin(c *cli.Context) error {
	name, err := serverName(c)
	if err != nil {
		return err
	}
	p, err := loadProject(c)
	if err != nil {
		return err
	}
	tools, err := toolsToPin(c, p)
	if err != nil {
		return err
	}
	old, wasPinned := p.Lock.Servers[name]
	changes, err := mcp.Compare(name, old.Tools, tools)
	if err != nil {
		return err
	}
	if err := printToolChanges(c, changes); err != nil {
		return err
	}
	say := c.App.Writer
	if c.Bool("json") {
		say = c.App.ErrWriter
	}
	switch {
	case wasPinned && len(changes) == 0:
		fmt.Fprintf(say, "The %d tools of %s are as pinned.\n", len(tools), name)
		return nil
	case c.Bool("check"):
		fmt.Fprintf(say, "The tools of %s differ from %s. If that is right, run this again without --check.\n", name, config.LockName)
		return statusFindings
	}
	if err := mcp.Pin(p, name, tools); err != nil {
		return err
	}
	fmt.Fprintf(say, "Pinned %d tools of %s in %s. Calls are refused until you run: knotrust trust\n", len(tools), name, config.LockName)
	return nil
}

func toolsToPin(c *cli.Context, p *config.Project) ([]config.Tool, error) {
	if file := c.String("from"); file != "" {
		if c.Args().Present() || c.IsSet("url") {
			return nil, usageError(c, errors.New("give --from, or a command or --url, not both"), false)
		}
		text, err := textfile.Read(file, mcp.MaxMessage)
		if err != nil {
			return nil, err
		}
		tools, err := mcp.ParseTools(text)
		if err != nil {
			return nil, fmt.Errorf("%s is not a list of tools: %w", file, err)
		}
		return tools, nil
	}
	server, err := chooseUpstream(c, p, func() error {
		g, err := openGate(c, doorOptions(c, "wrap"))
		if err != nil {
			return err
		}
		rules, err := g.Rules(c.Context)
		if err == nil && rules.Files.Digest() != p.Files.Digest() {
			err = fmt.Errorf("the configuration changed since it was trusted; %w", gate.ErrUntrusted)
		}
		return errors.Join(err, g.Close())
	}, c.App.ErrWriter)
	if err != nil {
		return nil, err
	}
	ctx, stop := untilStopped(c)
	defer stop()
	limit := c.Duration("timeout")
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer in %s; --timeout gives it longer", limit))
	defer cancel()
	tools, varying, err := mcp.Survey(ctx, server.dial, c.App.Version)
	if err != nil {
		return nil, fmt.Errorf("listing the server's tools: %s", redact.VisibleLines(err.Error()))
	}
	for _, tool := range varying {
		fmt.Fprintf(c.App.ErrWriter, "knotrust: warning: %q is described differently to a client with fewer capabilities, and will be hidden from one\n", tool)
	}
	return tools, nil
}

func printToolChanges(c *cli.Context, changes []mcp.ToolChange) error {
	for _, change := range changes {
		if c.Bool("json") {
			if err := printJSON(c, change); err != nil {
				return err
			}
			continue
		}
		fmt.Fprintf(c.App.Writer, "%-8s %s\n", change.Change, redact.Visible(change.Server+"/"+change.Tool))
		if change.Change == mcp.ToolChanged {
			printDiff(c.App.Writer, change.Diff)
		}
	}
	return nil
}
