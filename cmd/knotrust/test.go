package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/cedar"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/tools/suite"
)

func testCommand() *cli.Command {
	return &cli.Command{
		Name: "test", Category: categoryPolicy, ArgsUsage: "[FILE|FOLDER…]",
		Usage: "check that calls get the answers that your cases expect",
		Description: `Runs the .toml files in the policy folder, or those named. Each case starts with
no grants, task or history, whatever your log holds, and runs nothing.

   [[case]]
   call = "shell"
   arguments = { command = "cat .env" }
   outcome = "deny"

   knotrust test
   knotrust test --strict --junit report.xml
   knotrust test --run refund policies/billing.test.toml`,
		Flags: []cli.Flag{
			configFlag(), jsonFlag(),
			&cli.BoolFlag{Name: "strict", Usage: "also fail if no case exercises some policy", DisableDefaultText: true},
			&cli.BoolFlag{Name: "verbose", Aliases: []string{"v"}, Usage: "list the cases that pass too", DisableDefaultText: true},
			&cli.StringFlag{Name: "run", Usage: "run only the cases whose name holds `TEXT`"},
			&cli.StringFlag{Name: "junit", Usage: "also write JUnit XML to `FILE`", TakesFile: true},
		},
		Action: runTest,
	}
}

func runTest(c *cli.Context) error {
	p, err := loadProject(c)
	if err != nil {
		return err
	}
	folder, policies := suite.Subject(p)
	cases, err := chosenCases(c, p, folder)
	if err != nil {
		return err
	}
	p, release, err := suite.InWorkspace(p)
	if err != nil {
		return err
	}
	defer release()
	var results []suite.Result
	failed := 0
	for _, one := range cases {
		r := suite.Run(p, one)
		results = append(results, r)
		if !r.Passed {
			failed++
		}
		if c.Bool("json") {
			err = printJSON(c, r)
		} else if !r.Passed || c.Bool("verbose") {
			_, err = fmt.Fprint(c.App.Writer, r.Text())
		}
		if err != nil {
			return err
		}
	}
	idle := suite.Unexercised(policies, results)
	whole := !c.Args().Present() && !c.IsSet("run")
	if whole || c.Bool("strict") {
		if err := printUnexercised(c, p, idle); err != nil {
			return err
		}
	}
	if !c.Bool("json") {
		all := len(policies)
		fmt.Fprintf(c.App.Writer, "%d passed, %d failed; %d of %d policies exercised\n", len(results)-failed, failed, all-len(idle), all)
	}
	if c.IsSet("junit") {
		if err := writeJUnit(c.String("junit"), results); err != nil {
			return fmt.Errorf("--junit: %w", err)
		}
	}
	if failed > 0 || c.Bool("strict") && len(idle) > 0 {
		return statusFindings
	}
	return nil
}

func writeJUnit(path string, results []suite.Result) error {
	var report bytes.Buffer
	if err := suite.WriteJUnit(&report, results); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, report.Bytes(), 0o644)
}

func chosenCases(c *cli.Context, p *config.Project, folder string) ([]suite.Case, error) {
	places := c.Args().Slice()
	if len(places) == 0 {
		places = []string{fromHere(folder)}
	}
	var cases []suite.Case
	var mistakes []error
	for _, place := range places {
		files, err := suite.Find(place)
		if err != nil {
			return nil, err
		} else if len(files) == 0 {
			return nil, fmt.Errorf("there is no .toml file of cases in %s\nknotrust: hint: see knotrust test --help", place)
		}
		for _, file := range files {
			read, err := suite.Read(p, file, filepath.ToSlash(file))
			cases = append(cases, read...)
			mistakes = append(mistakes, err)
		}
	}
	if err := errors.Join(mistakes...); err != nil {
		return nil, err
	}
	cases = slices.DeleteFunc(cases, func(one suite.Case) bool { return !strings.Contains(one.Name, c.String("run")) })
	if len(cases) == 0 {
		return nil, fmt.Errorf("no case has %q in its name", c.String("run"))
	}
	return cases, nil
}

func printUnexercised(c *cli.Context, p *config.Project, policies []*cedar.Policy) error {
	type item struct {
		Unexercised string `json:"unexercised"`
		File        string `json:"file"`
		Line        int    `json:"line"`
	}
	for _, policy := range policies {
		file := policy.File
		if policy.Layer == "" {
			file = fromHere(p.Files.Abs(file))
		}
		if !c.Bool("json") {
			fmt.Fprintf(c.App.Writer, "%s:%d: no case exercises the policy %q\n", redact.Visible(file), policy.Line, policy.ID)
		} else if err := printJSON(c, item{policy.ID, file, policy.Line}); err != nil {
			return err
		}
	}
	return nil
}
