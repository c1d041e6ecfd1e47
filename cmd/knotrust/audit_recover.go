package main

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/store"
)

func auditRecoverCommand() *cli.Command {
	return &cli.Command{
		Name: "recover", Usage: "make a damaged or restored log safe to use, at the cost of all grants and trust",
		Description: `Keeps the sound records, sets the rest aside and records that it did. What was
lost may have spent or revoked anything, so every grant, approval and trust ends.
Always run it with --restored after you restore a backup.

   knotrust audit recover               show what is wrong, and ask
   knotrust audit recover --restored    the same, even if the log looks sound`,
		Flags: []cli.Flag{
			baseKeyFlag(), configFlag(), jsonFlag(),
			&cli.BoolFlag{Name: "restored", Usage: "the log came from a backup", DisableDefaultText: true},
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
	report, err := offerRecovery(c, p, log)
	if err := errors.Join(err, log.Close()); err != nil {
		return err
	}
	out := c.App.Writer
	switch {
	case c.Bool("json"):
		err = printJSON(c, report)
	case !report.Damaged:
		fmt.Fprintln(out, "The log is sound; there is nothing to recover. If it came from a backup, run: knotrust audit recover --restored")
	case report.Recovered && report.Aside == "":
		fmt.Fprintln(out, "Recovered. Next, run: knotrust trust")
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

func offerRecovery(c *cli.Context, p *config.Project, log *store.Store) (recoverReport, error) {
	trusted, err := baseKeys(c, p)
	if err != nil {
		return recoverReport{}, err
	}
	found, err := log.Diagnose(c.Context, trusted...)
	switch {
	case err != nil || found == nil && !c.Bool("restored"):
		return recoverReport{}, err
	case found == nil:
		return offerReset(c, log)
	}
	const text = "The log is damaged: %s.\nRecovery keeps %s, sets the rest aside, and ends every grant, approval and trust.\n"
	kept := recordCount(found.Sound)
	if first, err := log.First(c.Context); err == nil && first > 1 && found.Sound >= first {
		kept = fmt.Sprintf("records %d to %d", first, found.Sound)
	}
	fmt.Fprintf(beforeReport(c), text, redact.Visible(found.Cause), kept)
	if agreed, err := agreeToRecover(c); !agreed {
		return recoverReport{Damaged: true, Damage: found}, err
	}
	found, err = log.Recover(c.Context, operator(), trusted...)
	return recoverReport{Damaged: found != nil, Recovered: found != nil, Damage: found}, err
}

// offerReset is for a log that looks sound, but came from a backup.
func offerReset(c *cli.Context, log *store.Store) (recoverReport, error) {
	size, err := log.Size(c.Context)
	if err != nil {
		return recoverReport{}, err
	}
	report := recoverReport{Damaged: true, Damage: &store.Damage{Cause: "it was restored from a backup", Sound: size}}
	fmt.Fprintln(beforeReport(c), "A backup lacks the latest uses and revocations, so recovery ends every grant, approval and trust.")
	if agreed, err := agreeToRecover(c); !agreed {
		return report, err
	}
	report.Recovered = true
	return report, log.Restored(c.Context, operator())
}

func agreeToRecover(c *cli.Context) (bool, error) {
	if c.Bool("yes") {
		return true, nil
	}
	return confirm(c, "Recover?")
}
