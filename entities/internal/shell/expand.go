package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

const (
	blanks    = " \t\n"
	wildcards = "*?["
)

// piece is a part of a word, after substitution.
type piece struct {
	word
	// bare text is open to globbing, and if it was substituted to splitting too.
	bare, substituted bool
	// list is true for "$@" and its like, which split even in quotes.
	list bool
}

// fields expands words as the arguments of a command.
func (l *line) fields(w *world, words []*syntax.Word) []word {
	var all []word
	for _, raw := range words {
		for _, braced := range l.braces(raw) {
			pieces := l.pieces(w, l.tilde(*w, braced.Parts, false), "")
			if slices.ContainsFunc(pieces, func(p piece) bool { return p.kind != exact }) {
				field := inexact(pieces)
				field.text = written(braced.Parts)
				all = append(all, field)
				continue
			}
			for _, field := range split(pieces) {
				all = append(all, l.glob(*w, field)...)
			}
		}
	}
	return all
}

// scalar expands a word with no splitting or globbing, as in an assignment.
func (l *line) scalar(w *world, raw *syntax.Word) word {
	if raw == nil {
		return literal("")
	}
	value := join(l.pieces(w, l.tilde(*w, raw.Parts, true), ""))
	if value.kind != exact {
		value.text = written(raw.Parts)
	}
	return value
}

func (l *line) braces(raw *syntax.Word) []*syntax.Word {
	count := 0
	for _, part := range raw.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			count += strings.Count(lit.Value, "{")
		}
	}
	if count > maxDepth {
		l.err = errDeep
		return nil
	}
	braced := &syntax.Word{Parts: slices.Clone(raw.Parts)}
	if count == 0 || !syntax.SplitBraces(braced) {
		return []*syntax.Word{raw}
	}
	var words []*syntax.Word
	for next, err := range expand.BracesSeq(nil, braced) {
		if err != nil {
			l.spend(maxWork)
		}
		if l.err != nil || !l.spend(len(next.Parts)) {
			return nil
		}
		words = append(words, &syntax.Word{Parts: mergeLiterals(next.Parts)})
	}
	return words
}

// mergeLiterals undoes the cuts that brace expansion leaves, which a shell does not see.
func mergeLiterals(parts []syntax.WordPart) (merged []syntax.WordPart) {
	for _, part := range parts {
		if lit, ok := part.(*syntax.Lit); ok && len(merged) > 0 {
			switch last := merged[len(merged)-1].(type) {
			case *syntax.Lit:
				merged[len(merged)-1] = &syntax.Lit{Value: last.Value + lit.Value}
				continue
			case *syntax.ParamExp:
				if last.Short && (lit.Value == "" || syntax.ValidName("_"+lit.Value[:1])) {
					merged[len(merged)-1] = foreign // $a{b,c} is $ab $ac
				}
			}
		}
		merged = append(merged, part)
	}
	return merged
}

// foreign stands for a value that is not known.
var foreign = &syntax.ParamExp{Short: true, Param: &syntax.Lit{Value: "…"}}

// tilde replaces a leading ~, which may also follow NAME= in an argument.
func (l *line) tilde(w world, parts []syntax.WordPart, assigned bool) []syntax.WordPart {
	if len(parts) == 0 {
		return parts
	}
	lit, ok := parts[0].(*syntax.Lit)
	if !ok {
		return parts
	}
	before := ""
	text := lit.Value
	if name, value, ok := assignment(text); ok && !assigned {
		before = name + "="
		text = value
	}
	var home syntax.WordPart = &syntax.DblQuoted{Parts: []syntax.WordPart{foreign}}
	user, _, slash := strings.Cut(text, "/")
	switch {
	case !strings.HasPrefix(text, "~") || !slash && len(parts) > 1:
		return parts
	case user == "~" && variable(l.env, w, "HOME").kind == exact:
		home = &syntax.SglQuoted{Value: variable(l.env, w, "HOME").text}
	case user == "~+" && w.dir != "":
		home = &syntax.SglQuoted{Value: w.dir}
	}
	return append([]syntax.WordPart{&syntax.Lit{Value: before}, home, &syntax.Lit{Value: text[len(user):]}}, parts[1:]...)
}

// pieces substitutes the parts of a word. In quotes, escapes lists the
// characters that a backslash escapes; outside it is empty.
func (l *line) pieces(w *world, parts []syntax.WordPart, escapes string) (all []piece) {
	bare := escapes == ""
	for _, part := range parts {
		next := piece{bare: bare, substituted: true}
		switch part := part.(type) {
		case *syntax.Lit:
			l.spend(1 + len(part.Value)/64)
			all = append(all, unescape(part.Value, escapes)...)
			continue
		case *syntax.DblQuoted:
			all = append(append(all, piece{word: literal("")}), l.pieces(w, part.Parts, "$`\\\"")...)
			continue
		case *syntax.SglQuoted:
			next = piece{word: singleQuoted(part)}
		case *syntax.ParamExp:
			next.word, next.list = l.parameter(w, part)
		case *syntax.CmdSubst:
			if part.TempFile || part.ReplyVar {
				l.ask("this substitution can change the shell itself", "${ …; }")
			}
			next.word = l.list([]world{*w}, part.Stmts).out.value()
			if next.kind == exact {
				next.text = strings.TrimRight(next.text, "\n")
			}
		case *syntax.ProcSubst:
			next.word = word{kind: pipe, source: l.list([]world{*w}, part.Stmts).out}
		case *syntax.ArithmExp:
			l.arithmetic(w, part.X)
			next.kind = number
		default:
			l.ask("shells read this pattern in different ways", written([]syntax.WordPart{part}))
		}
		if !l.spend(1 + len(next.text)/16 + len(next.choices)) {
			return nil
		}
		all = append(all, next)
	}
	return all
}

func singleQuoted(part *syntax.SglQuoted) word {
	if !part.Dollar {
		return literal(part.Value)
	}
	var b strings.Builder
	for text := part.Value; ; {
		before, after, found := strings.Cut(text, `\`)
		b.WriteString(before)
		if !found || after == "" {
			return literal(b.String())
		}
		// Shells disagree on numeric escapes, so only the plain ones are read.
		at := strings.IndexByte(`ntr\'"e`, after[0])
		if at < 0 {
			return word{prefix: b.String()}
		}
		b.WriteByte("\n\t\r\\'\"\x1b"[at])
		text = after[1:]
	}
}

func unescape(text, escapes string) (all []piece) {
	for text != "" {
		before, after, found := strings.Cut(text, `\`)
		all = append(all, piece{word: literal(before), bare: escapes == ""})
		switch {
		case !found:
			return all
		case after == "":
			return append(all, piece{word: literal(`\`)})
		case after[0] == '\n':
		case escapes == "" || strings.Contains(escapes, after[:1]):
			all = append(all, piece{word: literal(after[:1])})
		default:
			all = append(all, piece{word: literal(`\` + after[:1])})
		}
		text = after[1:]
	}
	return all
}
