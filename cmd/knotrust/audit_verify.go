package main

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/chain"
	"github.com/knotrust/knotrust/internal/store"
)

func auditVerifyCommand() *cli.Command {
	return &cli.Command{
		Name: "verify", Usage: "check the chain, and name the first bad record", ArgsUsage: "[FILE...]",
		Description: `Checks this project's log, or exported files as one chain, which needs no project.
A FILE may be an archive's folder, or - for the input. Exits 0 if the log is
sound and 1 if it is not.

   knotrust audit verify
   knotrust audit verify --archive /srv/audit
   knotrust audit verify audit.jsonl --checkpoint checkpoints.txt --key signer.pub`,
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "checkpoint", TakesFile: true, Usage: "the log must hold what each checkpoint in `FILE` fixed"},
			&cli.StringSliceFlag{
				Name: "key", TakesFile: true,
				Usage: `trust what was signed by the public keys in ` + "`FILE`" + `, or by "ssh-ed25519 …", instead of the local key`,
			},
			&cli.StringFlag{Name: "archive", TakesFile: true, Usage: "start with the pruned records in `DIR`"},
			configFlag(), jsonFlag(),
		},
		Action: verifyLog,
	}
}

type verifyReport struct {
	OK bool `json:"ok"`
	// First is set for a pruned log, and Size is the number of its last record.
	First uint64 `json:"first,omitempty"`
	Size  uint64 `json:"size"`
	Head  string `json:"head,omitempty"`
	// Fixed is the last record that the given checkpoints cover. Unchecked counts those that end before the log starts.
	Fixed     uint64 `json:"fixed"`
	Unchecked int    `json:"unchecked,omitempty"`
	// Torn counts the bytes of an unfinished last line.
	Torn      int    `json:"torn,omitempty"`
	BadRecord uint64 `json:"bad_record,omitempty"`
	Error     string `json:"error,omitempty"`
}

// verification is one run of "audit verify".
type verification struct {
	c           *cli.Context
	trusted     []ed25519.PublicKey
	checkpoints []audit.Checkpoint
	report      verifyReport
}

func verifyLog(c *cli.Context) error {
	trusted, err := signerKeys(c)
	if err != nil {
		return err
	}
	checkpoints, err := givenCheckpoints(c, trusted)
	if err != nil {
		return err
	}
	v := verification{c: c, trusted: trusted, checkpoints: checkpoints}
	verify := v.ownLog
	if c.Args().Present() {
		verify = v.exports
	}
	if err := v.conclude(verify()); err != nil {
		return err
	}
	if err := v.print(); err != nil || v.report.OK {
		return err
	}
	return statusFindings
}

// conclude fills in the report. It returns an error that is no finding.
func (v *verification) conclude(span audit.Span, err error) error {
	r := &v.report
	_, later := errors.AsType[*chain.VersionError](err)
	if bad, ok := errors.AsType[*audit.RecordError](err); ok && !later {
		*r = verifyReport{Size: bad.Seq - 1, BadRecord: bad.Seq, Error: bad.Error(), Torn: r.Torn}
		return nil
	} else if err != nil {
		return err
	}
	*r = verifyReport{OK: true, Size: span.Last, Head: span.Head, Torn: r.Torn}
	if span.First > 1 {
		r.First = span.First
	}
	for _, checkpoint := range v.checkpoints {
		if checkpoint.Size >= span.First {
			r.Fixed = max(r.Fixed, checkpoint.Size)
		} else if checkpoint.Size > 0 {
			r.Unchecked++
		}
	}
	return nil
}

