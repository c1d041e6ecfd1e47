package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/gateway"
)

func serveCommand() *cli.Command {
	return &cli.Command{
		Name:     "serve",
		Category: categoryGuard,
		Usage:    "run a gateway: the configured MCP servers, AuthZEN and the inbox, over HTTP",
		Description: `Offers each [servers.NAME] of knotrust.toml at /mcp/NAME. On loopback it may run
without identity; on any other address it needs [serve.oidc].

   knotrust serve --listen 127.0.0.1:8080
   knotrust serve --listen :8443 --tls-cert cert.pem --tls-key key.pem --trust --json`,
		Flags: slices.Concat([]cli.Flag{
			&cli.StringFlag{Name: "listen", Value: "127.0.0.1:8080", Usage: "listen on `ADDRESS`"},
			&cli.StringFlag{Name: "tls-cert", TakesFile: true, Usage: "speak TLS with the PEM certificate chain in `FILE`"},
			&cli.StringFlag{Name: "tls-key", TakesFile: true, Usage: "read the certificate's private key from `FILE`"},
			callHoldFlag(),
			&cli.DurationFlag{Name: "grace", Value: 25 * time.Second, Usage: "on a signal, give the calls in flight `TIME` to finish"},
			&cli.StringFlag{Name: "log-level", Value: "info", Usage: "log from `LEVEL` up: debug, info, warn or error"},
			&cli.BoolFlag{Name: "json", Usage: "log JSON, a line for each entry", DisableDefaultText: true},
		}, identityFlags(), []cli.Flag{observeFlag(), trustFlag(), configFlag()}),
		Action: serve,
	}
}

func serve(c *cli.Context) error {
	o, err := serveOptions(c)
	if err != nil {
		return err
	}
	slog.SetDefault(o.Log)
	var secure *tls.Config
	if o.TLS {
		secure, err = gateway.TLS(c.String("tls-cert"), c.String("tls-key"), o.Log)
		if err != nil {
			return err
		}
	}
	ctx, stop := untilStopped(c)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal does not wait
	listener, err := net.Listen("tcp", c.String("listen"))
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer listener.Close()
	o.Address = listener.Addr()
	g, err := gateway.Open(ctx, o)
	if err != nil {
		return err
	}
	if o.Gate.Observe {
		o.Log.Warn("OBSERVE ONLY: calls that the policies refuse are recorded, and then RUN")
	}
	return g.Run(ctx, listener, secure, c.Duration("grace"))
}

func serveOptions(c *cli.Context) (gateway.Options, error) {
	o := gateway.Options{Gate: doorOptions(c, "serve"), TLS: c.IsSet("tls-cert")}
	var level slog.Level
	levelErr := level.UnmarshalText([]byte(c.String("log-level")))
	switch {
	case c.Args().Present():
		return o, wantArgs(c, 0, 0)
	case levelErr != nil:
		return o, usageError(c, errors.New("--log-level must be debug, info, warn or error"), false)
	case o.TLS != c.IsSet("tls-key"):
		return o, usageError(c, errors.New("--tls-cert and --tls-key go together"), false)
	case c.Duration("hold") < 0 || c.Duration("grace") < 0:
		return o, usageError(c, errors.New("--hold and --grace must not be negative"), false)
	case c.IsSet("hold"):
		o.Hold = new(c.Duration("hold"))
	}
	options := &slog.HandlerOptions{Level: level}
	o.Log = slog.New(slog.NewTextHandler(c.App.ErrWriter, options))
	if c.Bool("json") {
		o.Log = slog.New(slog.NewJSONHandler(c.App.ErrWriter, options))
	}
	var err error
	o.Gate.Path, err = findConfig(c)
	return o, err
}
