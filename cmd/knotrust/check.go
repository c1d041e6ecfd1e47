package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/tools/calls"
)

func checkCommand() *cli.Command {
	return &cli.Command{
		Name: "check", Category: categoryStart, ArgsUsage: "SERVER/TOOL|CAPABILITY|shell [JSON | key=value…]",
		Usage: "say how a call would be answered, without running or spending anything",
		Description: `Judges the call on the files as they are, trusted or not, with the live grants,
task and history. Relative paths start at the workspace, or at --dir. A value
that is JSON, such as 5 or ["a"], is taken as JSON, and any other as text.
Exits 0 for allow, 1 for deny and 3 for ask.

   knotrust check shell command='cat .env'
   knotrust check filesystem/write_file path=src/app.go content=x
   knotrust check --profile review repo.write.files '{"path": "README.md"}'
   knotrust check --calls plan.jsonl    lines of {"server", "tool", "arguments"}; each
                                        allowed one counts as done for the next`,
		Flags: append(identityFlags(), configFlag(), jsonFlag(),
			&cli.StringSliceFlag{Name: "role", Usage: "add the role `NAME`"},
			&cli.BoolFlag{Name: "contained", Usage: "judge the call as if it ran in the sandbox", DisableDefaultText: true},
			&cli.StringFlag{Name: "map", Usage: "use the tool map `NAME` instead of the server's own"},
			&cli.StringFlag{Name: "dir", Usage: "judge the call as made in `FOLDER`", TakesFile: true},
			&cli.StringFlag{Name: "calls", Usage: "judge each line of `FILE`, or of the input for -", TakesFile: true},
		),
		Action: runCheck,
	}
}

// checkReport is a line of "check --json".
type checkReport struct {
	Outcome   audit.Outcome   `json:"outcome"`
	Reason    model.Reason    `json:"reason,omitempty"`
	Message   string          `json:"message,omitempty"`
	CallHash  string          `json:"call_hash,omitempty"`
	Requests  []audit.Request `json:"requests"`
	Grants    []string        `json:"grants,omitempty"`
	Contained bool            `json:"contained,omitempty"`
}

type checker struct {
	c    *cli.Context
	gate *gate.Gate
	dir  string
	seen map[audit.Outcome]bool
}

func runCheck(c *cli.Context) error {
	if c.IsSet("calls") == c.Args().Present() {
		return usageError(c, errors.New("name one call, or a file of them with --calls"), false)
	}
	opts := doorOptions(c, "check")
	opts.DryRun, opts.Identity.Roles = true, c.StringSlice("role")
	g, err := openGate(c, opts)
	if err != nil {
		return err
	}
	defer g.Close()
	k := &checker{c: c, gate: g, dir: c.String("dir"), seen: map[audit.Outcome]bool{}}
	if k.dir != "" && !filepath.IsAbs(k.dir) {
		k.dir = filepath.Join(g.Workspace(), k.dir)
	}
	if c.IsSet("calls") {
		err = k.file(c.String("calls"))
	} else {
		err = k.words(c.Args().Slice())
	}
	switch {
	case err != nil:
		return err
	case k.seen[audit.Deny]:
		return statusFindings
	case k.seen[audit.Ask]:
		return statusAsk
	}
	return nil
}

func (k *checker) words(words []string) error {
	call, err := calls.FromWords(words[0], words[1:])
	if err != nil {
		return usageError(k.c, err, false)
	}
	return k.print(k.decide(call), false)
}

// file answers every line, so that the answers line up with the calls.
func (k *checker) file(name string) error {
	in := k.c.App.Reader
	if name != "-" {
		f, err := os.Open(name)
		if err != nil {
			return err
		}
		defer f.Close()
		in = io.Reader(f)
	}
	var malformed []error
	for call, err := range calls.Read(in, name) {
		var d *gate.Decision
		if err == nil {
			d = k.decide(call)
		} else {
			malformed = append(malformed, err)
			d = k.gate.Refuse(k.c.Context, gate.Request{}, model.BadInput, err.Error())
		}
		if err := k.print(d, true); err != nil {
			return err
		}
	}
	if len(k.seen) == 0 {
		return fmt.Errorf("%s holds no call", name)
	}
	return errors.Join(malformed...)
}

func (k *checker) decide(call entities.Call) *gate.Decision {
	call.Dir, call.Map = k.dir, k.c.String("map")
	call.Sandbox = k.c.Bool("contained")
	return k.gate.Decide(k.c.Context, gate.Request{Call: call})
}

func (k *checker) print(d *gate.Decision, brief bool) error {
	k.seen[d.Outcome] = true
	if k.c.Bool("json") {
		return printJSON(k.c, checkReport{
			Outcome: d.Outcome, Reason: d.Reason, Message: d.Message, CallHash: d.CallHash,
			Requests: append([]audit.Request{}, d.Requests...), Grants: d.Grants, Contained: d.Contained,
		})
	}
	shown := d.Record()
	shown.ID = "" // it is in no log
	e := &gate.Explanation{Decision: shown}
	text := e.Text()
	if brief {
		text = e.Brief()
	}
	_, err := fmt.Fprint(k.c.App.Writer, text)
	return err
}
