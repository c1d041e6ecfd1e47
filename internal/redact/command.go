package redact

import "strings"

// Words returns a command's words as one text without secrets. A word's ends
// stand for the quotes that it has lost, so no secret takes the next word with it.
func Words(words []string) string {
	clean := make([]string, len(words))
	var programs argv
	for i, word := range words {
		name, value, valued := strings.Cut(word, "=")
		spaced := strings.ContainsAny(word, " \t")
		switch from := programs.next(word, i == len(words)-1); {
		case from >= 0:
			shown, _ := Text(word[:from])
			clean[i] = shown + Mark
		case spaced && i > 0 && secretFlag(words[i-1]) && !isReference(word):
			clean[i] = Mark
		case spaced && valued && skip(name, 0, isWord) == len(name) && secretName(name) && !isReference(value):
			clean[i] = name + "=" + Mark
		case i == 0:
			clean[i], _ = Text(word)
		default:
			clean[i] = wordAfter(clean[i-1], word)
		}
	}
	return strings.Join(clean, " ")
}

// wordAfter redacts a word in the light of a flag or header before it.
func wordAfter(before, word string) string {
	if isFlag(before) || strings.HasSuffix(before, ":") || strings.HasSuffix(before, "=") || before == "Bearer" {
		text, _ := Text(before + " " + word)
		if rest, ok := strings.CutPrefix(text, before+" "); ok {
			return rest
		}
	}
	text, _ := Text(word)
	return text
}

// maxPrograms is how many programs one word can be an argument of.
const maxPrograms = 4

// argv follows a list of words, any of which may start a program's own.
type argv struct {
	words    []string
	programs []invocation
}

// invocation is a program whose arguments start at a word.
type invocation struct {
	known []*usage
	start int
}

// next takes another word, and returns where a secret starts in it, or -1.
func (a *argv) next(word string, final bool) int {
	if len(a.programs) > 0 {
		a.words = append(a.words, word)
	}
	for len(a.programs) > maxPrograms || len(a.programs) > 0 && len(a.words)-a.programs[0].start > maxWords {
		a.programs = a.programs[1:]
	}
	for _, p := range a.programs {
		if from := secretArgument(p.known, a.words[p.start:], final); from >= 0 {
			return from
		}
	}
	if len(word) <= lookBack {
		if known := usagesOf(word); known != nil {
			a.programs = append(a.programs, invocation{known, len(a.words)})
		}
	}
	return -1
}

// Printed is [Words] for a command in a line of which some command [ReadsSecret]:
// what it prints may be that secret.
func Printed(words []string) string {
	if len(words) > 1 && (words[0] == "echo" || words[0] == "printf") {
		return words[0] + " " + Mark
	}
	return Words(words)
}
