package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/upstream"
	"github.com/knotrust/knotrust/internal/upstream/confine"
)

// upstreamFlags are the flags that name the server.
func upstreamFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "name", Usage: "call the server `NAME` in policies and in knotrust.toml"},
		&cli.StringFlag{Name: "url", Usage: "reach the server over Streamable HTTP at `URL`"},
		&cli.StringSliceFlag{Name: "header", Usage: "send `'NAME: VALUE'` to the URL; a ${VARIABLE} in it is read from the environment"},
		&cli.StringSliceFlag{Name: "header-env", Usage: "send the header of `NAME=VARIABLE` to the URL, if the variable is set"},
	}
}

// givenServer returns what the command line says of the server.
func givenServer(c *cli.Context) (upstream.Server, error) {
	s := upstream.Server{Name: c.String("name"), URL: c.String("url"), Command: c.Args().Slice()}
	var err error
	s.Headers, err = givenHeaders(c)
	switch {
	case s.Name == "" || strings.Contains(s.Name, "/"):
		err = errors.New(`--name must give the server a name without "/", such as --name filesystem`)
	case c.IsSet("url") && len(s.Command) > 0:
		err = errors.New("give --url or a command, not both")
	case c.IsSet("url") && s.URL == "":
		err = errors.New("--url should look like https://mcp.example.org/mcp")
	}
	if err != nil {
		return s, usageError(c, err, false)
	}
	if len(s.Command) > 0 {
		s.Dir, err = os.Getwd()
	}
	return s, err
}

// givenHeaders quotes no flag in an error, since one may hold a credential.
func givenHeaders(c *cli.Context) (map[string]string, error) {
	headers := map[string]string{}
	for _, header := range c.StringSlice("header") {
		name, value, ok := strings.Cut(header, ":")
		if !ok {
			return nil, errors.New("--header should look like 'Authorization: Bearer ${TOKEN}', in single quotes")
		}
		headers[strings.ToLower(name)] = value
	}
	for _, header := range c.StringSlice("header-env") {
		name, variable, _ := strings.Cut(header, "=")
		if variable == "" || strings.ContainsAny(variable, "${}: ") {
			return nil, errors.New("--header-env should look like X-Api-Key=API_KEY, with the variable's bare name")
		}
		headers[strings.ToLower(name)] = "${" + variable + ":-}"
	}
	return headers, nil
}

// trustedProject is the configuration that may be acted on. Where there is none it
// is empty, and untrusted says why.
type trustedProject struct {
	*config.Project
	untrusted error
	// unreviewed is the files that wait for trust, or nil. They start nothing and
	// loosen nothing, but they can ask for the sandbox and name credentials.
	unreviewed *config.Project
}

func emptyProject(dir, state string) *config.Project {
	return &config.Project{Config: new(config.Config), Dir: dir, State: state}
}

// withoutTrust is for files that are not known to be trusted.
func withoutTrust(files *config.Project, why error) trustedProject {
	return trustedProject{Project: emptyProject(files.Dir, files.State), untrusted: why, unreviewed: files}
}

func projectOf(ctx context.Context, c *cli.Context, g *gate.Gate) (trustedProject, error) {
	rules, untrusted := g.Rules(ctx)
	if untrusted == nil {
		return trustedProject{Project: rules.Project, unreviewed: rules.Unreviewed()}, nil
	}
	files, err := loadProject(c)
	if err != nil {
		return trustedProject{}, err
	}
	return withoutTrust(files, untrusted), nil
}

// dial returns the way to a server, which box confines if need be.
func (p trustedProject) dial(s upstream.Server, box *confine.Box, stderr io.Writer) (jsonrpc.Dial, error) {
	return s.Dial(upstream.Options{Project: p.Project, Unreviewed: p.unreviewed, Sandbox: box, Stderr: stderr, Log: logTo(stderr)})
}

func logTo(stderr io.Writer) func(line string) {
	return func(line string) { fmt.Fprintln(stderr, "knotrust:", redact.Visible(line)) }
}

// describe completes the server on the command line.
func (p trustedProject) describe(c *cli.Context, given upstream.Server) (upstream.Server, error) {
	var waiting config.Server
	if p.unreviewed != nil {
		waiting = p.unreviewed.Servers[given.Name]
	}
	given.Sandbox = given.Sandbox || waiting.Sandbox
	s := upstream.Describe(p.Project, given)
	switch {
	case s.URL == "" && len(given.Headers) > 0 && waiting.URL == "":
		return s, usageError(c, errors.New("--header is for a server with a URL"), false)
	case s.URL != "" || len(s.Command) > 0:
		return s, nil
	case waiting.URL != "" || len(waiting.Command) > 0:
		return s, errNotTrusted(s.Name)
	}
	err := fmt.Errorf("no server: give --url, or put its command after -- or under [servers.%s] in knotrust.toml", s.Name)
	return s, usageError(c, err, false)
}

func errNotTrusted(server string) error {
	return fmt.Errorf("[servers.%s] has not been trusted; %w", server, gate.ErrUntrusted)
}
