package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/tools/lint"
)

func lintCommand() *cli.Command {
	return &cli.Command{
		Name: "lint", Category: categoryPolicy,
		Usage: "find mistakes in the policies and the configuration",
		Description: `Needs no state, key or server. Errors exit 1; warnings do too with --strict.
@lint_ignore("RULE") on a policy silences that rule for it.

   knotrust lint
   knotrust lint --strict --format github
   knotrust lint --format sarif > knotrust.sarif`,
		Flags: []cli.Flag{
			configFlag(), jsonFlag(),
			&cli.BoolFlag{Name: "strict", Usage: "fail on warnings too", DisableDefaultText: true},
			&cli.StringFlag{Name: "format", Value: "text", Usage: "print as `FORMAT`: text, json, github or sarif"},
		},
		Action: runLint,
	}
}

func runLint(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	format := c.String("format")
	if !slices.Contains([]string{"text", "json", "github", "sarif"}, format) {
		return usageError(c, fmt.Errorf("unknown format %q: want text, json, github or sarif", format), false)
	}
	if c.Bool("json") {
		if c.IsSet("format") && format != "json" {
			return usageError(c, fmt.Errorf("--json contradicts --format %s", format), false)
		}
		format = "json"
	}
	path, err := findConfig(c)
	if err != nil {
		return err
	}
	files, err := config.Read(path)
	if err != nil {
		return err
	}
	findings, err := lint.Run(files)
	if err != nil {
		return err
	}
	errorCount := 0
	for i, f := range findings {
		inLayer := slices.ContainsFunc(files.LayerFiles(), func(file config.File) bool { return file.Name == f.File })
		if !inLayer {
			findings[i].File = fromHere(files.Abs(f.File))
		}
		if f.Severity == lint.Error {
			errorCount++
		}
	}
	if err := printLint(c, format, findings); err != nil {
		return err
	}
	if format == "text" && len(findings) == 0 {
		fmt.Fprintf(c.App.Writer, "no findings in %d files\n", len(files.All())+len(files.LayerFiles()))
	} else if format == "text" {
		fmt.Fprintf(c.App.Writer, "\nerrors: %d, warnings: %d\n", errorCount, len(findings)-errorCount)
	}
	if errorCount > 0 || c.Bool("strict") && len(findings) > 0 {
		return statusFindings
	}
	return nil
}

func printLint(c *cli.Context, format string, findings []lint.Finding) error {
	switch format {
	case "text":
		return lint.WriteText(c.App.Writer, findings)
	case "github":
		return lint.WriteGitHub(c.App.Writer, findings)
	case "sarif":
		return lint.WriteSARIF(c.App.Writer, findings, c.App.Version)
	}
	for _, f := range findings {
		if err := printJSON(c, f); err != nil {
			return err
		}
	}
	return nil
}

// fromHere names a file as editors and CI expect: from the working directory.
func fromHere(file string) string {
	if here, err := os.Getwd(); err == nil {
		if here, err = filepath.EvalSymlinks(here); err == nil {
			if rel, err := filepath.Rel(here, file); err == nil {
				return filepath.ToSlash(rel)
			}
		}
	}
	return file
}
