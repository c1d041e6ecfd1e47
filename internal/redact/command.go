package redact

import "strings"

// Words returns a command's words as one text without secrets. A word's ends
// stand for the quotes that it has lost, so no secret takes the next word with it.
func Words(words []string) string {
	clean := make([]string, len(words))
	for i, word := range words {
		name, value, valued := strings.Cut(word, "=")
		switch spaced := strings.ContainsAny(word, " \t"); {
		case spaced && i > 0 && secretFlag(words[i-1]) && !isReference(word):
			clean[i] = Mark
		case spaced && valued && skip(name, 0, isWord) == len(name) && secretName(name) && !isReference(value):
			clean[i] = name + "=" + Mark
		default:
			clean[i] = wordAfter(clean[:i], word)
		}
	}
	return strings.Join(clean, " ")
}

// wordAfter redacts a word in the light of the program, its subcommand and the word before.
func wordAfter(before []string, word string) string {
	var lead string
	for _, name := range before[:min(2, max(0, len(before)-1))] {
		if len(name) <= lookBack && !strings.HasPrefix(name, "-") && !strings.ContainsAny(name, ":= ") {
			lead += name + " "
		}
	}
	if len(before) > 0 {
		lead += before[len(before)-1] + " "
	}
	text, _ := Text(lead + word)
	rest, ok := strings.CutPrefix(text, lead)
	if !ok {
		rest, _ = Text(word)
	}
	return rest
}

// lookBack bounds the search for the program that a flag belongs to.
const lookBack = 200

// shortFlags hold a password for these programs, and something else for most.
var shortFlags = []struct {
	program, flag string
	// apart is true if the value may be the next word.
	apart bool
}{{"mysql", "-p", false}, {"mariadb", "-p", false}, {"sshpass ", "-p", true}, {" login ", "-p", true}, {"redis-cli ", "-a", true}}

// shortPassword finds the value of such a flag in the word s[start:end], or after it.
func shortPassword(s string, start, end int) span {
	if s[start] != '-' {
		return span{}
	}
	for _, short := range shortFlags {
		if !strings.HasPrefix(s[start:end], short.flag) {
			continue
		}
		command := s[max(0, start-lookBack):start]
		if !strings.Contains(command[strings.LastIndexAny(command, ";|&\n")+1:], short.program) {
			continue
		}
		from := start + len(short.flag)
		if short.apart {
			from = skip(s, from, isBlank)
		}
		return valueAt(s, from, endsShellWord)
	}
	return span{}
}