func (v *verification) print() error {
	r := v.report
	w := v.c.App.Writer
	if v.c.Bool("json") {
		return printJSON(v.c, r)
	}
	if !r.OK {
		fmt.Fprintln(w, "FAILED:", r.Error)
		if strings.Contains(r.Error, "key that is not trusted") {
			fmt.Fprintln(v.c.App.ErrWriter, keyHint)
		} else if !v.c.Args().Present() {
			fmt.Fprintln(v.c.App.ErrWriter, "knotrust: hint: see: knotrust audit recover --help")
		}
		return nil
	}
	first := max(r.First, 1)
	fmt.Fprintf(w, "OK: %s, head %s\n", recordCount(r.Size+1-first), r.Head)
	if first > 1 {
		const text = "It is verified from record %d on. A signed base record accounts for records 1 to %d, which were pruned.\n"
		fmt.Fprintf(w, text, first, first-1)
	}
	if r.Fixed > 0 {
		fmt.Fprintf(w, "A signed checkpoint fixes records %d to %d.\n", first, r.Fixed)
	} else if v.c.Args().Present() {
		fmt.Fprintln(w, "Without a checkpoint, a log that was cut short or rewritten to its end passes too.")
	}
	if r.Unchecked > 0 {
		fmt.Fprintf(w, "Checkpoints that fix only pruned records (%d) say nothing of the rest. They need --archive.\n", r.Unchecked)
	}
	if r.Torn > 0 {
		fmt.Fprintf(w, "The last line is torn: %d bytes were left unfinished, as by a crash. The next call sets them aside.\n", r.Torn)
	}
	return nil
}

func (v *verification) ownLog() (audit.Span, error) {
	ctx := v.c.Context
	p, log, err := openLog(v.c, true)
	if err != nil {
		return audit.Span{}, err
	}
	defer log.Close()
	for _, checkpoint := range v.checkpoints {
		if checkpoint.Project != p.Project {
			return audit.Span{}, fmt.Errorf("a checkpoint is for the project %q, and this is %q", checkpoint.Project, p.Project)
		}
	}
	known, err := log.Known(ctx)
	if err != nil {
		return audit.Span{}, err
	}
	var parts joinedFiles
	defer parts.Close()
	archived, err := v.openArchive(&parts, p.Project)
	if err != nil {
		return audit.Span{}, err
	}
	lines, err := log.ExportFrom(ctx, archived+1)
	if err != nil {
		return audit.Span{}, err
	}
	defer lines.Close()
	// These are only for the report and the bar. The verifier finds a bad last line.
	v.report.Torn, _ = log.Torn(ctx)
	total, _ := log.Size(ctx)
	if first, err := log.First(ctx); err == nil && archived == 0 && first <= total {
		total -= first - 1
	}
	shown, done := withProgress(v.c, io.MultiReader(&parts, lines), int64(total), countLines)
	defer done()
	local, _ := localKeys(false)
	return audit.VerifyPruned(shown, slices.Concat(v.trusted, local, p.ReplicaKeys()), append(known, v.checkpoints...)...)
}

// openArchive adds the files of any --archive, and returns their last record.
func (v *verification) openArchive(parts *joinedFiles, project string) (last uint64, err error) {
	if !v.c.IsSet("archive") {
		return 0, nil
	}
	paths, last, err := store.Archived(v.c.String("archive"), project)
	if err != nil {
		return 0, fmt.Errorf("--archive: %w", err)
	}
	parts.paths = paths
	return last, nil
}

func (v *verification) exports() (audit.Span, error) {
	parts := joinedFiles{input: v.c.App.Reader}
	defer parts.Close()
	if _, err := v.openArchive(&parts, ""); err != nil {
		return audit.Span{}, err
	}
	for _, path := range v.c.Args().Slice() {
		paths := []string{path}
		if info, err := os.Stat(path); err == nil && info.IsDir() && path != "-" {
			paths, _, err = store.Archived(path, "")
			if err != nil {
				return audit.Span{}, err
			}
		}
		parts.paths = append(parts.paths, paths...)
	}
	shown, done := withProgress(v.c, &parts, parts.size(), func(read []byte) int { return len(read) })
	defer done()
	return audit.VerifyPruned(shown, v.trusted, v.checkpoints...)
}
