package policyast

import (
	"iter"
	"strings"
	"unicode/utf8"
)

// A Token is a word, a string with its quotes, a /* comment */, or one other
// character. Columns count characters from 1.
type Token struct {
	Text         string
	Line, Column int
	offset       int
}

// Tokens returns the policy's tokens, placed in its file.
func (p *Policy) Tokens() iter.Seq[Token] { return scan(p.Text, p.Line, p.Column) }

// scan finds only as much structure as splitting and bounding need; cedar-go
// judges the rest.
func scan(text string, line, column int) iter.Seq[Token] {
	return func(yield func(Token) bool) {
		line, column := line, column
		for at := 0; at < len(text); {
			piece := text[at : at+pieceLength(text[at:])]
			blank := piece == " " || piece == "\t" || piece == "\n" || strings.HasPrefix(piece, "//")
			if !blank && !yield(Token{piece, line, column, at}) {
				return
			}
			for _, r := range piece {
				if column++; r == '\n' {
					line, column = line+1, 1
				}
			}
			at += len(piece)
		}
	}
}

func pieceLength(s string) int {
	switch {
	case isWord(s[0]):
		n := 1
		for n < len(s) && isWord(s[n]) {
			n++
		}
		return n
	case s[0] == '"':
		return stringLength(s)
	case strings.HasPrefix(s, "//"):
		comment, _, _ := strings.Cut(s, "\n")
		return len(comment)
	case strings.HasPrefix(s, "/*"):
		_, rest, _ := strings.Cut(s[2:], "*/")
		return len(s) - len(rest)
	}
	_, n := utf8.DecodeRuneInString(s)
	return n
}

// stringLength stops at the end of the line if the quote is never closed.
func stringLength(s string) int {
	escaped := false
	for n := 1; n < len(s); n++ {
		switch {
		case s[n] == '\n':
			return n
		case s[n] == '"' && !escaped:
			return n + 1
		}
		escaped = s[n] == '\\' && !escaped
	}
	return len(s)
}

func isWord(c byte) bool {
	return c == '_' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}
