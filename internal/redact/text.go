// Package redact keeps credentials out of records, ids and messages, and makes
// untrusted text safe to show.
//
// It knows a secret by its shape or by the name in front of it. A password with
// neither is not found: redaction limits damage, and is no access control.
package redact

import "strings"

// Mark stands where a secret was.
const Mark = "[redacted]"

// Text replaces known token shapes, private keys, passwords in URLs and the
// values of secret names, headers and flags with [Mark], and counts them. It
// takes linear time, and allocates nothing when it finds nothing.
func Text(s string) (out string, count int) {
	var b strings.Builder
	copied := 0
	for i := 0; i < len(s); {
		if !isWord(s[i]) {
			i += max(1, escapeAt(s, i))
			continue
		}
		end := skip(s, i, isWord)
		secret := secretAt(s, i, end)
		i = max(end, secret.to)
		if secret.from >= secret.to || s[secret.from:secret.to] == Mark {
			continue
		}
		b.WriteString(s[copied:secret.from])
		b.WriteString(Mark)
		copied = secret.to
		count++
	}
	if count == 0 {
		return s, 0
	}
	b.WriteString(s[copied:])
	return b.String(), count
}

// span is a range of bytes; the zero value is none.
type span struct{ from, to int }

// secretAt returns the secret that the word s[start:end] is, or introduces.
func secretAt(s string, start, end int) span {
	word, rest := s[start:end], s[end:]
	if token := tokenAt(s, start, end); token.to > 0 {
		return token
	}
	if password := shortPassword(s, start, end); password.to > 0 {
		return password
	}
	switch {
	case rest == "":
		return span{}
	case strings.HasPrefix(rest, "://"):
		return userinfo(s, end+len("://"))
	case strings.HasSuffix(word, "-----BEGIN"):
		return privateKey(s, end)
	case word == "-u" || word == "--user" || word == "--proxy-user":
		return userPassword(s, end)
	case word == "Bearer":
		from := skip(s, end, isBlank)
		if to := skip(s, from, isBase64); to-from >= 16 && hasDigit(s[from:to]) {
			return span{from, to}
		}
		return span{}
	case word[0] == '-' && isBlank(rest[0]):
		if from := skip(s, end, isBlank); secretFlag(word) && from < len(s) && s[from] != '-' {
			return valueAt(s, from, endsShellWord)
		}
		return span{}
	}
	return assignment(s, start, end)
}

// assignment finds the value in NAME=value, name: value and "name": "value".
func assignment(s string, start, end int) span {
	i := skip(s, end+quoteAt(s, end), isBlank)
	if i == len(s) || s[i] != '=' && s[i] != ':' {
		return span{}
	}
	name := s[start:end]
	query := start > 0 && (s[start-1] == '?' || s[start-1] == '&')
	if !secretName(name) && (!query || !secretParameter(name)) {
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
		return valueAt(s, i+1, endsShellWord)
	}
	from := skip(s, i+1, isBlank)
	switch {
	case from == len(s) || s[from] == '=' || s[from] == ':':
		return span{}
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

// looksLikeCode reports whether an unquoted value after "name: " or "name = "
// is an expression, a type or prose rather than a literal.
func looksLikeCode(s string, value span) bool {
	text := strings.TrimRight(s[value.from:value.to], ",)}")
	switch text {
	case "", "|", "string", "str", "String", "bool", "boolean", "int", "number", "bytes", "nil", "null", "None", "undefined", "true", "false":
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
	quote, from := s[i:i+n], i+n
	if quote != "'" && isReference(s[from:]) {
		return span{}
	}
	to := from
	for ; to < len(s) && s[to] != '\n'; to++ {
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

// userinfo finds the password, or a token given as the user, in the authority at i.
func userinfo(s string, i int) span {
	authority := s[i:skip(s, i, func(c byte) bool { return c > ' ' && c != '/' && c != '"' })]
	at := strings.LastIndexByte(authority, '@')
	if at < 0 || strings.ContainsAny(authority[:at], "?#") && !strings.Contains(authority[:at], ":") {
		return span{}
	}
	if colon := strings.IndexByte(authority[:at], ':'); colon >= 0 {
		if isReference(authority[colon+1:]) {
			return span{}
		}
		if looksRandom(authority[:colon]) {
			return span{i, i + at}
		}
		return span{i + colon + 1, i + at}
	}
	if looksRandom(authority[:at]) {
		return span{i, i + at}
	}
	return span{}
}

// userPassword finds the password in "-u name:password". "-u 1000:1000" has none.
func userPassword(s string, end int) span {
	if !isBlank(s[end]) && s[end] != '=' {
		return span{}
	}
	value := valueAt(s, skip(s, end+1, isBlank), endsShellWord)
	name, password, _ := strings.Cut(s[value.from:value.to], ":")
	if password == "" || password == name || strings.HasPrefix(password, "//") || isReference(password) || skip(name, 0, isDigit) == len(name) && name != "" {
		return span{}
	}
	return span{value.to - len(password), value.to}
}

// privateKey finds the body of a PEM block whose "-----BEGIN" ends at i. With
// no end line, the rest of the text is the key.
func privateKey(s string, i int) span {
	label, _, ok := strings.Cut(s[i:min(len(s), i+64)], "-----")
	if !ok || !strings.Contains(label, "PRIVATE KEY") {
		return span{}
	}
	from := i + len(label) + len("-----")
	if from < len(s) && (s[from] == '"' || s[from] == '\'' || s[from] == '`') {
		return span{} // code that names the header
	}
	if n := strings.Index(s[from:], "-----END"); n >= 0 {
		return span{from, from + n}
	}
	return span{from, len(s)}
}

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
func isWord(c byte) bool   { return isLower(c|0x20) || isDigit(c) || c == '_' || c == '-' }
func isDotted(c byte) bool { return isWord(c) || c == '.' }
func isBase64(c byte) bool { return isDotted(c) || c == '+' || c == '/' || c == '=' || c == '~' }

func endsHeader(c byte) bool    { return c == '"' || c == '\'' || c == '\r' || c == '`' }
func endsShellWord(c byte) bool { return c <= ' ' || c == ';' || c == '|' || c == '&' || endsHeader(c) }
func endsParameter(c byte) bool { return endsShellWord(c) || c == '#' || c == ')' || c == '<' }

func hasDigit(s string) bool { return strings.ContainsAny(s, "0123456789") }

func looksRandom(s string) bool { return len(s) >= 20 && hasDigit(s) }
