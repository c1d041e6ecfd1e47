package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/text/suggest"
	"github.com/knotrust/knotrust/internal/tools/importer"
)

func importCommand() *cli.Command {
	return &cli.Command{
		Name: "import", Category: categoryPolicy, ArgsUsage: "claude|codex [FILE]",
		Usage: "turn Claude Code's permissions or Codex's rules into policies, with test cases",
		Description: `Shows the policies, lists each rule that it leaves out and why, and asks before
it writes. A policy never allows more than its rule did. A project's shared rules
go to its policy folder, and your own to your own folders. The host's files stay
as they are. Exits 1 if it writes nothing.

   knotrust import claude                          the project's, the local and your own settings
   knotrust import codex ~/.codex/rules/default.rules --yes`,
		Flags: []cli.Flag{
			configFlag(), jsonFlag(),
			&cli.BoolFlag{Name: "yes", Aliases: []string{"y"}, Usage: "do not ask", DisableDefaultText: true},
		},
		Action: runImport,
	}
}

// importReport is the output of "import --json".
type importReport struct {
	*importer.Plan
	Written bool `json:"written"`
}

func runImport(c *cli.Context) error {
	if err := wantArgs(c, 1, 2); err != nil {
		return err
	}
	host := table.Host(c.Args().First())
	if !slices.Contains(importer.Hosts(), host) {
		return usageError(c, fmt.Errorf(`%q is not "claude" or "codex"%s`, host, suggest.Hint(host, importer.Hosts())), false)
	}
	p, err := loadProject(c)
	if err != nil {
		return err
	}
	sources, err := importSources(host, p.Dir, c.Args().Get(1))
	if err != nil {
		return err
	}
	plan, err := importer.NewPlan(p, sources)
	if err != nil {
		return err
	}
	out := c.App.Writer
	if c.Bool("json") {
		out = c.App.ErrWriter
	}
	for _, each := range plan.Imports {
		printImport(out, each)
	}
	for _, r := range plan.Overturned {
		fmt.Fprintln(out, redact.Visible(fmt.Sprintf("%s:%d: the case %q will no longer hold: %s", r.File, r.Line, r.Name, r.Failure)))
	}
	written, err := writeImports(c, out, p, plan)
	if err == nil && c.Bool("json") {
		err = printJSON(c, importReport{plan, written})
	}
	if err == nil && !written {
		return statusFindings
	}
	return err
}

func importSources(host table.Host, workspace, file string) ([]importer.Source, error) {
	if file == "" {
		return importer.Find(table.Current(), host, workspace), nil
	}
	path, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}
	// The workspace's path has no links in it, so this one may need the same to be found there.
	dir, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err == nil && strings.HasPrefix(dir+string(filepath.Separator), workspace+string(filepath.Separator)) {
		path = filepath.Join(dir, filepath.Base(path))
	}
	return []importer.Source{importer.At(table.Current(), host, workspace, path)}, nil
}

func printImport(w io.Writer, each *importer.Import) {
	if each.Cedar != "" {
		fmt.Fprintln(w, redact.VisibleLines(each.Cedar))
	}
	imported := 0
	for _, r := range each.Rules {
		rule := strings.TrimSpace(fmt.Sprintf("%s %s", r.Outcome, r.Text))
		place := fmt.Sprintf("%s:%d", redact.Visible(each.Source), r.Line)
		switch {
		case r.LeftOut != "":
			fmt.Fprintf(w, "%s: left out %s: %s\n", place, rule, r.LeftOut)
			continue
		case r.Note != "":
			fmt.Fprintf(w, "%s: imported %s, but %s\n", place, rule, r.Note)
		}
		imported++
	}
	fmt.Fprintf(w, "%s: %d of %d rules can be imported\n", redact.Visible(each.Source), imported, len(each.Rules))
	if each.Cedar != "" {
		fmt.Fprintf(w, "  to %s\n", redact.Visible(each.PolicyFile))
	} else if _, err := os.Lstat(each.PolicyFile); err == nil {
		fmt.Fprintf(w, "  so the earlier import in %s will be removed\n", redact.Visible(each.PolicyFile))
	}
	fmt.Fprintln(w)
}

// writeImports asks, writes, and trusts the repository's files if they were trusted just before.
func writeImports(c *cli.Context, out io.Writer, p *config.Project, plan *importer.Plan) (written bool, err error) {
	if !plan.HasWork() {
		fmt.Fprintln(out, "There are no rules to import.")
		return false, nil
	}
	agreed := c.Bool("yes")
	if !agreed {
		agreed, err = confirm(c, "Write these policies and put them in force?")
	}
	if err != nil || !agreed {
		fmt.Fprintln(out, "Nothing was written.")
		return false, err
	}
	_, wasTrusted, err := gate.Changes(c.Context, p)
	if err != nil {
		return false, err
	}
	if err := plan.Write(); err != nil {
		return false, err
	}
	inRepository := slices.ContainsFunc(plan.Imports, func(i *importer.Import) bool { return i.InRepository })
	if inRepository && wasTrusted {
		wasTrusted, err = trustImports(c, p, plan.Imports)
	}
	if inRepository && !wasTrusted {
		fmt.Fprintln(out, `Written. The repository's files have other changes too; review them all with "knotrust trust".`)
	} else {
		fmt.Fprintln(out, "Written and in force.")
	}
	for _, each := range plan.Imports {
		if each.Cases != "" {
			fmt.Fprintf(out, "To run the cases: knotrust test %s\n", redact.Visible(fromHere(each.CasesFile)))
		}
	}
	return true, err
}

// trustImports trusts the repository's files, unless anything but the imports has changed meanwhile.
func trustImports(c *cli.Context, before *config.Project, imports []*importer.Import) (trusted bool, err error) {
	after, err := loadProject(c)
	if err != nil {
		return false, err
	}
	others := func(p *config.Project) string {
		return config.Digest(slices.DeleteFunc(p.Files.All(), func(f config.File) bool {
			return slices.ContainsFunc(imports, func(i *importer.Import) bool { return i.PolicyFile == p.Files.Abs(f.Name) })
		}))
	}
	if others(before) != others(after) {
		return false, nil
	}
	err = gate.Trust(c.Context, after, operator())
	return err == nil, err
}
