package shell

import (
	"slices"
	"strings"
)

// kind is how much is known of a word.
type kind uint8

const (
	// opaque may be anything that starts with the word's prefix.
	opaque kind = iota
	exact
	// choice is one of a known set of names, none of which starts with a dash.
	choice
	// number is the word's prefix and then digits.
	number
	// ident names a revision or a package of the project: no flag, and no file.
	ident
	// pipe is a process substitution.
	pipe
)

// word is an argument after expansion.
type word struct {
	kind kind
	// text is the value if it is exact, and otherwise what was written.
	text    string
	prefix  string
	choices []string
	// loose is true when this stands for any number of words.
	loose bool
	// source is what a pipe carries.
	source stream
}

func literal(text string) word { return word{kind: exact, text: text} }

// oneOf returns a word that stands for any number of the names.
func oneOf(names []string) word {
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "-") || strings.Contains(name, "\n") }) {
		return word{loose: true}
	}
	return word{kind: choice, choices: names, loose: true}
}

func (w word) is(text string) bool { return w.kind == exact && w.text == text }

func (w word) equal(o word) bool {
	sameText := w.kind != exact || w.text == o.text
	return w.kind == o.kind && sameText && w.prefix == o.prefix && w.loose == o.loose && slices.Equal(w.choices, o.choices)
}

func (w word) numeric() bool {
	return w.kind == number && w.prefix == "" || w.kind == exact && digits(strings.TrimPrefix(w.text, "-"))
}

// dashed reports whether the word may start with a dash.
func (w word) dashed() bool {
	if w.kind == exact {
		return strings.HasPrefix(w.text, "-")
	}
	return strings.HasPrefix(w.prefix, "-") || w.kind == opaque && w.prefix == ""
}

// values returns every value that the word may have.
func (w word) values() (values []string, known bool) {
	if w.kind == exact {
		return []string{w.text}, true
	}
	return w.choices, w.kind == choice
}

// mapped returns the word with a change made to each value.
func (w word) mapped(change func(string) string) word {
	switch w.kind {
	case exact:
		return literal(change(w.text))
	case choice:
		names := make([]string, len(w.choices))
		for i, name := range w.choices {
			names[i] = change(name)
		}
		changed := oneOf(names)
		changed.text = w.text
		changed.loose = w.loose
		return changed
	}
	return word{text: w.text, loose: w.loose}
}

// contains reports whether some value has one of the characters.
func (w word) contains(chars string) bool {
	values, _ := w.values()
	return slices.ContainsFunc(values, func(value string) bool { return strings.ContainsAny(value, chars) })
}

func texts(words []word) []string {
	all := make([]string, len(words))
	for i, w := range words {
		all[i] = w.text
	}
	return all
}

func digits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
