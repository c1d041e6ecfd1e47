package hosts

import (
	"path/filepath"
	"strings"
)

// PrefixVariable names a program to which Claude Code gives each shell line. It
// takes no arguments of its own, so install writes a script.
const PrefixVariable = "CLAUDE_CODE_SHELL_PREFIX"

// PrefixName starts the name of that script.
const PrefixName = "knotrust-shell"

// The script lets a line pass only on a positive sign that it is not the agent's.
// If Claude Code's signs change, commands are refused and do not escape.
const (
	prefixStart = `#!/bin/sh
# knotrust's shell prefix for Claude Code, version 1. "knotrust install" writes it.
# The lines of hooks and MCP servers come here too, and run as they would without it.
case $AI_AGENT in *_agent) ;; *)
	case $1 in *'pwd -P >|'*) ;; *)
		case $AI_AGENT:$CLAUDE_PROJECT_DIR in *_harness:* | *:/*) exec /bin/sh -c "$1" ;; esac
	esac
esac
exec `
	prefixEnd = ` --shell="$1"` + "\n"
)

// PrefixScript returns the script that gives the agent's shell lines to the hook's command.
func PrefixScript(c Command) (string, error) {
	line, err := Quote(c.Words()...)
	return prefixStart + line + prefixEnd, err
}

// IsPrefix reports whether a value of [PrefixVariable] is one that install gave it.
func IsPrefix(path string) bool { return strings.HasPrefix(filepath.Base(path), PrefixName) }

// ReadPrefix returns the command in a script, if the file is one that [PrefixScript] made.
func ReadPrefix(path string) (Command, bool) {
	if !IsPrefix(path) {
		return Command{}, false
	}
	script, _ := Read(path) // one that cannot be read runs nothing
	line, starts := strings.CutPrefix(script.Text, prefixStart)
	line, ends := strings.CutSuffix(line, prefixEnd)
	command, ours := ParseCommand(line)
	return command, starts && ends && ours
}
