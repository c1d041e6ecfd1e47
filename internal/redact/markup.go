package redact

import "strings"

// maxBlock bounds the indented lines that one name can make secret.
const maxBlock = 64 << 10

// element finds the text in <password>text</password>, given the first name.
func element(s string, start, end int) span {
	name := s[start:end]
	if start == 0 || strings.IndexByte("<:.", s[start-1]) < 0 || !secretName(name) {
		return span{}
	}
	window := s[end:min(len(s), end+maxCommand)]
	attributes, content, _ := strings.Cut(window[:min(len(window), lookBack)], ">")
	if content == "" || strings.Contains(attributes, "<") {
		return span{}
	}
	from := len(attributes) + 1
	closer := "<"
	if strings.HasPrefix(window[from:], "<![CDATA[") {
		from += len("<![CDATA[")
		closer = "]]><"
	}
	text, rest, _ := strings.Cut(window[from:], closer)
	closing, _, _ := strings.Cut(rest[:min(len(rest), lookBack)], ">")
	value := strings.TrimSpace(text)
	if !strings.HasPrefix(closing, "/") || !strings.HasSuffix(closing, name) || isReference(value) || isLiteralWord(value) {
		return span{}
	}
	from += end + strings.Index(text, value)
	return span{from, from + len(value)}
}

// namedValue finds the value in name: DB_PASSWORD, value: X, however YAML, JSON,
// XML or HCL spells that. The word "name" or "key" ends at i.
func namedValue(s string, i int) span {
	near := s[:min(len(s), i+2*lookBack)]
	from := afterOperator(near, i)
	if from == 0 {
		return span{}
	}
	from += quoteAt(near, from)
	i = skip(near, from, isSettingName)
	if i == from || !secretName(near[from:i]) {
		return span{}
	}
	for range 6 {
		start := skip(near, i, func(c byte) bool { return !isLower(c|0x20) && c != '}' })
		if start > 0 && escapeAt(near, start-1) > 0 {
			i = start + 1
			continue
		}
		i = skip(near, start, isWord)
		word := near[start:i]
		switch {
		case isValueName(word) && afterOperator(near, i) > 0:
			return valueAt(s, afterOperator(near, i), func(c byte) bool { return endsPlainValue(c) || c == '<' || c == '}' })
		case word == "" || word == "valueFrom" || isKeyName(word) && near[start-1] != '/':
			return span{}
		}
	}
	return span{}
}

func isKeyName(word string) bool   { return oneOf(word, "name", "key", "ParameterKey", "OptionName") }
func isValueName(word string) bool { return oneOf(word, "value", "ParameterValue") }

// afterOperator passes the ":", "=" or ">" after a name that ends at i, or returns 0.
func afterOperator(s string, i int) int {
	i = skip(s, i+quoteAt(s, i), isBlank)
	if i == len(s) || s[i] != ':' && s[i] != '=' && s[i] != '>' {
		return 0
	}
	return skip(s, i+1, isBlank)
}

// indented returns the lines after the one with s[start] that are indented more than it.
func indented(s string, start int) span {
	column := start - strings.LastIndexByte(s[max(0, start-lookBack):start], '\n') - max(0, start-lookBack) - 1
	_, rest, _ := strings.Cut(s[start:min(len(s), start+maxBlock)], "\n")
	from := min(len(s), start+maxBlock) - len(rest)
	to := from
	for line := range strings.Lines(rest) {
		if skip(line, 0, isBlank) <= column {
			break
		}
		to += len(line)
	}
	return span{skip(s[:to], from, isBlank), from + len(strings.TrimRight(s[from:to], "\r\n"))}
}

// kubernetesSecret takes every value under the "data:" at s[start:end] of a Secret.
func (f *finder) kubernetesSecret(start, end int) {
	s := f.text
	if !strings.HasPrefix(s[end:], ":\n") && !strings.HasPrefix(s[end:], ":\r\n") {
		return
	}
	block := indented(s, start)
	if block.from >= block.to || !isSecretKind(s[max(0, start-4*lookBack):start], s[block.to:min(len(s), block.to+lookBack)]) {
		return
	}
	for i := block.from; i < block.to; {
		line, _, _ := strings.Cut(s[i:block.to], "\n")
		next := i + len(line)
		_, value, _ := strings.Cut(line, ": ")
		from := skip(s, next-len(value), isBlank)
		switch {
		case isBlockScalar(s, from):
			lines := indented(s, i)
			f.add(lines)
			next = max(next, lines.to)
		case value != "" && !strings.HasPrefix(s[from:], "{{"):
			f.add(valueAt(s, from, endsPlainValue))
		}
		i = skip(s, next, isSpace)
	}
}

// isSecretKind looks for the kind next to the data, where kubectl puts it, and then before.
func isSecretKind(before, after string) bool {
	kind, isNext := strings.CutPrefix(strings.TrimLeft(after, " \t\r\n"), "kind: ")
	if at := strings.LastIndex(before, "kind: "); !isNext && at >= 0 {
		kind = before[at+len("kind: "):]
	}
	return kind[:skip(kind, 0, isWord)] == "Secret"
}

// isBlockScalar reports whether YAML's "|" or ">" at i says that the value is on the next lines.
func isBlockScalar(s string, i int) bool {
	if i >= len(s) || s[i] != '|' && s[i] != '>' {
		return false
	}
	i = skip(s, i+1, func(c byte) bool { return c == '-' || c == '+' || c == '\r' })
	return i < len(s) && s[i] == '\n'
}

// argumentPair finds the second string in setenv("DB_PASSWORD", "X"), given the first.
func argumentPair(s string, start, end int) span {
	name := s[start:end]
	n := quoteAt(s, end)
	first := n > 0 && strings.HasPrefix(s[end+n:], ",") && strings.Contains(s[max(0, start-n-2):start], "(")
	if !first || isPlain(name) || !secretName(name) {
		return span{}
	}
	from := skip(s, end+n+1, isBlank)
	if quoteAt(s, from) == 0 {
		return span{}
	}
	value := valueAt(s, from, endsShellWord)
	closed := strings.HasPrefix(s[skip(s, value.to+quoteAt(s, value.to), isBlank):], ")")
	text := s[value.from:value.to]
	anotherName := strings.Contains(text, "_") && text == strings.ToUpper(text)
	if !closed || anotherName {
		return span{}
	}
	return value
}
