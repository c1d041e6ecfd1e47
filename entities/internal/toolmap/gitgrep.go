package toolmap

import (
	"regexp"
	"strings"
)

const gitGrepHint = `write the pattern as a plain POSIX one, with "\{" for a brace and no "(?", ` +
	`so that the search leaves out what git ignores`

// gitGrepMayFail reports whether git may refuse a search, so that the tool
// falls back on one that reads ignored files too.
func (x *expansion) gitGrepMayFail(e *Effect) bool {
	mayFail := false
	for _, pattern := range x.texts(e.GitGrep, true) {
		if strings.HasPrefix(pattern, "-") {
			x.doubt(`git would take the pattern for an option; write its first "-" as "[-]"`)
			mayFail = true
		}
		mayFail = mayFail || !isPlainPOSIX(pattern)
	}
	if e.Only == "" {
		return mayFail
	}
	for _, pathspec := range x.texts(e.Only, true) {
		mayFail = mayFail || strings.HasPrefix(pathspec, ":") || strings.HasPrefix(pathspec, "/") || strings.Contains(pathspec, "..")
	}
	return mayFail
}

const (
	// posixPart matches an anchor, a bounded repetition, or what stands for one character.
	posixPart = "(\\\\[bB<>`'])" + `|(\{\d\d?,?\})|` +
		`\\[^0-9[:cntrl:]]|\[\^?(?:a-z|A-Z|0-9|[^\[\]^:[:cntrl:]-])+-?\]|[^\\()\[{*+?|^$[:cntrl:]]`
	// posixMistake matches, in a skeleton, a part that was not understood, a
	// repetition of nothing, or an empty choice.
	posixMistake = `[^a()|^$*+?]|(^|[(|^$*+?])[*+?]|(^|[(|])([)|]|$)`
)

// isPlainPOSIX reports whether every system takes the text for an extended
// regular expression. It is false for some that they do.
func isPlainPOSIX(pattern string) bool {
	if len(pattern) > 1024 {
		return false
	}
	parts := regexp.MustCompile(posixPart)
	skeleton := parts.ReplaceAllStringFunc(pattern, func(part string) string {
		kinds := parts.FindStringSubmatch(part)
		switch {
		case kinds[1] != "":
			return "^"
		case kinds[2] != "":
			return "*"
		}
		return "a"
	})
	_, err := regexp.Compile(skeleton) // its parentheses must balance
	return err == nil && !regexp.MustCompile(posixMistake).MatchString(skeleton)
}
