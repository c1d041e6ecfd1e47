package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/store"
	"github.com/knotrust/knotrust/internal/text/calltext"
	"github.com/knotrust/knotrust/internal/text/period"
)

func auditListCommand() *cli.Command {
	return &cli.Command{
		Name: "list", Usage: "show records, oldest first",
		Description: `A TIME is a while ago (30m, 2h, 7d), a local date and time (2030-01-02 or
"2030-01-02 15:04"), or RFC 3339. A record is shown if it passes every filter.

   knotrust audit list --last 20
   knotrust audit list --outcome deny --since 2h
   knotrust audit list --tool filesystem/write_file --task ISSUE-253 --json
   knotrust audit list --last 0 --follow`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "since", Usage: "only records from `TIME` on"},
			&cli.StringFlag{Name: "until", Usage: "only records before `TIME`"},
			&cli.StringFlag{Name: "agent", Usage: "only those of the agent `NAME`"},
			&cli.StringFlag{Name: "task", Usage: "only those of the task `ID`"},
			&cli.StringFlag{Name: "tool", Usage: "only those of `NAME`: a tool, server, SERVER/TOOL or capability"},
			&cli.StringFlag{Name: "outcome", Usage: "only decisions with the `OUTCOME` allow, ask or deny"},
			&cli.StringFlag{Name: "kind", Usage: "only records of this `KIND`, such as decision or grant"},
			&cli.StringFlag{Name: "search", Usage: "only those with each of the `WORDS` in a name, argument or reason"},
			&cli.UintFlag{Name: "last", Aliases: []string{"n"}, Usage: "only the latest `N` that pass", DefaultText: "all"},
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "go on as records are added", DisableDefaultText: true},
			configFlag(), jsonFlag(),
		},
		Action: withLog(listRecords),
	}
}

func listRecords(c *cli.Context, _ *config.Project, log *store.Store) error {
	filter, err := recordFilter(c)
	if err != nil {
		return usageError(c, err, false)
	}
	if c.IsSet("last") {
		filter.From, err = log.Latest(c.Context, filter, c.Uint("last"))
	} else if c.Bool("follow") {
		filter.From, err = log.FirstSince(c.Context, filter.Since)
	}
	if err != nil {
		return err
	}
	records := log.Select(c.Context, filter)
	if c.Bool("follow") {
		records = log.Follow(c.Context, filter.From)
	}
	shown := false
	for r, err := range records {
		if err == nil && filter.Match(r) {
			shown = true
			err = printRecord(c, r)
		}
		if err != nil {
			return err
		}
	}
	if !shown && !c.Bool("json") {
		fmt.Fprintln(c.App.ErrWriter, "No records to show.")
	}
	return nil
}

func recordFilter(c *cli.Context) (f *store.Filter, err error) {
	f = &store.Filter{Agent: c.String("agent"), Task: c.String("task"), Tool: c.String("tool"), Text: c.String("search")}
	f.Outcome, err = choiceFlag(c, "outcome", audit.Allow, audit.Ask, audit.Deny)
	if err != nil {
		return nil, err
	}
	f.Kind, err = choiceFlag(c, "kind", audit.KindDecision, audit.KindResult, audit.KindRedeem, audit.KindGrant,
		audit.KindRevoke, audit.KindApproval, audit.KindTask, audit.KindTrust, audit.KindRecovery, audit.KindBase)
	if err != nil {
		return nil, err
	}
	f.Since, err = momentFlag(c, "since")
	if err != nil {
		return nil, err
	}
	f.Until, err = momentFlag(c, "until")
	return f, err
}

func choiceFlag[T ~string](c *cli.Context, name string, choices ...T) (string, error) {
	if !c.IsSet(name) || slices.Contains(choices, T(c.String(name))) {
		return c.String(name), nil
	}
	var names []string
	for _, choice := range choices {
		names = append(names, string(choice))
	}
	return "", fmt.Errorf("--%s %q: want one of %s", name, c.String(name), strings.Join(names, ", "))
}

// momentFlag reads a time, or a while ago. It is zero if the flag is not set.
func momentFlag(c *cli.Context, name string) (time.Time, error) {
	text := strings.TrimSpace(c.String(name))
	if !c.IsSet(name) {
		return time.Time{}, nil
	}
	if ago, err := period.Parse(text); err == nil && ago >= 0 {
		return time.Now().Add(-ago), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), time.Local); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf(`--%s %q is not a time; write it like 2h, 7d, 2030-01-02 or "2030-01-02 15:04"`, name, text)
}

func printRecord(c *cli.Context, r *audit.Record) error {
	if c.Bool("json") {
		return printJSON(c, r)
	}
	label, words := describeRecord(r)
	words = slices.DeleteFunc(words, func(word string) bool { return word == "" })
	line := fmt.Sprintf("%6d  %s  %-8s  %s", r.Seq, r.Time.Local().Format(time.DateTime), label, strings.Join(words, "  "))
	_, err := fmt.Fprintln(c.App.Writer, redact.Visible(line))
	return err
}

func describeRecord(r *audit.Record) (label string, words []string) {
	named := func(name, value string) string {
		if value == "" {
			return ""
		}
		return name + "=" + value
	}
	tool := strings.TrimPrefix(r.Server+"/"+r.Tool, "/")
	switch r.Kind {
	case audit.KindDecision:
		words = []string{r.ID, r.Agent, tool, madeCall(r), named("task", r.Task), named("reason", r.Reason)}
		if r.Observed {
			words = append(words, "(not enforced)")
		}
		return string(r.Outcome), words
	case audit.KindResult:
		ending := "failed"
		if r.Success != nil && *r.Success {
			ending = "ok"
		}
		return string(r.Kind), []string{r.Decision, r.Agent, tool, ending, (time.Duration(r.DurationUS) * time.Microsecond).String()}
	}
	return string(r.Kind), []string{
		r.ID, r.Event, r.Agent, named("task", r.Task), named("profile", r.Profile), named("by", r.By),
		cmp.Or(r.Message, r.Workspace),
	}
}

// madeCall shows a call as it was made, and a lone path from the workspace's top.
func madeCall(r *audit.Record) string {
	const limit = 120
	made := calltext.Made(r, limit+len(r.Workspace))
	isResource := func(path string) bool {
		return slices.ContainsFunc(r.Requests, func(q audit.Request) bool { return q.Resource.ID == path })
	}
	if path, inside := strings.CutPrefix(made, r.Workspace+"/"); inside && isResource(path) {
		made = path
	}
	return calltext.Cut(made, limit)
}
