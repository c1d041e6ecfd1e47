package redact

import (
	"cmp"
	"strings"
)

// assignment finds the value in NAME=value, name: value and "name": "value".
func assignment(s string, start, end int) span {
	i := end + quoteAt(s, end)
	if i > end && strings.HasPrefix(s[i:], "]") { // env["NAME"] = "value"
		if from := afterOperator(s, i+1); from > 0 && quoteAt(s, from) > 0 {
			i++
		}
	}
	i = skip(s, i, isBlank)
	if i == len(s) || s[i] != '=' && s[i] != ':' {
		return span{}
	}
	name := s[start:end]
	query := start > 0 && (s[start-1] == '?' || s[start-1] == '&')
	if !secretName(name) && (!query || !secretParameter(name)) && !isPwd(s, name, i) {
		return span{}
	}
	if strings.HasPrefix(s[i:], ":=") || strings.HasPrefix(s[i:], "=>") {
		i++
	}
	if i == end && s[i] == '=' {
		if strings.HasPrefix(s[i:], "==") {
			return span{}
		}
		if query {
			return valueAt(s, i+1, endsParameter)
		}
		return cmp.Or(connectionValue(s, start, i+1), valueAt(s, i+1, endsShellWord))
	}
	from := skip(s, i+1, isBlank)
	switch {
	case from == len(s) || s[from] == '=' || s[from] == ':':
		return span{}
	case isBlockScalar(s, from):
		return blockValue(s, start)
	case quoteAt(s, from) > 0:
		return valueAt(s, from, endsShellWord)
	case hasSuffixFold(name, "authorization") || hasSuffixFold(name, "cookie"):
		return valueAt(s, afterScheme(s, from), endsHeader)
	case from == i+1 && start > 0 && (s[start-1] == ':' || s[start-1] == '/'):
		return span{} // part of an ARN or an image name
	}
	value := valueAt(s, from, endsShellWord)
	if value.to > 0 && looksLikeCode(s, value) {
		return span{}
	}
	return value
}

// isPwd tells a password that is called "pwd" from the working folder. The operator is at i.
func isPwd(s, name string, i int) bool {
	if !oneOf(name, "pwd") {
		return false
	}
	from := skip(s, i+1, isBlank)
	value := s[from+quoteAt(s, from):]
	if len(value) <= 2 {
		return false
	}
	hasDrive := value[1:3] == `:\` || value[1:3] == ":/"
	return !hasDrive && strings.IndexByte("/\\~.$`%", value[0]) < 0
}

// connectionValue finds a value at i in "Server=db;Password=a b;", where only ";" ends
// one, or braces enclose it. Its name starts at start.
func connectionValue(s string, start, i int) span {
	name := s[start : i-1]
	if !strings.HasSuffix(strings.TrimRight(s[max(0, start-2):start], " "), ";") || isReference(s[i:]) || quoteAt(s, i) > 0 {
		return span{}
	}
	line, _, _ := strings.Cut(s[i:min(len(s), i+lookBack)], "\n")
	if n := strings.IndexByte(line, '}'); strings.HasPrefix(line, "{") && n > 1 {
		return span{i + 1, i + n}
	}
	if n := strings.IndexAny(line, `;"'`); n > 0 && line[n] == ';' && isUpper(name[0]) && isPlain(name) {
		return span{i, i + n}
	}
	return span{}
}

// blockValue returns the indented lines under the name at start.
func blockValue(s string, start int) span {
	lines := indented(s, start)
	if lines.from >= lines.to || isReference(s[lines.from:]) || strings.HasPrefix(s[lines.from:], "-----BEGIN") {
		return span{}
	}
	return lines
}

// isLiteralWord is true of the types and constants that stand where a secret could.
func isLiteralWord(text string) bool {
	switch text {
	case "", "|", "string", "str", "String", "bool", "boolean", "int", "number", "bytes",
		"nil", "null", "None", "undefined", "true", "false":
		return true
	}
	return false
}

// looksLikeCode reports whether an unquoted value after "name: " or "name = "
// is an expression, a type or prose rather than a literal.
func looksLikeCode(s string, value span) bool {
	text := strings.TrimRight(s[value.from:value.to], ",)}")
	if isLiteralWord(text) {
		return true
	}
	if strings.ContainsAny(text, "([{") && !hasDigit(text) || text[0] == '[' || text[0] == '{' {
		return true
	}
	if hasDigit(text) {
		return false
	}
	next := skip(s, value.to, isBlank)
	prose := next > value.to && next < len(s) && s[next] >= 'a' && s[next] <= 'z'
	return prose || strings.Contains(text, ".")
}

// valueAt returns the quoted or bare value at i. A reference to a variable or a
// command is no secret, and hiding it would hide what a shell line does.
func valueAt(s string, i int, ends func(byte) bool) span {
	n := quoteAt(s, i)
	quote := s[i : i+n]
	from := i + n
	if quote != "'" && isReference(s[from:]) {
		return span{}
	}
	to := from
	for ; to < len(s) && s[to] != '\n'; to++ {
		if quote == "'" && to > from && strings.HasPrefix(s[to:], "''") { // the string goes on
			to++
			continue
		}
		if n == 0 && ends(s[to]) || n > 0 && strings.HasPrefix(s[to:], quote) {
			break
		}
		if s[to] == '\\' && quote != "'" && to+1 < len(s) {
			if n == 0 && (s[to+1] == '"' || s[to+1] == 'n') {
				break
			}
			to++
		}
	}
	if to == from {
		return span{}
	}
	return span{from, to}
}

func isReference(s string) bool {
	if len(s) < 2 || s[0] != '$' {
		return false
	}
	name := s[1:skip(s, 1, isWord)]
	return s[1] == '(' || s[1] == '{' || name != "" && !isDigit(name[0]) && (name == strings.ToUpper(name) || secretName(name))
}

func afterScheme(s string, i int) int {
	end := skip(s, i, isWord)
	for _, scheme := range [...]string{"bearer", "basic", "token", "digest", "bot"} {
		if strings.EqualFold(s[i:end], scheme) {
			return skip(s, end, isBlank)
		}
	}
	return i
}
