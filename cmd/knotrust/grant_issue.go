package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/inbox"
	"github.com/knotrust/knotrust/internal/model"
)

func grantIssueCommand() *cli.Command {
	return &cli.Command{
		Name:  "issue",
		Usage: "sign a grant and put it in force",
		Description: `A grant gives actions on resources, roles, claims or the approval of a task.
--person, --task, --uses and --call-hash only narrow it.

   knotrust grant issue --for 1h --action repo.write.files --resource 'scripts/**'
   knotrust grant issue --for 10m --action billing/refund --uses 2
   knotrust grant issue --for 30m --approve-task ISSUE-253
   knotrust grant issue --for 1h --role network_runner --key ~/.ssh/id_ed25519 --sign-only`,
		Flags: inboxFlags(append([]cli.Flag{
			durationFlag(cli.DurationFlag{Name: "for", Usage: "expire after a `DURATION`, such as 15m or 30d", DefaultText: "required"}),
			&cli.StringSliceFlag{Name: "action", Usage: "allow the capability or SERVER/TOOL `NAME`", KeepSpace: true},
			&cli.StringSliceFlag{Name: "resource", Usage: "on the resources that match `GLOB`", KeepSpace: true},
			&cli.StringSliceFlag{Name: "role", Usage: "give the role `NAME`"},
			&cli.StringSliceFlag{Name: "claim", Usage: "give a claim, as `NAME=VALUE`"},
			&cli.StringFlag{Name: "approve-task", Usage: "approve publishing the task `ID`"},
			&cli.StringFlag{Name: "person", Usage: "at a gateway, hold only for the calls of the person `NAME`"},
			&cli.StringFlag{Name: "task", Usage: "hold only within the task `ID`"},
			&cli.IntFlag{Name: "uses", Usage: "hold only for `N` calls", DefaultText: "no limit"},
			&cli.StringFlag{Name: "call-hash", Usage: "hold only for the call with this `HASH`"},
			&cli.StringFlag{Name: "agent", Usage: "give it to the agent `NAME`", DefaultText: "the configured one"},
			&cli.BoolFlag{Name: "sign-only", Usage: "print the token for a colleague, and add nothing here", DisableDefaultText: true},
		}, signerFlags()...)...),
		Action: withInbox(0, 0, issueGrant),
	}
}

func issueGrant(c *cli.Context, s inbox.Service) error {
	draft, err := draftGrant(c)
	if err != nil {
		return err
	}
	if local, ok := s.(inbox.Local); ok && c.Bool("sign-only") {
		return signOnly(c, local, draft)
	}
	grant, err := s.Issue(c.Context, draft)
	if err != nil {
		return err
	}
	return reportGrant(c, grant)
}

func signOnly(c *cli.Context, local inbox.Local, draft grants.Grant) error {
	token, err := local.Sign(c.Context, draft)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(c, struct {
			Token string `json:"token"`
		}{token})
	}
	fmt.Fprintln(c.App.Writer, token)
	return nil
}

func checkPeriod(c *cli.Context) error {
	if c.Duration("for") < time.Second {
		return usageError(c, errors.New("--for needs a duration of a second or more, such as 1h"), false)
	}
	return nil
}

func draftGrant(c *cli.Context) (grants.Grant, error) {
	g := grants.Grant{
		Agent: c.String("agent"), Expires: time.Now().Add(c.Duration("for")), Task: c.String("task"), CallHash: c.String("call-hash"),
		Person: c.String("person"), Uses: c.Int("uses"), Roles: c.StringSlice("role"), ApproveTask: c.String("approve-task"),
	}
	if err := checkPeriod(c); err != nil {
		return g, err
	}
	// An unset shell variable must not widen the grant.
	for _, name := range []string{"agent", "person", "task", "call-hash", "approve-task"} {
		if c.IsSet(name) && strings.TrimSpace(c.String(name)) == "" {
			return g, fmt.Errorf("--%s is empty", name)
		}
	}
	if c.IsSet("uses") && g.Uses < 1 {
		return g, errors.New("--uses must be 1 or more; leave it out for no limit")
	}
	for _, claim := range c.StringSlice("claim") {
		name, value, _ := strings.Cut(claim, "=")
		if name == "" || value == "" {
			return g, fmt.Errorf("the claim %q is not NAME=VALUE", claim)
		}
		if g.Claims == nil {
			g.Claims = map[string][]string{}
		}
		g.Claims[name] = append(g.Claims[name], value)
	}
	var err error
	g.Scopes, err = draftScopes(c.StringSlice("action"), c.StringSlice("resource"))
	return g, err
}

// withDefaultPort writes a URL's port as the id of a URL has it.
func withDefaultPort(glob string) string {
	scheme, rest, _ := strings.Cut(glob, "://")
	host, path, _ := strings.Cut(rest, "/")
	port := map[string]string{"http": "80", "https": "443"}[scheme]
	if port == "" || urlGlob.MatchString(glob) {
		return glob
	}
	return scheme + "://" + host + ":" + port + "/" + path
}

// urlGlob matches a glob that has a port, or a wildcard that could stand for one.
var urlGlob = regexp.MustCompile(`^[*{]|^[^/]*://[^/]*(:[^/]+|[*}])(/|$)`)

// draftScopes gives each capability every glob. A tool is its own resource.
func draftScopes(actions, globs []string) ([]grants.Scope, error) {
	isTool := func(action string) bool { return model.Action(action).IsTool() }
	tools := slices.DeleteFunc(slices.Clone(actions), func(a string) bool { return !isTool(a) })
	capabilities := slices.DeleteFunc(slices.Clone(actions), isTool)
	var scopes []grants.Scope
	switch {
	case len(actions) == 0 && len(globs) > 0:
		return nil, errors.New("--resource needs an --action")
	case len(capabilities) > 0 && len(globs) == 0:
		return nil, fmt.Errorf("--action %s needs a --resource, such as 'src/**', or '**' for all", capabilities[0])
	case len(capabilities) == 0 && len(globs) > 0:
		capabilities = tools
	case len(tools) > 0:
		scopes = append(scopes, grants.Scope{Actions: tools, Resource: "*"})
	}
	onFiles := slices.ContainsFunc(model.Typed[model.Action](capabilities), model.Action.OnFiles)
	onURLs := slices.Equal(capabilities, []string{"net.fetch"})
	onRepos := !slices.ContainsFunc(capabilities, func(a string) bool { return !strings.HasPrefix(a, "git") || isTool(a) })
	for _, glob := range globs {
		first, _, _ := strings.Cut(glob, "/")
		if onFiles && (first == "~" || first == ".." || strings.HasPrefix(glob, "./") || len(glob) > 1 && strings.HasSuffix(glob, "/")) {
			return nil, fmt.Errorf("the resource %q would match no file: write it from the workspace's root, as in 'src/**', "+
				"or as an absolute path if it is outside", glob)
		}
		if onURLs {
			glob = withDefaultPort(glob)
		}
		if onURLs && !urlGlob.MatchString(glob) {
			return nil, fmt.Errorf("the resource %q would match no URL: write it with a scheme, as in 'https://example.org/**'", glob)
		}
		if onRepos && strings.Count(glob, "/") < 2 && !strings.ContainsAny(glob, "*{") {
			return nil, fmt.Errorf("the resource %q would match no repository: write it as HOST/OWNER/NAME", glob)
		}
		scopes = append(scopes, grants.Scope{Actions: capabilities, Resource: glob})
	}
	return scopes, nil
}
