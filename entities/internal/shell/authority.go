package shell

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// An agent may run only the commands of knotrust that neither change authority
// nor show what the state folder hides. One that is not listed here is refused.
const (
	// openVerbs has explain, because each refusal names it.
	openVerbs = "check explain lint test prove diff doctor demo schema help version completion run"
	// groupVerbs print their help when they have no subcommand.
	groupVerbs = "grant audit task"
	// closedVerbs are the others, by which knotrust is recognised inside another program's words.
	closedVerbs = `trust approve approvals reject install uninstall init pin ui serve wrap hook
		allow import login logout undo report replay learn`
	// wideningFlags give a command that "knotrust run" starts other rules or roles than the agent's own.
	wideningFlags = "profile task role config trust agent observe"
)

// changesAuthority reports whether the words run a knotrust command that an agent may not.
func changesAuthority(words []word) bool {
	if !isKnotrust(words[0].text) {
		return false
	}
	args := texts(words[1:])
	verb, _ := nextVerb(args)
	if verb == "schema" && !allExact(words) {
		return true
	}
	return verb != "" && !isOpen(args)
}

// mentionsAuthority reports whether words that cannot be resolved seem to run such a command.
func mentionsAuthority(words []string) bool {
	text := strings.Join(words, " ")
	if !strings.Contains(strings.ToLower(text), "knotrust") {
		return false
	}
	tokens := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("'\"`()[],;|&", r) })
	for i, token := range tokens {
		if !isKnotrust(token) {
			continue
		}
		args := tokens[i+1 : min(i+32, len(tokens))]
		verb, _ := nextVerb(args)
		if in(verb, closedVerbs+" schema run "+groupVerbs) && !isOpen(args) {
			return true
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

func isOpen(args []string) bool {
	verb, rest := nextVerb(args)
	switch {
	case len(args) == 2 && len(rest) == 1 && in(rest[0], "--help -h"):
		return true
	case in(verb, groupVerbs):
		sub, _ := nextVerb(rest)
		return sub == "" || sub == "help" || verb == "audit" && sub == "verify"
	case verb == "run":
		if end := slices.Index(rest, "--"); end >= 0 {
			rest = rest[:end]
		}
		return args[0] == verb && !hasFlag(rest, wideningFlags)
	}
	return in(verb, openVerbs) && !hasFlag(args, "write w trust")
}

// hasFlag reports whether the arguments have one of the flags, with one dash or two.
func hasFlag(args []string, names string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		return strings.HasPrefix(arg, "-") && in(name, names)
	})
}
