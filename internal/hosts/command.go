package hosts

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/shell"
	"mvdan.cc/sh/v3/syntax"

	"github.com/knotrust/knotrust/internal/hosts/table"
)

// Command is a command line that runs "knotrust hook".
type Command struct {
	Program string
	Host    table.Host
	// Config and Within are the values of those flags, or empty.
	Config, Within string
	// Observe, Contain and After say that the flag is there.
	Observe, Contain, After bool
	// Others are the flags that a person added.
	Others []string
}

// ParseCommand reads a hook's command line. It reports false for any other program's.
func ParseCommand(line string) (Command, bool) {
	words, err := shell.Fields(strings.TrimPrefix(line, "& "), nil)
	if err != nil || len(words) < 3 || !IsKnotrust(words[0]) || words[1] != "hook" {
		return Command{}, false
	}
	c := Command{Program: words[0]}
	values := map[string]*string{"--config": &c.Config, "--within": &c.Within}
	switches := map[string]*bool{"--observe": &c.Observe, "--contain": &c.Contain, "--after": &c.After}
	for i := 2; i < len(words); i++ {
		name, value, joined := strings.Cut(words[i], "=")
		host, unknown := Lookup(words[i])
		switch {
		case values[name] != nil && joined:
			*values[name] = value
		case values[name] != nil && i+1 < len(words):
			i++
			*values[name] = words[i]
		case switches[name] != nil:
			*switches[name] = value != "false" && value != "0"
		case unknown == nil && c.Host == "" && !takesValue(words[i-1]):
			c.Host = host
		default:
			c.Others = append(c.Others, words[i])
		}
	}
	return c, c.Host != ""
}

// takesValue reports a flag whose value could be mistaken for the host's name.
func takesValue(flag string) bool {
	return flag == "--agent" || flag == "--profile" || flag == "--task"
}

// Words returns the program and its arguments.
func (c Command) Words() []string {
	words := []string{c.Program, "hook", string(c.Host)}
	if c.Config != "" {
		words = append(words, "--config", c.Config)
	}
	if c.Within != "" {
		words = append(words, "--within", c.Within)
	}
	if c.Observe {
		words = append(words, "--observe")
	}
	if c.Contain {
		words = append(words, "--contain")
	}
	if c.After {
		words = append(words, "--after")
	}
	return append(words, c.Others...)
}

// Line quotes the command for the shell in which its host runs hooks.
func (c Command) Line() (string, error) {
	words := c.Words()
	for i, word := range words {
		words[i] = filepath.ToSlash(word)
	}
	if runtime.GOOS != "windows" || c.Host == table.Claude {
		return Quote(words...)
	}
	for i, word := range words {
		words[i] = "'" + strings.ReplaceAll(word, "'", "''") + "'"
	}
	return "& " + strings.Join(words, " "), nil
}

// Quote joins words into a line for a POSIX shell.
func Quote(words ...string) (string, error) {
	var quoted []string
	for _, word := range words {
		text, err := syntax.Quote(word, syntax.LangPOSIX)
		if err != nil {
			return "", err
		}
		quoted = append(quoted, text)
	}
	return strings.Join(quoted, " "), nil
}

// IsKnotrust reports whether program is called knotrust, or is this program.
// Anybody can give a file that name, so it is no ground for trust; see [IsThisProgram].
func IsKnotrust(program string) bool {
	self, _ := os.Executable()
	return strings.TrimSuffix(filepath.Base(program), ".exe") == "knotrust" || program != "" && program == self
}

// IsThisProgram reports whether a host that is told to run program starts this very binary.
func IsThisProgram(program string) bool {
	self, _ := os.Executable()
	found, err := exec.LookPath(program)
	return err == nil && filepath.IsAbs(found) && SameFile(found, self)
}

// FlagValue returns the last value of a flag in either of its spellings, and whether it is there.
func FlagValue(args []string, flag string) (value string, found bool) {
	for i, arg := range args {
		if joined, ok := strings.CutPrefix(arg, flag+"="); ok {
			value, found = joined, true
		}
		if arg == flag && i+1 < len(args) {
			value, found = args[i+1], true
		}
	}
	return value, found
}
