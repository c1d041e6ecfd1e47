package main

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/store"
)

func explainCommand() *cli.Command {
	return &cli.Command{
		Name: "explain", Category: categoryReview, ArgsUsage: "[ID]",
		Usage: "say why a call was allowed or refused",
		Description: `Shows each request of the call, the policy that decided, the clause that failed
and what would allow it. The start of an id is enough.

   knotrust explain           the last refusal
   knotrust explain d-k3m9    a decision, or the call behind an approval`,
		Flags: []cli.Flag{configFlag(), jsonFlag()},
		Action: func(c *cli.Context) error {
			if err := wantArgs(c, 0, 1); err != nil {
				return err
			}
			_, log, err := openLog(c, true)
			if err != nil {
				return err
			}
			defer log.Close()
			e, err := gate.Find(c.Context, log, c.Args().First())
			if err != nil {
				return withPruneHint(c, log, err)
			}
			if c.Bool("json") {
				return printJSON(c, e.Item())
			}
			_, err = fmt.Fprint(c.App.Writer, e.Text())
			return err
		},
	}
}

func withPruneHint(c *cli.Context, log *store.Store, err error) error {
	first, _ := log.First(c.Context)
	if first <= 1 || !errors.Is(err, gate.ErrNotFound) {
		return err
	}
	return fmt.Errorf("%w\nknotrust: hint: records 1 to %d have been pruned", err, first-1)
}
