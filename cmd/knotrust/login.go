package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/pkg/browser"
	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/upstream/oauth"
)

func loginCommand() *cli.Command {
	return &cli.Command{
		Name:      "login",
		Category:  categoryGuard,
		Usage:     "sign in to a remote MCP server, for wrap, pin and serve",
		ArgsUsage: "SERVER",
		Description: `SERVER is a URL, or the name of a server in knotrust.toml, in a host's settings
or under wrap. Running wrappers use the sign-in from their next call.

   knotrust login crm
   knotrust login https://crm.example.org/mcp
   knotrust login crm --client-id knotrust --port 8976
   knotrust login crm --client-credentials --client-id ci --client-secret '${CRM_SECRET}'`,
		Flags: []cli.Flag{
			serverURLFlag(),
			&cli.StringSliceFlag{Name: "scope", Usage: "ask for `SCOPE` in place of those that the server suggests"},
			&cli.StringFlag{Name: "issuer", Usage: "accept only the authorization server at `URL`, which may be on a private network"},
			&cli.StringFlag{Name: "client-id", Usage: "sign in through the client `ID`, which was registered beforehand"},
			&cli.StringFlag{Name: "client-secret", Usage: "read that client's secret from `'${VARIABLE}'`"},
			&cli.StringFlag{Name: "private-key", TakesFile: true, Usage: "read that client's PEM key from `FILE`"},
			&cli.StringFlag{Name: "client-metadata", Usage: "be the client that the document at `URL` describes"},
			&cli.BoolFlag{Name: "client-credentials", Usage: "sign in as the client itself, with no browser", DisableDefaultText: true},
			&cli.IntFlag{Name: "port", Usage: "have the browser return to http://127.0.0.1:`PORT`/callback", DefaultText: "any"},
			&cli.BoolFlag{Name: "no-browser", Usage: "only print the link", DisableDefaultText: true},
			&cli.DurationFlag{Name: "timeout", Value: 5 * time.Minute, Usage: "wait `TIME` for the browser"},
			trustFlag(), configFlag(),
		},
		Action: login,
	}
}

func logoutCommand() *cli.Command {
	return &cli.Command{
		Name:      "logout",
		Category:  categoryGuard,
		Usage:     "end the sign-in to a remote MCP server",
		ArgsUsage: "SERVER",
		Flags:     []cli.Flag{serverURLFlag(), trustFlag(), configFlag()},
		Action:    logout,
	}
}

func serverURLFlag() cli.Flag {
	return &cli.StringFlag{Name: "url", Usage: "the server is at `URL`, whatever else has its name"}
}

func login(c *cli.Context) error {
	ctx, stop := untilStopped(c)
	defer stop()
	endpoints, err := findEndpoints(ctx, c)
	if err != nil {
		return err
	}
	endpoint := endpoints[0]
	account := endpoint.Account
	try := oauth.Attempt{Show: func(link string) { showLink(c, account, link) }}
	try.Settings, err = loginSettings(c, account.Settings)
	if err != nil {
		return usageError(c, err, false)
	}
	limit := c.Duration("timeout")
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer in %s; --timeout gives it longer", limit))
	defer cancel()
	try.Challenge, try.Asked, err = endpoint.Challenge(ctx)
	var outcome oauth.Outcome
	if err == nil {
		outcome, err = account.Login(ctx, try)
	}
	if err != nil {
		return fmt.Errorf("signing in to %s: %s", accountName(account), redact.Visible(err.Error()))
	}
	fmt.Fprintf(c.App.Writer, "Signed in to %s through %s.\n", accountName(account), redact.Visible(outcome.Issuer))
	if len(outcome.Scopes) > 0 {
		fmt.Fprintf(c.App.Writer, "Scopes asked for: %s\n", redact.Visible(strings.Join(outcome.Scopes, " ")))
	}
	if !outcome.Lasting {
		fmt.Fprintln(c.App.Writer, "It gave no refresh token, so you will have to sign in again when this one expires.")
	}
	return nil
}

// loginSettings lays the flags over the configured settings.
func loginSettings(c *cli.Context, s config.OAuth) (config.OAuth, error) {
	if c.IsSet("client-id") && c.String("client-id") != s.ClientID { // the configured proof is another client's
		s = config.OAuth{Issuer: s.Issuer, Scopes: s.Scopes, Port: s.Port, ClientID: c.String("client-id")}
	}
	s.Issuer = cmp.Or(c.String("issuer"), s.Issuer)
	s.ClientSecret = cmp.Or(c.String("client-secret"), s.ClientSecret)
	s.ClientMetadata = cmp.Or(c.String("client-metadata"), s.ClientMetadata)
	s.ClientCredentials = s.ClientCredentials || c.Bool("client-credentials")
	s.Port = cmp.Or(c.Int("port"), s.Port)
	if c.IsSet("scope") {
		s.Scopes = strings.Fields(strings.Join(c.StringSlice("scope"), " "))
	}
	if file := c.String("private-key"); file != "" {
		var err error
		s.PrivateKey, err = filepath.Abs(file)
		if err != nil {
			return s, err
		}
	}
	if key, problem := s.Problem(); problem != "" {
		return s, fmt.Errorf("--%s: %s", strings.ReplaceAll(key, "_", "-"), problem)
	}
	return s, nil
}

// showLink prints the link, so a browser that does not start is no failure.
func showLink(c *cli.Context, account *oauth.Account, link string) {
	fmt.Fprintf(c.App.Writer, "To sign in to %s, open this link:\n\n    %s\n\n", accountName(account), redact.Visible(link))
	if c.Bool("no-browser") {
		return
	}
	if chosen := strings.Fields(os.Getenv("BROWSER")); len(chosen) > 0 {
		if exec.Command(chosen[0], append(chosen[1:], link)...).Start() == nil {
			return
		}
	}
	browser.Stdout, browser.Stderr = nil, nil
	go func() { _ = browser.OpenURL(link) }()
}

// accountName shows only the host of a URL, whose other parts may hold a credential.
func accountName(a *oauth.Account) string {
	if a.Name == a.URL.Host {
		return redact.Visible(a.Name)
	}
	return redact.Visible(fmt.Sprintf("%s (%s)", a.Name, a.URL.Host))
}

func logout(c *cli.Context) error {
	endpoints, err := findEndpoints(c.Context, c)
	if err != nil {
		return err
	}
	for _, endpoint := range endpoints {
		name := accountName(endpoint.Account)
		had, notRevoked, err := endpoint.Account.Logout(c.Context)
		switch {
		case err != nil:
			return fmt.Errorf("signing out of %s: %w", name, err)
		case !had:
			fmt.Fprintf(c.App.Writer, "You were not signed in to %s.\n", name)
		case notRevoked != nil:
			fmt.Fprintf(c.App.Writer, "Signed out of %s. Its tokens are deleted here, but were not revoked: %s.\n",
				name, redact.Visible(notRevoked.Error()))
		default:
			fmt.Fprintf(c.App.Writer, "Signed out of %s, and revoked its tokens.\n", name)
		}
	}
	return nil
}
