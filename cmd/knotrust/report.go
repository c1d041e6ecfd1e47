package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/inbox"
	"github.com/knotrust/knotrust/internal/text/period"
	"github.com/knotrust/knotrust/internal/tools/report"
)

func reportCommand() *cli.Command {
	return &cli.Command{
		Name: "report", Category: categoryReview,
		Usage: "sum up what agents changed, ran, reached and were refused",
		Description: `Shows each task, and then the prompts that came most often, each with the rule
that would end it.

   knotrust report
   knotrust report --since 7d --all`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "since", Usage: "from `TIME` on, such as 2h, 7d or 2030-01-02", DefaultText: "1d"},
			&cli.BoolFlag{Name: "all", Usage: "every project on this machine", DisableDefaultText: true},
			jsonFlag(), configFlag(),
		},
		Action: runReport,
	}
}

func runReport(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	since, err := momentFlag(c, "since")
	if err != nil {
		return usageError(c, err, false)
	}
	if !c.IsSet("since") {
		since = time.Now().Add(-period.Day)
	}
	reports, err := gatherReports(c, since)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printEachJSON(c, reports)
	}
	fmt.Fprintf(c.App.Writer, "Since %s\n", since.Local().Format(time.DateTime))
	for _, one := range reports {
		fmt.Fprint(c.App.Writer, "\n"+one.Text())
	}
	if len(reports) == 0 {
		fmt.Fprintln(c.App.Writer, "No agent made a call in this period.")
	}
	return nil
}

// gatherReports needs no workspace with --all.
func gatherReports(c *cli.Context, since time.Time) (reports []*report.Report, err error) {
	err = withLocal(c, func(local inbox.Local) error {
		reports, err = local.Reports(c.Context, since, c.Bool("all"))
		return err
	})
	if errors.Is(err, config.ErrNotFound) && c.Bool("all") {
		return inbox.OtherReports(c.Context, since, "")
	}
	return reports, err
}
