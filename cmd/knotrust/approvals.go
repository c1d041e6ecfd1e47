package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/inbox"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/text/period"
)

func approvalsCommand() *cli.Command {
	return &cli.Command{
		Name:      "approvals",
		Usage:     "show the calls that wait for a person",
		ArgsUsage: "[ID]",
		Category:  categoryAuthority,
		Description: `Shows each held call of every server and hook: its exact arguments, what it
would touch, and a diff if it writes a file. Arguments are not redacted.

   knotrust approvals
   knotrust approvals --gateway https://knotrust.example.org`,
		Flags:  inboxFlags(),
		Action: withInbox(0, 1, listApprovals),
	}
}

func listApprovals(c *cli.Context, s inbox.Service) error {
	reviews, err := chosenReviews(c, s)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printEachJSON(c, reviews)
	}
	out := bufio.NewWriter(c.App.Writer)
	for _, r := range reviews {
		printReview(out, r)
		fmt.Fprintf(out, "  answer    knotrust approve %[1]s, or knotrust reject %[1]s\n\n", redact.Visible(r.ID))
	}
	if len(reviews) == 0 {
		fmt.Fprintln(out, "No call is waiting.")
	}
	return out.Flush()
}

// inboxFlags are the flags of every command that acts through [withInbox].
func inboxFlags(more ...cli.Flag) []cli.Flag {
	gateway := &cli.StringFlag{Name: "gateway", Usage: "act on the gateway at `URL`, with the bearer token in KNOTRUST_TOKEN"}
	return append(more, gateway, jsonFlag(), configFlag())
}

// withInbox runs a command on the gateway that --gateway names, or else on this
// workspace, once it has from least to most arguments.
func withInbox(least, most int, action func(*cli.Context, inbox.Service) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		if err := wantArgs(c, least, most); err != nil {
			return err
		}
		if !c.IsSet("gateway") {
			return withLocal(c, func(local inbox.Local) error { return action(c, local) })
		}
		if c.IsSet("key") || c.Bool("ssh-agent") || c.Bool("sign-only") {
			return errors.New("a gateway signs with its own key\n" +
				"knotrust: hint: to use yours: knotrust grant issue --sign-only … | knotrust grant add --gateway URL -")
		}
		client, err := inbox.NewClient(c.String("gateway"), os.Getenv("KNOTRUST_TOKEN"))
		if err != nil {
			return err
		}
		return action(c, client)
	}
}

// withLocal opens this workspace's inbox, with the key that the flags name.
func withLocal(c *cli.Context, action func(inbox.Local) error) error {
	g, err := openGate(c, gate.Options{Broken: true})
	if err != nil {
		return err
	}
	defer g.Close()
	signer, release, err := openSigner(c)
	if err != nil {
		return err
	}
	defer release()
	return action(inbox.Local{Gate: g, By: operator(), Signer: signer, Personal: true})
}

// chosenReviews returns the call named on the command line, or else all that wait.
func chosenReviews(c *cli.Context, s inbox.Service) ([]*inbox.Review, error) {
	if !c.Args().Present() {
		return s.Reviews(c.Context)
	}
	one, err := s.Review(c.Context, c.Args().First())
	return []*inbox.Review{one}, err
}

func printReview(w io.Writer, r *inbox.Review) {
	fmt.Fprintf(w, "%s  %s\n", redact.Visible(r.ID), redact.Visible(gate.CallName(r.Server, r.Tool)))
	printDetail(w, "agent", r.Agent)
	printDetail(w, "caller", r.By)
	printDetail(w, "task", r.Task)
	printDetail(w, "session", r.Session)
	printDetail(w, "subagent", r.Subagent)
	printDetail(w, "why", r.Why)
	if r.Elsewhere {
		printDetail(w, "folder", r.Dir)
	}
	printDetail(w, "expires", expiry(r.Expires))
	for _, q := range r.Requests {
		if q.Resource.Type == "Tool" {
			printDetail(w, string(q.Outcome), q.Action)
		} else {
			printDetail(w, string(q.Outcome), q.Action+" on "+q.Resource.ID)
		}
	}
	for _, f := range r.Fields {
		switch {
		case f.InDiff:
			printDetail(w, "argument", f.Name+": shown as a change below")
		case strings.Contains(f.Text, "\n"):
			printDetail(w, "argument", f.Name+":")
			printBlock(w, f.Text)
		default:
			printDetail(w, "argument", f.Name+": "+f.Text)
		}
	}
	if r.Diff != "" {
		fmt.Fprintln(w, "  change")
		printBlock(w, r.Diff)
	}
	if r.Offer != "" {
		printDetail(w, "--for", "would grant "+r.Offer)
	}
	printDetail(w, "note", r.OnlyOnce)
}

func printDetail(w io.Writer, label, text string) {
	if text != "" {
		fmt.Fprintf(w, "  %-9s %s\n", redact.Visible(label), redact.Visible(text))
	}
}

// printBlock marks each line, so that none can pass for knotrust's own.
func printBlock(w io.Writer, text string) {
	for line := range strings.Lines(redact.VisibleLines(text)) {
		fmt.Fprintf(w, "    | %s\n", strings.TrimSuffix(line, "\n"))
	}
}

func expiry(t time.Time) string {
	left := max(0, time.Until(t)).Round(time.Second)
	if left >= 10*time.Minute {
		left = left.Round(time.Minute)
	}
	return t.Local().Format(time.DateTime) + " (in " + period.Text(left) + ")"
}
