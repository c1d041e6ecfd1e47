package redact

import "strings"

// quoteAt returns the length of the quote at i. It may be escaped, as in JSON
// inside a string.
func quoteAt(s string, i int) int {
	switch {
	case i < len(s) && (s[i] == '"' || s[i] == '\''):
		return 1
	case strings.HasPrefix(s[i:], `\"`):
		return 2
	}
	return 0
}

// escapeAt returns the length of a written-out \n, \r or \t at i, whose letter
// is no part of the next word.
func escapeAt(s string, i int) int {
	if s[i] == '\\' && i+1 < len(s) && (s[i+1] == 'n' || s[i+1] == 'r' || s[i+1] == 't') {
		return 2
	}
	return 0
}

func skip(s string, i int, in func(byte) bool) int {
	for i < len(s) && in(s[i]) {
		i++
	}
	return i
}

func isDigit(c byte) bool  { return c-'0' < 10 }
func isLower(c byte) bool  { return c-'a' < 26 }
func isUpper(c byte) bool  { return c-'A' < 26 }
func isBlank(c byte) bool  { return c == ' ' || c == '\t' }
func isSpace(c byte) bool  { return c <= ' ' }
func isWord(c byte) bool   { return isLower(c|0x20) || isDigit(c) || c == '_' || c == '-' }
func isDotted(c byte) bool { return isWord(c) || c == '.' }
func isBase64(c byte) bool { return isDotted(c) || c == '+' || c == '/' || c == '=' || c == '~' }

func endsHeader(c byte) bool     { return c == '"' || c == '\'' || c == '\r' || c == '`' }
func endsShellWord(c byte) bool  { return c <= ' ' || c == ';' || c == '|' || c == '&' || endsHeader(c) }
func endsPlainValue(c byte) bool { return isSpace(c) || c == '"' }
func endsParameter(c byte) bool  { return endsShellWord(c) || c == '#' || c == ')' || c == '<' }

func hasDigit(s string) bool { return strings.ContainsAny(s, "0123456789") }

func looksRandom(s string) bool { return len(s) >= 20 && hasDigit(s) }
