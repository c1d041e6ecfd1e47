package shell

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// The commands of knotrust that only report. Any other is taken to change authority.
const (
	reporting = "check explain lint test prove diff replay doctor demo approvals schema learn help version completion"
	// grouped only report with one of the subcommands in looking.
	grouped = "grant audit task"
	looking = "list show export verify help"
	// changing are the others, by which knotrust is recognised inside another program's words.
	changing = "trust approve reject install uninstall init pin ui serve wrap hook"
)

// changesAuthority reports whether the words run a knotrust command that may change authority.
func changesAuthority(words []word) bool {
	if !isKnotrust(words[0].text) {
		return false
	}
	verb, _ := nextVerb(texts(words[1:]))
	if in(verb, "schema learn") && slices.ContainsFunc(words, func(w word) bool { return w.kind != exact }) {
		return true
	}
	return verb != "" && !reports(texts(words[1:]))
}

// mentionsAuthority reports whether words that cannot be resolved seem to run such a command.
func mentionsAuthority(words []string) bool {
	text := strings.Join(words, " ")
	if !strings.Contains(strings.ToLower(text), "knotrust") {
		return false
	}
	tokens := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("'\"`()[],;|&", r) })
	for i, token := range tokens {
		if rest := tokens[i+1 : min(i+32, len(tokens))]; isKnotrust(token) {
			if verb, _ := nextVerb(rest); in(verb, changing+" schema learn "+grouped) && !reports(rest) {
				return true
			}
		}
	}
	return false
}

func isKnotrust(program string) bool {
	name, _, _ := strings.Cut(path.Base(strings.ReplaceAll(program, `\`, "/")), "@")
	return strings.TrimSuffix(strings.ToLower(name), ".exe") == "knotrust"
}

// nextVerb returns the first argument that is no flag, and those after it.
func nextVerb(args []string) (verb string, rest []string) {
	for i := 0; i < len(args); i++ {
		if in(args[i], "--config -config -c") {
			i++
		} else if !strings.HasPrefix(args[i], "-") {
			return args[i], args[i+1:]
		}
	}
	return "", nil
}

func reports(args []string) bool {
	verb, rest := nextVerb(args)
	if len(rest) == 1 && in(rest[0], "--help -h") && len(args) == 2 {
		return true
	}
	if in(verb, grouped) {
		sub, _ := nextVerb(rest)
		return sub == "" || in(sub, looking)
	}
	return in(verb, reporting) && !slices.ContainsFunc(args, func(arg string) bool {
		name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		return strings.HasPrefix(arg, "-") && in(name, "write w trust")
	})
}
