package main

import (
	"bufio"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/chain"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/text/textfile"
)

func auditVerifyCommand() *cli.Command {
	return &cli.Command{
		Name: "verify", Usage: "check the chain, and name the first bad record", ArgsUsage: "[FILE]",
		Description: `Checks this project's log, or an exported FILE (- for the input), which needs no
project. Exits 0 if it is sound and 1 if it is not.

   knotrust audit verify
   knotrust audit verify audit.jsonl --checkpoint checkpoints.txt --key signer.pub`,
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "checkpoint", TakesFile: true, Usage: "the log must hold what each checkpoint in `FILE` fixed"},
			&cli.StringSliceFlag{Name: "key", TakesFile: true, Usage: "trust checkpoints signed by the public keys in `FILE`, or by \"ssh-ed25519 …\", instead of the local key"},
			configFlag(), jsonFlag(),
		},
		Action: verifyLog,
	}
}

type verifyReport struct {
	OK   bool   `json:"ok"`
	Size uint64 `json:"size"`
	Head string `json:"head,omitempty"`
	// Fixed is how many records the given checkpoints cover.
	Fixed     uint64 `json:"fixed"`
	BadRecord uint64 `json:"bad_record,omitempty"`
	Error     string `json:"error,omitempty"`
}

func verifyLog(c *cli.Context) error {
	if err := wantArgs(c, 0, 1); err != nil {
		return err
	}
	checkpoints, err := givenCheckpoints(c)
	if err != nil {
		return err
	}
	verify := verifyOwnLog
	if c.Args().Present() {
		verify = verifyExport
	}
	var report verifyReport
	report.Size, report.Head, err = verify(c, checkpoints)
	_, later := errors.AsType[*chain.VersionError](err)
	if bad, ok := errors.AsType[*audit.RecordError](err); ok && !later {
		report.Size, report.BadRecord, report.Error = bad.Seq-1, bad.Seq, bad.Error()
	} else if err != nil {
		return err
	} else {
		report.OK = true
		for _, checkpoint := range checkpoints {
			report.Fixed = max(report.Fixed, checkpoint.Size)
		}
	}
	if err := printVerified(c, report); err != nil || report.OK {
		return err
	}
	return statusFindings
}

func printVerified(c *cli.Context, r verifyReport) error {
	w := c.App.Writer
	switch {
	case c.Bool("json"):
		return printJSON(c, r)
	case !r.OK:
		fmt.Fprintln(w, "FAILED:", r.Error)
		if !c.Args().Present() {
			fmt.Fprintln(c.App.ErrWriter, "knotrust: hint: restore the log from a backup, or see: knotrust audit recover --help")
		}
		return nil
	}
	fmt.Fprintf(w, "OK: %s, head %s\n", recordCount(r.Size), r.Head)
	if r.Fixed > 0 {
		fmt.Fprintf(w, "A signed checkpoint fixes records 1 to %d.\n", r.Fixed)
	} else if c.Args().Present() {
		fmt.Fprintln(w, "Without a checkpoint, a log that was cut short or rewritten to its end passes too.")
	}
	return nil
}

func verifyOwnLog(c *cli.Context, checkpoints []audit.Checkpoint) (size uint64, head string, err error) {
	p, log, err := openLog(c, true)
	if err != nil {
		return 0, "", err
	}
	defer log.Close()
	for _, checkpoint := range checkpoints {
		if checkpoint.Project != p.Project {
			return 0, "", fmt.Errorf("a checkpoint is for the project %q, and this is %q", checkpoint.Project, p.Project)
		}
	}
	known, err := log.Known(c.Context)
	if err != nil {
		return 0, "", err
	}
	lines, err := log.Export(c.Context)
	if err != nil {
		return 0, "", err
	}
	defer lines.Close()
	total, _ := log.Size(c.Context) // only for the bar; Verify finds a bad last line
	shown, done := withProgress(c, lines, int64(total), countLines)
	defer done()
	return audit.Verify(shown, append(known, checkpoints...)...)
}

func verifyExport(c *cli.Context, checkpoints []audit.Checkpoint) (size uint64, head string, err error) {
	in, total := c.App.Reader, int64(0)
	if path := c.Args().First(); path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return 0, "", err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil {
			total = info.Size()
		}
		in = file
	}
	shown, done := withProgress(c, in, total, func(read []byte) int { return len(read) })
	defer done()
	return audit.Verify(textfile.NewReader(bufio.NewReaderSize(shown, 128<<10)), checkpoints...)
}

func givenCheckpoints(c *cli.Context) (checkpoints []audit.Checkpoint, err error) {
	if !c.IsSet("checkpoint") {
		if c.IsSet("key") {
			return nil, usageError(c, errors.New("--key checks checkpoints, and no --checkpoint is given"), false)
		}
		return nil, nil
	}
	trusted, err := checkpointKeys(c)
	if err != nil {
		return nil, err
	}
	for _, path := range c.StringSlice("checkpoint") {
		found, err := readItems(path, "checkpoint", func(token string) (audit.Checkpoint, error) {
			return audit.OpenCheckpoint(token, trusted...)
		})
		if err != nil {
			return nil, err
		}
		checkpoints = append(checkpoints, found...)
	}
	return checkpoints, nil
}

func checkpointKeys(c *cli.Context) (trusted []ed25519.PublicKey, err error) {
	for _, name := range c.StringSlice("key") {
		found := make([]ed25519.PublicKey, 1)
		if strings.HasPrefix(name, "ssh-ed25519 ") {
			found[0], err = keys.ParsePublic(name)
		} else {
			found, err = readItems(name, "public key", keys.ParsePublic)
		}
		if err != nil {
			return nil, fmt.Errorf("--key: %w", err)
		}
		trusted = append(trusted, found...)
	}
	if len(trusted) > 0 {
		return trusted, nil
	}
	home, err := config.Home()
	if err != nil {
		return nil, err
	}
	local, err := keys.LoadLocal(home)
	if errors.Is(err, os.ErrNotExist) {
		return nil, errors.New("there is no key to check the checkpoint with\nknotrust: hint: pass --key with what \"knotrust grant key\" prints for the signer")
	} else if err != nil {
		return nil, err
	}
	return []ed25519.PublicKey{keys.Public(local)}, nil
}

// readItems parses each line of a file that is neither blank nor a comment.
func readItems[T any](path, what string, parse func(string) (T, error)) (items []T, err error) {
	text, err := textfile.Read(path, 16<<20)
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		item, err := parse(line)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		items = append(items, item)
	}
	if len(items) == 0 {
		return nil, fmt.Errorf("%s holds no %s", path, what)
	}
	return items, nil
}
