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

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/inbox"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/text/period"
	"github.com/knotrust/knotrust/internal/tools/learn"
)

func approveCommand() *cli.Command {
	return &cli.Command{
		Name:      "approve",
		Usage:     "let a held call run, once or for a while",
		ArgsUsage: "[ID]",
		Category:  categoryAuthority,
		Description: `An approval covers one run of exactly that call. With --for, it is instead the
narrowest grant that covers the call, as "knotrust approvals" shows it. The start
of an id is enough. With no id, it shows each waiting call and asks; there you
can also make it a lasting rule, as "knotrust allow" does.

   knotrust approve
   knotrust approve a-3f9k
   knotrust approve a-3f9k --for 1h`,
		Flags: inboxFlags(append(signerFlags(), durationFlag(cli.DurationFlag{
			Name: "for", Usage: "allow such calls for a `DURATION`, such as 15m or 1h", DefaultText: "once",
		}))...),
		Action: withInbox(0, 1, func(c *cli.Context, s inbox.Service) error {
			if c.IsSet("for") {
				if err := checkPeriod(c); err != nil {
					return err
				}
			}
			if !c.Args().Present() {
				return askAboutEach(c, s)
			}
			hint := ruleHint(c, s, c.Args().First())
			if err := approveCall(c, s, c.Args().First(), c.Duration("for")); err != nil {
				return err
			}
			fmt.Fprint(c.App.Writer, hint)
			return nil
		}),
	}
}

func approveCall(c *cli.Context, s inbox.Service, id string, length time.Duration) error {
	grant, err := s.Approve(c.Context, id, length)
	switch {
	case err != nil:
		return err
	case c.Bool("json"):
		return printJSON(c, grant)
	case length == 0:
		fmt.Fprintf(c.App.Writer, "Approved %s once. If the agent has stopped waiting, tell it to retry.\n", redact.Visible(id))
	default:
		fmt.Fprintf(c.App.Writer, "Approved %s with this grant:\n", redact.Visible(id))
		printGrant(c.App.Writer, grant)
	}
	return nil
}

// ruleHint returns a line that offers a lasting rule for the call, if there is one.
func ruleHint(c *cli.Context, s inbox.Service, id string) string {
	proposal := proposeIfLocal(c, s, id)
	if proposal == nil || c.Bool("json") {
		return ""
	}
	return fmt.Sprintf("To never be asked about it again: knotrust allow %s\n", redact.Visible(proposal.Call.ID))
}

// proposeIfLocal returns nil for a gateway's call, and for one that no rule can cover.
func proposeIfLocal(c *cli.Context, s inbox.Service, id string) *inbox.Proposal {
	local, isLocal := s.(inbox.Local)
	if !isLocal {
		return nil
	}
	proposal, _ := local.Propose(c.Context, id, learn.Reach{})
	return proposal
}

// askAboutEach goes through the waiting calls. Only a typed answer approves.
func askAboutEach(c *cli.Context, s inbox.Service) error {
	waiting, err := s.Pending(c.Context)
	if err != nil {
		return err
	}
	if len(waiting) == 0 {
		fmt.Fprintln(c.App.ErrWriter, "No call is waiting.")
	}
	c.App.Reader = bufio.NewReader(c.App.Reader) // each question reads on from the last
	for _, held := range waiting {
		r, err := s.Review(c.Context, held.ID)
		if err == nil {
			err = askAbout(c, s, r)
		}
		if errors.Is(err, gate.ErrNotFound) || errors.Is(err, gate.ErrOutdated) {
			fmt.Fprintln(c.App.ErrWriter, "knotrust:", redact.Visible(err.Error()))
		} else if err != nil {
			return err
		}
	}
	return nil
}

func askAbout(c *cli.Context, s inbox.Service, r *inbox.Review) error {
	printReview(c.App.ErrWriter, r)
	length := cmp.Or(c.Duration("for"), time.Hour)
	proposal := proposeIfLocal(c, s, r.ID)
	choices := "[o]nce"
	if r.Offer != "" {
		choices += ", [f]or " + period.Text(length)
	}
	if proposal != nil {
		choices += ", [a]lways"
	}
	for {
		fmt.Fprintf(c.App.ErrWriter, "Approve %s, [r]eject, or [s]kip? ", choices)
		line, err := bufio.NewReader(c.App.Reader).ReadString('\n')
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
				return approveCall(c, s, r.ID, length)
			}
		case "a", "always":
			if proposal == nil {
				continue
			}
			added, err := offerRule(c, s.(inbox.Local), proposal)
			if added || err != nil {
				return err
			}
		case "r", "reject":
			return rejectCall(c, s, r.ID, "")
		case "s", "skip", "":
			return nil
		}
	}
}
