package main

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/tools/replay"
)

func replayCommand() *cli.Command {
	return &cli.Command{
		Name: "replay", Category: categoryPolicy,
		Usage: "show which logged calls the policies would now answer differently",
		Description: `Judges the calls in the audit log under the files as they are, trusted or not,
and runs nothing. Exits 1 if an answer changes or cannot be known. A call that
ran under --observe changes if it would be refused.

   knotrust replay
   knotrust replay --since 7d --tool filesystem
   knotrust replay --log audit.jsonl      from knotrust audit export`,
		Flags:  loggedCallFlags(),
		Action: withLoggedCalls(runReplay),
	}
}

func loggedCallFlags() []cli.Flag {
	return []cli.Flag{
		configFlag(), jsonFlag(),
		&cli.StringFlag{Name: "log", Usage: "read the exported log in `FILE`, or the input for -", TakesFile: true},
		&cli.StringFlag{Name: "since", Usage: "only calls from `TIME` on, such as 2h, 7d or 2030-01-02"},
		&cli.StringFlag{Name: "until", Usage: "only calls before `TIME`"},
		&cli.StringFlag{Name: "agent", Usage: "only those of the agent `NAME`"},
		&cli.StringFlag{Name: "task", Usage: "only those of the task `ID`"},
		&cli.StringFlag{Name: "tool", Usage: "only those of `NAME`: a tool, server, SERVER/TOOL or capability"},
	}
}

// withLoggedCalls reads loggedCallFlags.
func withLoggedCalls(action func(*cli.Context, *config.Project, iter.Seq2[*replay.Call, error]) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		if err := wantArgs(c, 0, 0); err != nil {
			return err
		}
		filter, err := recordFilter(c)
		if err != nil {
			return usageError(c, err, false)
		}
		p, err := loadProject(c)
		if err != nil {
			return err
		}
		return withReplayLog(c, p, filter.Since, func(log replay.Log) error { return action(c, p, replay.Calls(p, log, filter)) })
	}
}

// withReplayLog reads the export that --log names, or else the project's log since a time.
func withReplayLog(c *cli.Context, p *config.Project, since time.Time, use func(replay.Log) error) error {
	var log replay.Log
	var readErr error
	name := c.String("log")
	switch {
	case name == "-":
		log, readErr = replay.Exported(c.App.Reader, "input")
	case c.IsSet("log"):
		file, err := os.Open(name)
		if err != nil {
			return fmt.Errorf("--log: %w", err)
		}
		defer file.Close()
		log, readErr = replay.Exported(file, name)
	default:
		stored, err := gate.OpenStore(c.Context, p, true)
		if err != nil {
			return err
		}
		defer stored.Close()
		log = replay.Stored(c.Context, stored, since)
	}
	if readErr != nil {
		return readErr
	}
	return use(log)
}

var errNoLoggedCalls = errors.New("the log holds no such call\n" +
	"knotrust: hint: run the agent behind knotrust wrap or hook first; --observe refuses nothing")

func runReplay(c *cli.Context, _ *config.Project, calls iter.Seq2[*replay.Call, error]) error {
	s, err := replay.Summarize(calls)
	if err != nil {
		return err
	} else if s.Calls == 0 {
		return errNoLoggedCalls
	}
	for _, g := range s.Groups {
		if !c.Bool("json") {
			fmt.Fprint(c.App.Writer, g.Text())
		} else if err := printJSON(c, g); err != nil {
			return err
		}
	}
	if !c.Bool("json") {
		fmt.Fprintf(c.App.Writer, "%d calls: %d would change, %d unknown, %d the same, %d refused by no policy and skipped\n",
			s.Calls, s.Changed, s.Unknown, s.Same, s.Skipped)
	} else if err := printJSON(c, s.Totals); err != nil {
		return err
	}
	if s.Changed+s.Unknown > 0 {
		return statusFindings
	}
	return nil
}
