package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/mcp"
	"github.com/knotrust/knotrust/internal/mcp/stdio"
	"github.com/knotrust/knotrust/internal/upstream/confine"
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
   knotrust wrap --name filesystem --sandbox -- mcp-server-filesystem .
   knotrust wrap --name billing --observe -- ./billing-server
   knotrust wrap --name crm --url https://crm.example.org/mcp --header 'Authorization: Bearer ${CRM_TOKEN}'`,
		Flags: slices.Concat(upstreamFlags(), []cli.Flag{
			&cli.StringFlag{Name: "map", Usage: "read the server's tools with the tool map `NAME`", DefaultText: "the server's name"},
			&cli.BoolFlag{Name: "sandbox", Usage: "confine the command to what the policies allow", DisableDefaultText: true},
			callHoldFlag(),
		}, identityFlags(), []cli.Flag{observeFlag(), trustFlag(), configFlag()}),
		Action: wrap,
	}
}

func callHoldFlag() cli.Flag {
	return &cli.DurationFlag{
		Name: "hold", Usage: "hold a call for `TIME` while it waits for approval", DefaultText: "45s, or as configured",
	}
}

func wrap(c *cli.Context) error {
	given, err := givenServer(c)
	if err != nil {
		return err
	}
	given.Map = c.String("map")
	given.Sandbox = c.Bool("sandbox")
	options := mcp.Options{Server: given}
	if c.Duration("hold") < 0 {
		return usageError(c, errors.New("--hold must not be negative"), false)
	}
	if c.IsSet("hold") {
		options.Hold = new(c.Duration("hold"))
	}
	// With too few processors idle, Go hands one over at each wait for the client.
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 4))
	options.Gate, err = openGate(c, doorOptions(c, "wrap"))
	if err != nil {
		return err
	}
	stderr := stdio.NewStderr(c.App.ErrWriter)
	defer stderr.Flush()
	err = relay(c, options, stderr)
	if err := errors.Join(err, options.Gate.Close()); err != nil {
		fmt.Fprintf(stderr, "knotrust: %v\n", err)
		return statusFailed
	}
	return nil
}

func relay(c *cli.Context, o mcp.Options, stderr io.Writer) error {
	ctx, stop := untilStopped(c)
	defer stop()
	p, err := projectOf(ctx, c, o.Gate)
	if err != nil {
		return err
	}
	o.Server, err = p.describe(c, o.Server)
	if err != nil {
		return err
	}
	o.Log = logTo(stderr)
	if p.untrusted != nil {
		o.Log("every call is refused for now: " + p.untrusted.Error())
	} else if err := checkMap(c, p.Project, o); err != nil {
		return err
	}
	box := &confine.Box{Gate: o.Gate}
	o.Admit = box.Admit
	dial, err := p.dial(o.Server, box, stderr)
	if err != nil {
		return err
	}
	if c.Bool("observe") {
		o.Log("OBSERVE ONLY: calls that the policies refuse are recorded, and then RUN")
	}
	return mcp.ServeStdio(ctx, o, dial, c.App.Reader, c.App.Writer)
}

func checkMap(c *cli.Context, p *config.Project, o mcp.Options) error {
	maps := p.Resolver.Maps()
	if name := c.String("map"); name != "" && !slices.Contains(maps, name) {
		return fmt.Errorf("--map: there is no map named %q, built in or under [maps] in knotrust.toml", name)
	}
	if !o.Server.HasMap(p) {
		o.Log(fmt.Sprintf("no map is named %q, so rules on files, commands and URLs do not see this server's calls; --map takes %s",
			o.Server.Name, strings.Join(maps, ", ")))
	}
	return nil
}

// untilStopped returns a context that ends on a signal, so that a server is ended
// and not orphaned. It also turns a write to a closed pipe into an error.
func untilStopped(c *cli.Context) (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}
