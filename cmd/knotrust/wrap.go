package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/mcp"
)

func wrapCommand() *cli.Command {
	return &cli.Command{
		Name:      "wrap",
		Category:  categoryGuard,
		Usage:     "stand between an MCP client and a server, and judge each call",
		ArgsUsage: "(-- COMMAND [ARGUMENT…] | --url URL)",
		Description: `Give this to an MCP client in place of the server's own command. Without a
command or --url, it uses the server under [servers.NAME] in knotrust.toml.

   knotrust wrap --name filesystem -- npx -y @modelcontextprotocol/server-filesystem .
   knotrust wrap --name files --map filesystem --profile review -- mcp-server-filesystem .
   knotrust wrap --name billing --observe -- ./billing-server
   knotrust wrap --name crm --url https://crm.example.org/mcp --header 'Authorization: Bearer ${CRM_TOKEN}'`,
		Flags: slices.Concat(upstreamFlags(), []cli.Flag{
			&cli.StringFlag{Name: "map", Usage: "read the server's tools with the tool map `NAME`", DefaultText: "the server's name"},
			&cli.DurationFlag{Name: "hold", Usage: "hold a call for `TIME` while it waits for approval", DefaultText: "45s, or as configured"},
		}, identityFlags(), []cli.Flag{observeFlag(), trustFlag(), configFlag()}),
		Action: wrap,
	}
}

func wrap(c *cli.Context) error {
	name, err := serverName(c)
	if err != nil {
		return err
	}
	options := mcp.Options{Server: name, Map: c.String("map")}
	if hold := c.Duration("hold"); hold < 0 {
		return usageError(c, errors.New("--hold must not be negative"), false)
	} else if c.IsSet("hold") {
		options.Hold = &hold
	}
	// With too few processors idle, Go hands one over at each wait for the client.
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 4))
	g, err := openGate(c, doorOptions(c, "wrap"))
	if err != nil {
		return err
	}
	options.Gate = g
	stderr := mcp.NewStderr(c.App.ErrWriter)
	defer stderr.Flush()
	if err := errors.Join(relay(c, options, stderr), g.Close()); err != nil {
		fmt.Fprintf(stderr, "knotrust: %v\n", err)
		return statusFailed
	}
	return nil
}

func relay(c *cli.Context, o mcp.Options, stderr *mcp.Stderr) error {
	ctx, stop := untilStopped(c)
	defer stop()
	rules, untrusted := o.Gate.Rules(ctx)
	var p *config.Project
	var err error
	if untrusted == nil {
		p = rules.Project
	} else if p, err = loadProject(c); err != nil {
		return err
	}
	if _, ok := p.Resolver.Map(o.Map); o.Map != "" && !ok {
		return fmt.Errorf("--map: there is no map named %q, built in or under [maps] in knotrust.toml", o.Map)
	}
	server, err := chooseUpstream(c, p, func() error { return untrusted }, stderr)
	if err != nil {
		return err
	}
	o.Command, o.Dir, o.NoFiles = server.command, server.dir, server.noFiles
	o.Log = func(line string) { fmt.Fprintln(stderr, "knotrust:", line) }
	if untrusted != nil {
		o.Log("every call is refused for now: " + untrusted.Error())
	}
	if _, ok := p.Resolver.Map(cmp.Or(o.Map, p.MapName(o.Server))); !ok {
		o.Log(fmt.Sprintf("no map is named %q, so rules on files, commands and URLs do not see this server's calls; --map takes %s",
			o.Server, strings.Join(p.Resolver.Maps(), ", ")))
	}
	if c.Bool("observe") {
		o.Log("OBSERVE ONLY: calls that the policies refuse are recorded, and then RUN")
	}
	return mcp.ServeStdio(ctx, o, server.dial, c.App.Reader, c.App.Writer)
}

// untilStopped returns a context that ends on a signal, so that a server is ended
// and not orphaned. It also turns a write to a closed pipe into an error.
func untilStopped(c *cli.Context) (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}
