package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/gate/undo"
	"github.com/knotrust/knotrust/internal/redact"
)

func undoCommand() *cli.Command {
	return &cli.Command{
		Name: "undo", Category: categoryReview, ArgsUsage: "[ID]",
		Usage: "bring back files that a call destroyed and git cannot restore",
		Description: `Shows what it would bring back, and asks. ID is the start of a decision's id; without
one, it takes this workspace's last call that destroyed something. It leaves the files
that the call made, and asks again before it overwrites any newer work.

   knotrust undo --list
   knotrust undo d-3f9k --yes`,
		Flags: []cli.Flag{
			configFlag(), jsonFlag(),
			&cli.BoolFlag{Name: "list", Usage: "list the calls that have copies", DisableDefaultText: true},
			&cli.BoolFlag{Name: "yes", Aliases: []string{"y"}, Usage: "do not ask, and leave newer work alone", DisableDefaultText: true},
			&cli.BoolFlag{Name: "overwrite", Usage: "replace newer work too, after keeping a copy of it", DisableDefaultText: true},
		},
		Action: runUndo,
	}
}

func runUndo(c *cli.Context) error {
	if err := wantArgs(c, 0, 1); err != nil {
		return err
	}
	path, err := findConfig(c)
	if err != nil {
		return err
	}
	project, err := config.Locate(path)
	if err != nil {
		return err
	}
	shelf := gate.Shelf(project)
	packs, err := shelf.List()
	if err != nil {
		return err
	}
	if c.Bool("list") {
		return listPacks(c, packs)
	}
	pack, steps, err := undo.Choose(packs, c.Args().First(), project.Files.Main())
	if err != nil {
		return err
	}
	return bringBack(c, shelf, pack, steps)
}

func listPacks(c *cli.Context, packs []*undo.Pack) error {
	if len(packs) == 0 && !c.Bool("json") {
		fmt.Fprintln(c.App.Writer, "No copies are kept.")
	}
	for _, pack := range packs {
		if c.Bool("json") {
			if err := printJSON(c, pack); err != nil {
				return err
			}
			continue
		}
		files := undo.ShortName(pack.Workspace, pack.Files[0].Path)
		if more := len(pack.Files) - 1; more > 0 {
			files += fmt.Sprintf(" and %d more", more)
		}
		fmt.Fprintln(c.App.Writer, redact.Visible(describePack(pack)+"  ("+files+")"))
	}
	return nil
}

func describePack(pack *undo.Pack) string {
	return fmt.Sprintf("%s  %s  %s", pack.ID, pack.Time.Local().Format(time.DateTime), redact.Excerpt(pack.Text, 120))
}

var stepWords = map[undo.Status]string{
	undo.Missing:   "is gone, and would come back",
	undo.Replaced:  "would be as it was before the call",
	undo.Newer:     "may hold newer work",
	undo.Unchanged: "is as it was",
	undo.Blocked:   "cannot come back, since a folder or a link is in its way",
}

func bringBack(c *cli.Context, shelf undo.Shelf, pack *undo.Pack, steps []undo.Step) error {
	if err := printPlan(c, pack, steps); err != nil {
		return err
	}
	paths, err := choosePaths(c, steps)
	if err != nil {
		return err
	}
	again := undo.Call{
		ID: gate.NewID("u"), Text: "undo " + pack.ID, Undoes: pack.ID,
		Time: time.Now().UTC(), Workspace: pack.Workspace,
	}
	keeper := shelf.Keeper(pack.Workspace, func() undo.Call { return again })
	if err := errors.Join(pack.Restore(paths, keeper), keeper.Seal()); err != nil {
		return err
	}
	out := c.App.Writer
	if c.Bool("json") {
		out = c.App.ErrWriter
	}
	fmt.Fprintf(out, "Files brought back: %d.\n", len(paths))
	if keeper.HasCopies() {
		fmt.Fprintf(out, "To take that back: knotrust undo %s\n", again.ID)
	}
	left := len(steps) - len(paths) - len(pathsWith(steps, undo.Unchanged))
	if left == 0 {
		return nil
	}
	fmt.Fprintf(out, "Files left as they are: %d.\n", left)
	if newer := pathsWith(steps, undo.Newer); len(newer) > 0 && !slices.Contains(paths, newer[0]) {
		fmt.Fprintf(out, "To replace newer work too: knotrust undo %s --overwrite\n", pack.ID)
	}
	return statusFindings
}

func printPlan(c *cli.Context, pack *undo.Pack, steps []undo.Step) error {
	if c.Bool("json") {
		return printJSON(c, struct {
			undo.Call
			Files []undo.Step `json:"files"`
		}{pack.Call, steps})
	}
	fmt.Fprintln(c.App.Writer, redact.Visible(describePack(pack)))
	for _, step := range steps {
		fmt.Fprintf(c.App.Writer, "  %s %s\n", redact.Visible(undo.ShortName(pack.Workspace, step.Path)), stepWords[step.Status])
	}
	return nil
}

// choosePaths asks once about the files that lose nothing, and once about newer work.
func choosePaths(c *cli.Context, steps []undo.Step) ([]string, error) {
	paths, newer := pathsWith(steps, undo.Missing, undo.Replaced), pathsWith(steps, undo.Newer)
	if c.Bool("overwrite") {
		paths, newer = append(paths, newer...), nil
	}
	if c.Bool("yes") {
		return paths, nil
	}
	if len(paths) > 0 {
		if agreed, err := confirm(c, "Bring these files back?"); !agreed {
			return nil, err
		}
	}
	if len(newer) == 0 {
		return paths, nil
	}
	if agreed, _ := confirm(c, "Overwrite those that may hold newer work too?"); agreed { // no answer is a no
		paths = append(paths, newer...)
	}
	return paths, nil
}

func pathsWith(steps []undo.Step, statuses ...undo.Status) (paths []string) {
	for _, step := range steps {
		if slices.Contains(statuses, step.Status) {
			paths = append(paths, step.Path)
		}
	}
	return paths
}
