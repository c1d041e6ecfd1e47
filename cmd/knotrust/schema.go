package main

import (
	"fmt"

	"github.com/urfave/cli/v2"
)

func schemaCommand() *cli.Command {
	return &cli.Command{
		Name:     "schema",
		Usage:    "print the Cedar schema that policies are written against",
		Category: categoryPolicy,
		Description: `The schema holds the fixed model, your roles and labels, and an action for each
tool. The arguments of pinned tools are typed.

   knotrust schema
   knotrust schema --json > schema.json
   knotrust schema --write     # after adding a role or a label`,
		Flags: []cli.Flag{
			configFlag(),
			&cli.BoolFlag{Name: "json", Usage: "print Cedar's JSON form", DisableDefaultText: true},
			&cli.BoolFlag{Name: "write", Usage: "update the copy that editors read, beside the policies", DisableDefaultText: true},
		},
		Action: runSchema,
	}
}

func runSchema(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	if c.Bool("write") && c.Bool("json") {
		return usageError(c, fmt.Errorf("--write keeps the Cedar form; leave out --json"), false)
	}
	project, err := loadProject(c)
	if err != nil {
		return err
	}
	if c.Bool("write") {
		if err := project.WriteSchema(); err != nil {
			return err
		}
		fmt.Fprintln(c.App.Writer, "wrote", project.SchemaPath())
		return nil
	}
	s, err := project.Schema()
	if err != nil {
		return err
	}
	text := s.Cedar()
	if c.Bool("json") {
		if text, err = s.JSON(); err != nil {
			return err
		}
		text = append(text, '\n')
	}
	_, err = c.App.Writer.Write(text)
	return err
}
