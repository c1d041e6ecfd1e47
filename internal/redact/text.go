// Package redact keeps credentials out of records, ids and messages, and makes
// untrusted text safe to show.
//
// It knows a secret by its shape, by the name that goes with it, or by its place
// in a known command. A password with none of these is not found: redaction
// limits damage, and is no access control.
package redact

import (
	"cmp"
	"slices"
	"strings"
)

// Mark stands where a secret was.
const Mark = "[redacted]"

// Text replaces each secret with [Mark], and counts them. It takes linear time.
func Text(s string) (out string, count int) {
	f := finder{text: s}
	f.scan()
	if len(f.found) == 0 {
		return s, 0
	}
	slices.SortFunc(f.found, func(a, b span) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(b.to, a.to)) })
	var b strings.Builder
	copied := 0
	for _, secret := range f.found {
		if secret.from >= copied {
			b.WriteString(s[copied:secret.from])
			b.WriteString(Mark)
			count++
		}
		copied = max(copied, secret.to)
	}
	b.WriteString(s[copied:])
	return b.String(), count
}

// span is a range of bytes; the zero value is none.
type span struct{ from, to int }

// finder collects the secrets in a text. They may overlap.
type finder struct {
	text  string
	found []span
	// work counts the words that were read ahead.
	work int
}

func (f *finder) add(secret span) {
	if secret.from < secret.to && f.text[secret.from:secret.to] != Mark {
		f.found = append(f.found, secret)
	}
}

func (f *finder) scan() {
	s := f.text
	for i := 0; i < len(s); {
		switch {
		case isWord(s[i]):
			end := skip(s, i, isWord)
			f.lookAhead(i, end)
			secret := secretAt(s, i, end)
			f.add(secret)
			i = max(end, secret.to)
		case s[i] == '<' && strings.HasPrefix(s[i:], "<<"):
			f.hereText(i)
			i = skip(s, i, func(c byte) bool { return c == '<' })
		default:
			i += max(1, escapeAt(s, i))
		}
	}
}

// lookAhead finds the secrets that the word s[start:end] announces from further
// off. What lies between is still scanned.
func (f *finder) lookAhead(start, end int) {
	s := f.text
	word := s[start:end]
	switch {
	case end == len(s):
	case isKeyName(word):
		f.add(namedValue(s, end))
	case word == "data" || word == "stringData":
		f.kubernetesSecret(start, end)
	case strings.HasPrefix(s[end:], "://"):
		f.add(webhook(s, end+len("://")))
	default:
		f.program(start, end)
	}
}

// secretAt returns the secret that the word s[start:end] is, or introduces.
func secretAt(s string, start, end int) span {
	if token := tokenAt(s, start, end); token.to > 0 || end == len(s) {
		return token
	}
	word := s[start:end]
	switch next := s[end]; {
	case strings.HasPrefix(s[end:], "://"):
		return userinfo(s, end+len("://"))
	case strings.HasSuffix(word, "-----BEGIN"):
		return privateKey(s, end)
	case word == "-u" || word == "--user" || word == "--proxy-user":
		return userPassword(s, end)
	case word == "Bearer":
		return bearerToken(s, end)
	case word[0] == '-' && isBlank(next):
		return flagValue(s, word, end)
	case next == ':' && isDigit(word[0]):
		return cmp.Or(passwordFile(s, start, end), assignment(s, start, end))
	case next == '>':
		return element(s, start, end)
	case isBlank(next):
		return cmp.Or(assignment(s, start, end), spaced(s, start, end), element(s, start, end))
	case next == '"' || next == '\'' || next == '\\':
		return cmp.Or(assignment(s, start, end), argumentPair(s, start, end))
	case next == ':' || next == '=':
		return assignment(s, start, end)
	}
	return span{}
}

func bearerToken(s string, i int) span {
	from := skip(s, i, func(c byte) bool { return isBlank(c) || c == ':' })
	to := skip(s, from, isBase64)
	if to-from < 16 || !hasDigit(s[from:to]) {
		return span{}
	}
	return span{from, to}
}

func flagValue(s, flag string, end int) span {
	from := skipSpacing(s, end)
	if !secretFlag(flag) || from == len(s) || s[from] == '-' {
		return span{}
	}
	return valueAt(s, from, endsShellWord)
}

// userPassword finds the password in "-u name:password". "-u 1000:1000" has none.
func userPassword(s string, end int) span {
	if !isBlank(s[end]) && s[end] != '=' {
		return span{}
	}
	value := valueAt(s, skip(s, end+1, isBlank), endsShellWord)
	name, password, _ := strings.Cut(s[value.from:value.to], ":")
	numeric := name != "" && skip(name, 0, isDigit) == len(name)
	if password == "" || password == name || strings.HasPrefix(password, "//") || isReference(password) || numeric {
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
