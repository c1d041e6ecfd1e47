package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/inbox"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/text/textfile"
)

func grantCommand() *cli.Command {
	return &cli.Command{
		Name:     "grant",
		Usage:    "give an agent more authority for a while, or take it back",
		Category: categoryAuthority,
		Description: `A grant is signed, always expires, and holds from the next call of every running
wrapper and hook. Policies decide what it is worth, and a forbid always wins.

   knotrust grant issue --for 1h --action repo.write.files --resource 'scripts/**'
   knotrust grant list
   knotrust grant revoke g-7c2m`,
		Subcommands: []*cli.Command{
			grantIssueCommand(),
			{
				Name: "list", Usage: "list the grants in force", Action: withInbox(0, 0, listGrants),
				Flags: inboxFlags(&cli.BoolFlag{Name: "all", Usage: "also list those used up, revoked or ended", DisableDefaultText: true}),
			},
			{Name: "show", Usage: "show one grant", ArgsUsage: "ID", Flags: inboxFlags(), Action: withInbox(1, 1, showGrant)},
			{
				Name: "add", Usage: "add a grant that a trusted issuer signed", ArgsUsage: "FILE|-",
				Flags: inboxFlags(), Action: withInbox(1, 1, addGrant),
				Description: `The file holds the token that "knotrust grant issue --sign-only" printed. Its key
must be under [issuers] in knotrust.toml, and the grant within that ceiling.`,
			},
			{Name: "revoke", Usage: "withdraw a grant", ArgsUsage: "ID", Flags: inboxFlags(), Action: withInbox(1, 1, revokeGrant)},
			grantKeyCommand(),
		},
	}
}

func listGrants(c *cli.Context, s inbox.Service) error {
	all, err := s.Grants(c.Context)
	if err != nil {
		return err
	}
	if !c.Bool("all") {
		all = slices.DeleteFunc(all, func(g inbox.Grant) bool { return g.State != state.Live && g.State != state.Invalid })
	}
	if c.Bool("json") {
		return printEachJSON(c, all)
	}
	if len(all) == 0 {
		fmt.Fprintln(c.App.Writer, "No grants.")
		return nil
	}
	table := tabwriter.NewWriter(c.App.Writer, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tSTATE\tAGENT\tUSED\tEXPIRES\tGIVES")
	for _, g := range all {
		cells := []string{g.ID, string(g.State), g.Agent, grantUses(&g), expiry(g.Expires), g.Gives + g.Problem}
		for i, cell := range cells {
			cells[i] = redact.Visible(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

func showGrant(c *cli.Context, s inbox.Service) error {
	grant, err := s.Grant(c.Context, c.Args().First())
	if err != nil {
		return err
	}
	return reportGrant(c, grant)
}

func addGrant(c *cli.Context, s inbox.Service) error {
	const limit = 2 << 20
	var text []byte
	var err error
	name := c.Args().First()
	switch {
	case name == "-":
		text, err = io.ReadAll(io.LimitReader(textfile.NewReader(c.App.Reader), limit))
	case strings.HasPrefix(name, "eyJ") && strings.Count(name, ".") == 2:
		err = errors.New(`give the token in a file, or as input with "-"`)
	default:
		text, err = textfile.Read(name, limit)
	}
	if err != nil {
		return err
	}
	// Mail and chat programs break long lines.
	grant, err := s.Add(c.Context, strings.Join(strings.Fields(string(text)), ""))
	if err != nil {
		return err
	}
	return reportGrant(c, grant)
}

func revokeGrant(c *cli.Context, s inbox.Service) error {
	grant, err := s.Grant(c.Context, c.Args().First())
	if err == nil {
		err = s.Revoke(c.Context, grant.ID)
	}
	if err != nil {
		return err
	}
	return printEvent(c, grant.ID, "revoked", "Revoked %s.\n")
}

func reportGrant(c *cli.Context, g *inbox.Grant) error {
	if c.Bool("json") {
		return printJSON(c, g)
	}
	printGrant(c.App.Writer, g)
	printDetail(c.App.Writer, "token", g.Token)
	return nil
}

func printGrant(w io.Writer, g *inbox.Grant) {
	fmt.Fprintln(w, redact.Visible(g.ID+"  "+string(g.State)))
	printDetail(w, "problem", g.Problem)
	printDetail(w, "gives", g.Gives)
	printDetail(w, "agent", g.Agent)
	printDetail(w, "issuer", g.Issuer)
	if g.Uses > 0 {
		printDetail(w, "used", grantUses(g))
	}
	printDetail(w, "expires", expiry(g.Expires))
}

func grantUses(g *inbox.Grant) string {
	if g.Uses == 0 {
		return "-"
	}
	return fmt.Sprintf("%d of %d", g.Used, g.Uses)
}
