package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/store"
)

func auditPruneCommand() *cli.Command {
	return &cli.Command{
		Name: "prune", Usage: "remove old records, and keep the state that they add up to",
		Description: `A signed base record carries grants, uses, revocations, trust and history across
the cut, so no later decision changes and the log still verifies. TIME is as for
"audit list". The key "keep" under [audit] does the same by age.

   knotrust audit prune --before 90d
   knotrust audit prune --before 2030-01-01 --archive /srv/audit --yes`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "before", Usage: "remove the records from before `TIME`"},
			&cli.StringFlag{Name: "archive", TakesFile: true, Usage: "first copy them to a file in `DIR`", DefaultText: "audit.archive"},
			&cli.BoolFlag{Name: "yes", Aliases: []string{"y"}, Usage: "do not ask", DisableDefaultText: true},
			baseKeyFlag(), configFlag(), jsonFlag(),
		},
		Action: pruneLog,
	}
}

type pruneReport struct {
	Pruned uint64 `json:"pruned"`
	// First is the record that the log now starts with.
	First     uint64 `json:"first"`
	Archive   string `json:"archive,omitempty"`
	Unshipped string `json:"unshipped,omitempty"`

	declined bool
}

func pruneLog(c *cli.Context) error {
	opts, err := pruneFlags(c)
	if err != nil {
		return err
	}
	p, log, err := openLog(c, false)
	if err != nil {
		return err
	}
	opts.Trusted, err = baseKeys(c, p)
	if err == nil && opts.Archive == "" {
		opts.Archive, err = p.Audit.ArchiveDir(p.Dir)
	}
	var report pruneReport
	if err == nil {
		report, err = offerPrune(c, log, opts)
	}
	if err := errors.Join(err, log.Close()); err != nil {
		return err
	}
	if err := printPruned(c, report); err != nil || !report.declined {
		return err
	}
	return statusFindings
}

func pruneFlags(c *cli.Context) (store.PruneOptions, error) {
	if err := wantArgs(c, 0, 0); err != nil {
		return store.PruneOptions{}, err
	}
	before, err := momentFlag(c, "before")
	switch {
	case !c.IsSet("before"):
		err = errors.New("--before is missing; write it like --before 90d")
	case c.IsSet("archive") && c.String("archive") == "":
		err = errors.New("--archive names no folder")
	}
	if err != nil {
		return store.PruneOptions{}, usageError(c, err, false)
	}
	return store.PruneOptions{Before: before, Archive: c.String("archive"), By: operator()}, nil
}

func offerPrune(c *cli.Context, log *store.Store, opts store.PruneOptions) (pruneReport, error) {
	if !c.Bool("yes") {
		plan, err := log.PlanPrune(c.Context, opts)
		if err != nil {
			return pruneReport{}, err
		}
		if plan.Count() == 0 {
			return pruneReport{First: plan.First, Unshipped: plan.Unshipped}, nil
		}
		fate := "They are deleted for good, since no --archive is given."
		if opts.Archive != "" {
			fate = "They are first copied to " + redact.Visible(opts.Archive) + "."
		}
		fmt.Fprintf(beforeReport(c), "This removes %s, numbered %d to %d. %s\n", recordCount(plan.Count()), plan.First, plan.Last, fate)
		if agreed, err := confirm(c, "Prune?"); !agreed {
			return pruneReport{First: plan.First, declined: true}, err
		}
		opts.Limit = plan.Last
	}
	done, err := log.Prune(c.Context, opts)
	return pruneReport{Pruned: done.Count(), First: done.Last + 1, Archive: done.Archive, Unshipped: done.Unshipped}, err
}

// beforeReport is where a command explains its question, leaving the output to any JSON.
func beforeReport(c *cli.Context) io.Writer {
	if c.Bool("json") {
		return c.App.ErrWriter
	}
	return c.App.Writer
}

func printPruned(c *cli.Context, r pruneReport) error {
	w := c.App.Writer
	switch {
	case c.Bool("json"):
		return printJSON(c, r)
	case r.declined:
		fmt.Fprintln(w, "Nothing was changed.")
	case r.Pruned == 0 && r.Unshipped == "":
		fmt.Fprintln(w, "There is nothing to prune: the log does not start with a record that old.")
	case r.Pruned == 0:
		fmt.Fprintln(w, "There is nothing to prune yet.")
	default:
		fmt.Fprintf(w, "Pruned %s; the log now starts at record %d.\n", recordCount(r.Pruned), r.First)
	}
	if r.Archive != "" {
		fmt.Fprintf(w, "They are in %s.\n", redact.Visible(r.Archive))
	}
	if r.Unshipped != "" {
		fmt.Fprintf(w, "Records from %d on stay until %s has them. Ship them, or see: knotrust audit ship --forget\n",
			r.First, redact.Visible(r.Unshipped))
	}
	return nil
}
