package main

import (
	"errors"
	"fmt"
	"iter"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/tools/learn"
	"github.com/knotrust/knotrust/internal/tools/replay"
	"github.com/knotrust/knotrust/internal/tools/scaffold"
)

func learnCommand() *cli.Command {
	return &cli.Command{
		Name: "learn", Category: categoryPolicy,
		Usage: "draft a least-privilege policy, with test cases, from the logged calls",
		Description: `Run the agent behind wrap or hook with --observe first. The draft permits what
ran, but never a secret or protected path, and can replace your other permits.
Calls that are left out are listed on standard error. Only --write changes a
file, and it overwrites none. Exits 1 if there is nothing to propose.

   knotrust learn
   knotrust learn --since 2h --write
   knotrust learn --missing --name extra --write     only what is refused now`,
		Flags: append(loggedCallFlags(),
			&cli.BoolFlag{Name: "missing", Usage: "leave out what the policies already allow", DisableDefaultText: true},
			&cli.BoolFlag{Name: "cases", Usage: "print the test cases instead of the policy", DisableDefaultText: true},
			&cli.BoolFlag{Name: "write", Usage: "write NAME.cedar and NAME.test.toml in the policy folder", DisableDefaultText: true},
			&cli.StringFlag{Name: "name", Value: "learned", Usage: "use `NAME` for the files and at the start of each id"},
		),
		Action: withLoggedCalls(runLearn),
	}
}

func runLearn(c *cli.Context, p *config.Project, calls iter.Seq2[*replay.Call, error]) error {
	if err := learn.CheckName(c.String("name")); err != nil {
		return usageError(c, err, false)
	}
	if c.Bool("write") && !p.Files.HasRepository() {
		// A personal file would be in force before anyone had read it.
		return fmt.Errorf("this repository has no policy folder; read the printed draft, then save it in %s", p.Files.PersonalDir())
	}
	d, err := learn.From(p, calls, learn.Options{Name: c.String("name"), Missing: c.Bool("missing")})
	if err != nil {
		return err
	} else if d.Calls == 0 {
		return errNoLoggedCalls
	}
	if c.Bool("write") && d.Policy != "" {
		if err := writeDraft(p, d); err != nil {
			return err
		}
	}
	if c.Bool("json") {
		err = printJSON(c, d)
	} else {
		err = printDraft(c, d)
	}
	if err == nil && d.Policy == "" {
		return statusFindings
	}
	return err
}

// writeDraft writes both files or neither.
func writeDraft(p *config.Project, d *learn.Draft) error {
	create := func(name, text string) error {
		written, err := scaffold.Create(p.Files.Abs(name), text)
		if err == nil && !written {
			err = fmt.Errorf("%s exists; remove it, or choose another --name", name)
		}
		return err
	}
	if err := create(d.PolicyFile, d.Policy); err != nil || d.Cases == "" {
		return err
	}
	if err := create(d.CasesFile, d.Cases); err != nil {
		return errors.Join(err, os.Remove(p.Files.Abs(d.PolicyFile)))
	}
	return nil
}

func printDraft(c *cli.Context, d *learn.Draft) error {
	text := d.Policy
	switch {
	case d.Policy == "":
		fmt.Fprintln(c.App.ErrWriter, "knotrust: there is nothing to propose")
	case c.Bool("write"):
		text = "wrote " + d.PolicyFile + "\n"
		if d.Cases != "" {
			text += "wrote " + d.CasesFile + "\n"
		}
		text += "Read the policy, see what changes with \"knotrust replay\", then run \"knotrust trust\".\n"
	case c.Bool("cases"):
		text = d.Cases
	}
	_, err := fmt.Fprint(c.App.Writer, text)
	for _, o := range d.LeftOut {
		fmt.Fprintln(c.App.ErrWriter, redact.Visible(fmt.Sprintf("left out %d x %s (%s): %s", o.Count, o.Call, o.ID, o.Why)))
	}
	return err
}
