package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/store"
)

func auditCommand() *cli.Command {
	return &cli.Command{
		Name: "audit", Category: categoryReview,
		Usage: "read, verify, prune and ship the log of every decision",
		Description: `The log is a hash chain. A checkpoint kept elsewhere also exposes a log that was
cut short or rewritten.

   knotrust audit list --outcome deny --since 2h
   knotrust audit verify
   knotrust audit export > audit.jsonl`,
		Subcommands: []*cli.Command{
			auditListCommand(), auditExportCommand(), auditCheckpointCommand(), auditVerifyCommand(),
			auditPruneCommand(), auditShipCommand(), auditRecoverCommand(),
		},
	}
}

// openLog opens the log even if the policies are broken.
func openLog(c *cli.Context, readOnly bool) (*config.Project, *store.Store, error) {
	path, err := findConfig(c)
	if err != nil {
		return nil, nil, err
	}
	p, err := config.Locate(path)
	if err != nil {
		return nil, nil, err
	}
	log, err := gate.OpenStore(c.Context, p, readOnly)
	return p, log, err
}

// withLog runs a command that takes no arguments and only reads the log.
func withLog(action func(*cli.Context, *config.Project, *store.Store) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		if err := wantArgs(c, 0, 0); err != nil {
			return err
		}
		p, log, err := openLog(c, true)
		if err != nil {
			return err
		}
		defer log.Close()
		return action(c, p, log)
	}
}

func auditExportCommand() *cli.Command {
	return &cli.Command{
		Name: "export", Usage: "print the log as JSON Lines, byte for byte",
		Description: `Nothing is checked, so a damaged log can be exported too.

   knotrust audit export > audit.jsonl`,
		Flags: []cli.Flag{configFlag(), jsonFlag()},
		Action: withLog(func(c *cli.Context, _ *config.Project, log *store.Store) error {
			lines, err := log.Export(c.Context)
			if err != nil {
				return err
			}
			defer lines.Close()
			if _, err := io.Copy(c.App.Writer, lines); err != nil {
				return fmt.Errorf("the export is incomplete: %w", err)
			}
			return nil
		}),
	}
}

func auditCheckpointCommand() *cli.Command {
	return &cli.Command{
		Name: "checkpoint", Usage: "sign the log's present size and last hash",
		Description: `Keep the token where agents cannot write. Whoever has it and the public key can
tell whether a log still starts with exactly these records.

   knotrust audit checkpoint >> checkpoints.txt
   knotrust audit checkpoint --ssh-agent`,
		Flags: append(signerFlags(), configFlag(), jsonFlag(),
			&cli.BoolFlag{Name: "last", Usage: "print the latest automatic checkpoint instead", DisableDefaultText: true}),
		Action: withLog(printCheckpoint),
	}
}

func printCheckpoint(c *cli.Context, p *config.Project, log *store.Store) error {
	signer, release, err := openSigner(c)
	if err != nil {
		return err
	}
	defer release()
	if signer == nil {
		signer, err = keys.Local(p.State)
		if err != nil {
			return err
		}
	}
	var token string
	if c.Bool("last") {
		token, err = log.LastCheckpoint(c.Context)
	} else {
		token, err = log.Checkpoint(c.Context, signer)
	}
	if c.Bool("last") && errors.Is(err, fs.ErrNotExist) {
		return errors.New("there is no automatic checkpoint yet")
	} else if err != nil {
		return err
	}
	checkpoint, err := audit.OpenCheckpoint(token, keys.Public(signer))
	if err != nil {
		return err
	}
	if !c.Bool("last") && checkpoint.Size > 0 {
		// The copy beside the log is an extra, which a read-only archive goes without.
		if writable, err := gate.OpenStore(c.Context, p, false); err == nil {
			writable.RenewCheckpoint(c.Context)
			_ = writable.Close()
		}
	}
	if !c.Bool("json") {
		_, err = fmt.Fprintln(c.App.Writer, token)
		return err
	}
	return printJSON(c, struct {
		audit.Checkpoint
		Token string `json:"token"`
		Key   string `json:"key"`
	}{checkpoint, token, keys.FormatPublic(keys.Public(signer))})
}

func recordCount(n uint64) string {
	if n == 1 {
		return "1 record"
	}
	return fmt.Sprint(n, " records")
}
