package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/hosts/install"
	"github.com/knotrust/knotrust/internal/mcp/streamable"
	"github.com/knotrust/knotrust/internal/upstream"
	"github.com/knotrust/knotrust/internal/upstream/oauth"
)

// findEndpoints returns the servers that the argument can mean, the likeliest first.
func findEndpoints(ctx context.Context, c *cli.Context) ([]*streamable.Endpoint, error) {
	if err := wantArgs(c, 1, 1); err != nil {
		return nil, err
	}
	given := upstream.Server{Name: c.Args().First(), URL: c.String("url")}
	if strings.Contains(given.Name, "://") {
		given = upstream.Server{URL: given.Name}
	}
	p, err := loginProject(ctx, c, &given)
	if err != nil {
		return nil, err
	}
	addresses := []string{cmp.Or(given.URL, p.Servers[given.Name].URL)}
	if addresses[0] == "" {
		addresses = addressesOf(p, given.Name)
	}
	if len(addresses) == 0 {
		return nil, usageError(c, fmt.Errorf("no remote server is named %q; give its URL instead", given.Name), false)
	}
	var endpoints []*streamable.Endpoint
	for _, address := range addresses {
		given.URL = address
		if address == p.Servers[given.Name].URL {
			given.URL = "" // so that it has its configured headers
		}
		endpoint, err := upstream.Describe(p, given).Endpoint(p)
		if err != nil {
			return nil, err
		}
		if endpoint.Account == nil {
			return nil, errors.New("this server is sent an Authorization of its own, in its headers or its URL, and so takes no sign-in")
		}
		endpoint.Account.Name = cmp.Or(given.Name, endpoint.URL.Host)
		endpoints = append(endpoints, endpoint)
	}
	return endpoints, nil
}

// addressesOf returns the URLs of the servers of this name that knotrust.toml does not have.
func addressesOf(p *config.Project, name string) []string {
	addresses, others := oauth.Known(p.State, name)
	dir, _ := os.Getwd() // without one, only a user's own settings are searched
	if address, found := install.ServerURL(dir, name); found {
		addresses = append(addresses, address)
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(append(addresses, others...), func(address string) bool {
		repeated := seen[address]
		seen[address] = true
		return repeated
	})
}

// loginProject returns the trusted configuration if it has a say about the server, and
// else an empty one. It names a server that is given only by a configured URL.
func loginProject(ctx context.Context, c *cli.Context, given *upstream.Server) (*config.Project, error) {
	state, err := config.Home()
	if err != nil {
		return nil, err
	}
	empty := emptyProject(".", state)
	files, err := loadProject(c)
	if errors.Is(err, config.ErrNotFound) {
		return empty, nil
	}
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(files.Servers)) {
		if given.Name == "" && files.Servers[name].URL == given.URL {
			*given = upstream.Server{Name: name}
		}
	}
	if _, configured := files.Servers[given.Name]; !configured {
		empty.Dir = files.Dir
		return empty, nil
	}
	g, err := openGate(c, doorOptions(c, "wrap"))
	if err != nil {
		return nil, err
	}
	defer g.Close()
	p, err := projectOf(ctx, c, g)
	if err = cmp.Or(err, p.untrusted); err != nil {
		return nil, err
	}
	if _, trusted := p.Servers[given.Name]; !trusted {
		return nil, errNotTrusted(given.Name)
	}
	return p.Project, nil
}
