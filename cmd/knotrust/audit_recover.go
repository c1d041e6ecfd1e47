package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/store"
)

func auditRecoverCommand() *cli.Command {
	return &cli.Command{
		Name: "recover", Usage: "make a damaged log usable again, at the cost of all grants and trust",
		Description: `Restore the log from a backup if you can. Otherwise this keeps the sound records,
sets the rest aside and records that it did. What was lost may have spent or
revoked anything, so every grant, approval and trust ends.

   knotrust audit recover          show what is wrong, and ask
   knotrust audit recover --yes    the same without asking`,
		Flags: []cli.Flag{
			configFlag(), jsonFlag(),
			&cli.BoolFlag{Name: "yes", Aliases: []string{"y"}, Usage: "do not ask", DisableDefaultText: true},
		},
		Action: recoverLog,
	}
}

type recoverReport struct {
	Damaged   bool `json:"damaged"`
	Recovered bool `json:"recovered"`
	*store.Damage
}

func recoverLog(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	p, log, err := openLog(c, false)
	if errors.Is(err, store.ErrDamaged) { // the local log, which vouches for a database
		log, err = gate.OpenLocalStore(c.Context, p)
	}
	if err != nil {
		return err
	}
	out := c.App.Writer
	if c.Bool("json") {
		out = c.App.ErrWriter
	}
	report, err := offerRecovery(c, log, out)
	if err = errors.Join(err, log.Close()); err != nil {
		return err
	}
	switch {
	case c.Bool("json"):
		err = printJSON(c, report)
	case !report.Damaged:
		fmt.Fprintln(out, "The log is sound; there is nothing to recover.")
	case report.Recovered:
		fmt.Fprintf(out, "Recovered; the rest is in %s. Next, run: knotrust trust\n", report.Aside)
	default:
		fmt.Fprintln(out, "Nothing was changed.")
	}
	if err == nil && report.Damaged && !report.Recovered {
		return statusFindings
	}
	return err
}

func offerRecovery(c *cli.Context, log *store.Store, out io.Writer) (recoverReport, error) {
	found, err := log.Diagnose(c.Context)
	if err != nil || found == nil {
		return recoverReport{}, err
	}
	fmt.Fprintf(out, "The log is damaged: %s.\nRecovery keeps %s, sets the rest aside, and ends every grant, approval and trust.\n",
		redact.Visible(found.Cause), recordCount(found.Sound))
	if !c.Bool("yes") {
		if agreed, err := confirm(c, "Recover?"); !agreed {
			return recoverReport{Damaged: true, Damage: found}, err
		}
	}
	found, err = log.Recover(c.Context, operator())
	return recoverReport{Damaged: found != nil, Recovered: found != nil, Damage: found}, err
}
