package main

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// hoistFlags lets flags stand anywhere: it returns args as the command's names,
// then its flags, then its arguments. Whatever follows "--" stays an argument.
func hoistFlags(app *cli.App, args []string) []string {
	if len(args) < 2 {
		return args
	}
	names, subcommands := []string{args[0]}, app.Commands
	known := []cli.Flag{configFlag()} // it may stand before the command's name
	var flags, operands []string
	for rest := args[1:]; len(rest) > 0; rest = rest[1:] {
		word := rest[0]
		switch {
		case word == "--":
			operands = append(operands, rest[1:]...)
			rest = rest[:1]
		case len(word) > 1 && word[0] == '-':
			flags = append(flags, word)
			if !takesValue(known, word) {
				continue
			}
			if len(rest) == 1 {
				return slices.Concat(names, flags) // the parser reports the missing value
			}
			rest = rest[1:]
			flags = append(flags, rest[0])
		default:
			i := slices.IndexFunc(subcommands, func(c *cli.Command) bool { return c.HasName(word) })
			if i < 0 || len(operands) > 0 {
				operands = append(operands, word)
				continue
			}
			names, known, subcommands = append(names, word), subcommands[i].Flags, subcommands[i].Subcommands
		}
	}
	if len(operands) == 0 {
		return slices.Concat(names, flags)
	}
	return slices.Concat(names, flags, []string{"--"}, operands)
}

func takesValue(flags []cli.Flag, word string) bool {
	return slices.ContainsFunc(flags, func(f cli.Flag) bool {
		doc, ok := f.(cli.DocGenerationFlag)
		return ok && doc.TakesValue() && slices.Contains(f.Names(), strings.TrimLeft(word, "-"))
	})
}
