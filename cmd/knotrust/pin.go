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
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/mcp/pin"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/text/textfile"
	"github.com/knotrust/knotrust/internal/upstream"
	"github.com/knotrust/knotrust/internal/upstream/confine"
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
		Action: pinTools,
	}
}

func pinTools(c *cli.Context) error {
	given, err := givenServer(c)
	if err != nil {
		return err
	}
	name := given.Name
	p, err := loadProject(c)
	if err != nil {
		return err
	}
	if !p.Files.HasRepository() {
		return errors.New(`a lock belongs to a workspace with its own knotrust.toml; run "knotrust init" first`)
	}
	tools, err := toolsToPin(c, p, given)
	if err != nil {
		return err
	}
	old, wasPinned := p.Lock.Servers[name]
	changes, err := pin.Compare(name, old.Tools, tools)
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
	if err := pin.Write(p, name, tools); err != nil {
		return err
	}
	fmt.Fprintf(say, "Pinned %d tools of %s in %s. To accept that, run: knotrust trust\n", len(tools), name, config.LockName)
	return nil
}

func toolsToPin(c *cli.Context, files *config.Project, given upstream.Server) ([]config.Tool, error) {
	file := c.String("from")
	if file == "" {
		return surveyTools(c, files, given)
	}
	if c.Args().Present() || c.IsSet("url") {
		return nil, usageError(c, errors.New("give --from, or a command or --url, not both"), false)
	}
	text, err := textfile.Read(file, jsonrpc.MaxMessage)
	if err != nil {
		return nil, err
	}
	tools, err := pin.ParseSaved(text)
	if err != nil {
		return nil, fmt.Errorf("%s is not a list of tools: %w", file, err)
	}
	return tools, nil
}

func surveyTools(c *cli.Context, files *config.Project, given upstream.Server) (_ []config.Tool, err error) {
	ctx, stop := untilStopped(c)
	defer stop()
	p := withoutTrust(files, nil)
	var g *gate.Gate
	if _, configured := files.Servers[given.Name]; configured { // otherwise nothing is taken from the files
		g, err = openGate(c, doorOptions(c, "wrap"))
		if err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, g.Close()) }()
		p, err = projectOf(ctx, c, g)
		if err != nil {
			return nil, err
		}
	}
	server, err := p.describe(c, given)
	if err != nil {
		return nil, err
	}
	dial, err := p.dial(server, &confine.Box{Gate: g}, c.App.ErrWriter)
	if err != nil {
		return nil, err
	}
	limit := c.Duration("timeout")
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer in %s; --timeout gives it longer", limit))
	defer cancel()
	tools, err := pin.Survey(ctx, dial, c.App.Version)
	if err != nil {
		return nil, fmt.Errorf("listing the server's tools: %s", redact.VisibleLines(err.Error()))
	}
	return tools, nil
}

func printToolChanges(c *cli.Context, changes []pin.Change) error {
	for _, change := range changes {
		if c.Bool("json") {
			if err := printJSON(c, change); err != nil {
				return err
			}
			continue
		}
		fmt.Fprintf(c.App.Writer, "%-8s %s\n", change.Kind, redact.Visible(change.Server+"/"+change.Tool))
		if change.Kind == pin.Changed {
			printDiff(c.App.Writer, change.Diff)
		}
	}
	return nil
}
