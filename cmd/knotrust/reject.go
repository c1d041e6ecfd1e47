package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/inbox"
	"github.com/knotrust/knotrust/internal/redact"
)

func rejectCommand() *cli.Command {
	return &cli.Command{
		Name:      "reject",
		Usage:     "refuse a held call",
		ArgsUsage: "ID",
		Category:  categoryAuthority,
		Description: `The same call is then denied, without asking again, until its request expires.

   knotrust reject a-3f9k --why "use the staging database"`,
		Flags: inboxFlags(&cli.StringFlag{Name: "why", Usage: "tell the agent this `TEXT`"}),
		Action: withInbox(1, 1, func(c *cli.Context, s inbox.Service) error {
			return rejectCall(c, s, c.Args().First(), c.String("why"))
		}),
	}
}

func rejectCall(c *cli.Context, s inbox.Service, id, why string) error {
	if err := s.Reject(c.Context, id, why); err != nil {
		return err
	}
	return printEvent(c, id, "rejected", "Rejected %s.\n")
}

// printEvent reports what became of the thing with this id.
func printEvent(c *cli.Context, id, event, format string) error {
	if c.Bool("json") {
		return printJSON(c, struct {
			ID    string `json:"id"`
			Event string `json:"event"`
		}{id, event})
	}
	fmt.Fprintf(c.App.Writer, format, redact.Visible(id))
	return nil
}
