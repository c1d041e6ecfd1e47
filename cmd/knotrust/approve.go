package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/inbox"
	"github.com/knotrust/knotrust/internal/redact"
)

func approveCommand() *cli.Command {
	return &cli.Command{
		Name:      "approve",
		Usage:     "let a held call run, once or for a while",
		ArgsUsage: "[ID]",
		Category:  categoryAuthority,
		Description: `An approval covers one run of exactly that call. With --for, it is instead the
narrowest grant that covers the call, as "knotrust approvals" shows it. The start
of an id is enough. With no id, it shows each waiting call and asks.

   knotrust approve
   knotrust approve a-3f9k
   knotrust approve a-3f9k --for 1h`,
		Flags: inboxFlags(append(signerFlags(),
			durationFlag(cli.DurationFlag{Name: "for", Usage: "allow such calls for a `DURATION`, such as 15m or 1h", DefaultText: "once"}))...),
		Action: withInbox(0, 1, func(c *cli.Context, s inbox.Service) error {
			if c.IsSet("for") {
				if err := checkPeriod(c); err != nil {
					return err
				}
			}
			if c.Args().Present() {
				return approveCall(c, s, c.Args().First(), c.Duration("for"))
			}
			return askAboutEach(c, s)
		}),
	}
}

func approveCall(c *cli.Context, s inbox.Service, id string, period time.Duration) error {
	grant, err := s.Approve(c.Context, id, period)
	switch {
	case err != nil:
		return err
	case c.Bool("json"):
		return printJSON(c, grant)
	case period == 0:
		fmt.Fprintf(c.App.Writer, "Approved %s once. If the agent has stopped waiting, tell it to retry.\n", redact.Visible(id))
	default:
		fmt.Fprintf(c.App.Writer, "Approved %s with this grant:\n", redact.Visible(id))
		printGrant(c.App.Writer, grant)
	}
	return nil
}

// askAboutEach goes through the waiting calls. Only a typed answer approves.
func askAboutEach(c *cli.Context, s inbox.Service) error {
	period, in, asked := cmp.Or(c.Duration("for"), time.Hour), bufio.NewReader(c.App.Reader), false
	err := eachReview(c, s, func(r *inbox.Review) error {
		asked = true
		printReview(c.App.ErrWriter, r)
		choices := "[o]nce"
		if r.Offer != "" {
			choices += ", [f]or " + period.String()
		}
		for {
			fmt.Fprintf(c.App.ErrWriter, "Approve %s, [r]eject, or [s]kip? ", choices)
			line, err := in.ReadString('\n')
			if line == "" && errors.Is(err, io.EOF) {
				return usageError(c, errors.New("no answer; name the call to approve by its id"), false)
			} else if line == "" {
				return err
			}
			switch strings.ToLower(strings.TrimSpace(line)) {
			case "o", "once":
				return approveCall(c, s, r.ID, 0)
			case "f", "for":
				if r.Offer != "" {
					return approveCall(c, s, r.ID, period)
				}
			case "r", "reject":
				return rejectCall(c, s, r.ID, "")
			case "s", "skip", "":
				return nil
			}
		}
	})
	if err == nil && !asked {
		fmt.Fprintln(c.App.ErrWriter, "No call is waiting.")
	}
	return err
}
