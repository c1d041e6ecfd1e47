package main

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/hosts/table"
)

// The scripts ask "completion --words". The library's own completion is off,
// since it runs a command line that holds "--".
//
//go:embed completion/*
var completionScripts embed.FS

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Category:  categoryStart,
		Usage:     "print the script that completes commands and flags in a shell",
		ArgsUsage: "bash|zsh|fish",
		Description: `Add one of these to your shell's start-up file:

   source <(knotrust completion bash)
   source <(knotrust completion zsh)
   knotrust completion fish | source`,
		Flags:  []cli.Flag{&cli.BoolFlag{Name: "words", Hidden: true}},
		Action: completion,
	}
}

func completion(c *cli.Context) error {
	if c.Bool("words") {
		for _, word := range nextWords(c.App, c.Args().Slice()) {
			fmt.Fprintln(c.App.Writer, word)
		}
		return nil
	}
	if err := wantArgs(c, 1, 1); err != nil {
		return err
	}
	script, err := completionScripts.ReadFile("completion/knotrust." + c.Args().First())
	if err != nil {
		return usageError(c, fmt.Errorf("unknown shell %q: want bash, zsh or fish", c.Args().First()), false)
	}
	_, err = c.App.Writer.Write(script)
	return err
}

// nextWords returns what may stand in place of the last word that was typed.
func nextWords(app *cli.App, typed []string) (words []string) {
	if len(typed) == 0 {
		return nil
	}
	before, last := typed[:len(typed)-1], typed[len(typed)-1]
	command := &cli.Command{Subcommands: app.Commands, Flags: app.Flags}
	for _, word := range before {
		if sub := command.Command(word); sub != nil {
			command = sub
		}
	}
	switch {
	case slices.Contains(before, "--"):
	case len(before) > 0 && strings.HasPrefix(before[len(before)-1], "-") && takesValue(command.Flags, before[len(before)-1]):
	case strings.HasPrefix(last, "-"):
		for _, flag := range command.VisibleFlags() {
			words = append(words, "--"+flag.Names()[0])
		}
	case strings.Contains(command.ArgsUsage, "HOST"):
		for _, host := range table.All() {
			words = append(words, string(host))
		}
	default:
		for _, sub := range command.VisibleCommands() {
			words = append(words, sub.Name)
		}
	}
	return words
}
