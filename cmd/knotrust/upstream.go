package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/inbox"
	"github.com/knotrust/knotrust/internal/mcp"
	"github.com/knotrust/knotrust/internal/mcp/streamable"
)

// upstream is the server that wrap or pin talks to.
type upstream struct {
	dial mcp.Dial
	// command and dir say how a local server is started.
	command []string
	dir     string
	// noFiles says that the server's files are on another machine.
	noFiles bool
}

// upstreamFlags are the flags that name the server.
func upstreamFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "name", Usage: "call the server `NAME` in policies and in knotrust.toml"},
		&cli.StringFlag{Name: "url", Usage: "reach the server over Streamable HTTP at `URL`"},
		&cli.StringSliceFlag{Name: "header", Usage: "send `'NAME: VALUE'` to the URL; a ${VARIABLE} in it is read from the environment"},
	}
}

// serverName returns --name.
func serverName(c *cli.Context) (string, error) {
	name := c.String("name")
	if name == "" || strings.Contains(name, "/") {
		return "", usageError(c, errors.New(`--name must give the server a name without "/", such as --name filesystem`), false)
	}
	return name, nil
}

// chooseUpstream returns the server on the command line, or else the configured
// one. A configuration runs nothing unless trusted says that it may.
func chooseUpstream(c *cli.Context, p *config.Project, trusted func() error, stderr io.Writer) (*upstream, error) {
	name := c.String("name")
	server := p.Servers[name]
	u := &upstream{command: c.Args().Slice()}
	var err error
	switch {
	case c.IsSet("url") && len(u.command) > 0:
		err = usageError(c, errors.New("give --url or a command, not both"), false)
	case c.IsSet("url"):
		return remoteUpstream(c, config.Server{URL: c.String("url"), Roots: server.Roots})
	case len(u.command) == 0 && server.URL != "":
		if err = trusted(); err == nil {
			return remoteUpstream(c, server)
		}
	case c.IsSet("header"):
		err = usageError(c, errors.New("--header is for a server with a URL"), false)
	case len(u.command) > 0:
		u.dir, err = os.Getwd()
	case len(server.Command) > 0:
		u.command, u.dir, err = server.Command, p.Dir, trusted()
	default:
		err = usageError(c, fmt.Errorf("no server: give --url, or put its command after -- or under [servers.%s] in knotrust.toml", name), false)
	}
	if err != nil {
		return nil, err
	}
	u.dial = mcp.Command(u.command, u.dir, stderr)
	return u, nil
}

// remoteUpstream returns the server at a URL, with --header over its own headers.
func remoteUpstream(c *cli.Context, server config.Server) (*upstream, error) {
	headers := map[string]string{}
	for name, value := range server.Headers {
		headers[strings.ToLower(name)] = value
	}
	for _, header := range c.StringSlice("header") {
		name, value, ok := strings.Cut(header, ":")
		if !ok { // the text is not shown, since it may be the credential
			return nil, usageError(c, errors.New("--header should look like 'Authorization: Bearer ${TOKEN}', in single quotes"), false)
		}
		headers[strings.ToLower(name)] = value
	}
	endpoint, err := streamable.NewEndpoint(server.URL, headers, os.LookupEnv)
	if err != nil {
		return nil, err
	}
	return &upstream{
		dial:    streamable.Dial(endpoint, new(streamable.Mirrors)),
		noFiles: !inbox.Loopback(endpoint.Host()) && len(server.Roots) == 0,
	}, nil
}
