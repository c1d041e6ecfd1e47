package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/mcp"
)

// upstream is the server that wrap or pin talks to.
type upstream struct {
	dial mcp.Dial
	// command and dir say how a local server is started.
	command []string
	dir     string
}

// upstreamFlags are the flags that name the server.
func upstreamFlags() []cli.Flag {
	return []cli.Flag{&cli.StringFlag{Name: "name", Usage: "call the server `NAME` in policies and in knotrust.toml"}}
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
	u := &upstream{command: c.Args().Slice()}
	var err error
	if len(u.command) > 0 {
		u.dir, err = os.Getwd()
	} else if u.command, u.dir = p.Servers[name].Command, p.Dir; len(u.command) > 0 {
		err = trusted()
	} else {
		err = usageError(c, fmt.Errorf("no server: put its command after --, or under [servers.%s] in knotrust.toml", name), false)
	}
	if err != nil {
		return nil, err
	}
	u.dial = mcp.Command(u.command, u.dir, stderr)
	return u, nil
}
