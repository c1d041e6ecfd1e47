package redact

import (
	"slices"
	"strings"
)

// lineNumbering is what tools put before each line of a file that they show.
const lineNumbering = " \t0123456789:→|"

// spaced finds a password that follows the word s[start:end] with only a blank
// between: in SQL, in .netrc, and in settings such as Redis's.
func spaced(s string, start, end int) span {
	word := s[start:end]
	from := skip(s, end, isBlank)
	switch {
	case from == len(s):
		return span{}
	case word == "BY" || word == "by" || word == "AS":
		return identifiedBy(s, start, from)
	case len(word) < len("passwd") || !passwordName(word) && word != "requirepass" && word != "masterauth":
		return span{}
	}
	before := s[max(0, start-lookBack):start]
	if literal := sqlLiteral(s, from); literal.to > 0 && strings.EqualFold(word, "password") && isSQL(before, word) {
		return literal
	}
	value := valueAt(s, from, isSpace)
	if value.to > 0 && (inNetrc(before, word) || word == strings.ToLower(word) && isSettingLine(s, before, value)) {
		return value
	}
	return span{}
}

func isSQL(before, keyword string) bool {
	before = strings.ToLower(before[strings.LastIndexByte(before, ';')+1:])
	return keyword == "PASSWORD" || strings.Contains(before, "create ") || strings.Contains(before, "alter ")
}

func identifiedBy(s string, start, from int) span {
	before := s[max(0, start-lookBack):start]
	lead := strings.ToLower(before[max(0, len(before)-len("identified with caching_sha2_password  ")):])
	if !strings.Contains(lead, "identified ") {
		return span{}
	}
	shouted := strings.Contains(before, "IDENTIFIED")
	if !shouted && !isSQL(before, "") && !strings.Contains(before, "grant ") {
		return span{}
	}
	if literal := sqlLiteral(s, from); literal.to > 0 {
		return literal
	}
	if word := s[from:skip(s, from, isWord)]; oneOf(word, "password", "random", "values") || !shouted && isPlain(word) {
		return span{}
	}
	return valueAt(s, from, endsShellWord)
}

// sqlLiteral returns the string at i, whose quotes may be escaped for a shell.
func sqlLiteral(s string, i int) span {
	isQuoting := func(c byte) bool { return c == '\'' || c == '"' || c == '\\' }
	if strings.HasPrefix(s[i:], "E'") || strings.HasPrefix(s[i:], "N'") {
		i++
	}
	from := skip(s, i, isQuoting)
	quote := s[i:from]
	if !strings.ContainsAny(quote, `'"`) || quote == "''" || from == len(s) || isSpace(s[from]) || isReference(s[from:]) {
		return span{}
	}
	line, _, _ := strings.Cut(s[from:min(len(s), from+lookBack)], "\n")
	if quote == "'" {
		line = strings.ReplaceAll(line, "''", "__") // a quote inside the string
	} else {
		quote = quote[:1]
	}
	if n := strings.Index(line, quote); n > 0 {
		return span{from, from + n}
	}
	return span{}
}

// inNetrc reports whether the words before a password's name are those of a .netrc.
func inNetrc(before, word string) bool {
	if word != "password" {
		return false
	}
	fields := strings.Fields(strings.ReplaceAll(before, `\n`, " "))
	n := len(fields)
	startsLine := strings.HasSuffix(strings.TrimRight(before, lineNumbering), "\n")
	if n > 2 && startsLine && isDigit(fields[n-1][0]) && fields[n-2] != "login" {
		fields = slices.Delete(fields, n-1, n) // a line's number
		n--
	}
	if n < 2 {
		return false
	}
	entry := strings.Contains(before, "machine ") || strings.Contains(before, "machine\t") || strings.Contains(before, "default")
	return strings.HasSuffix(fields[n-2], "login") && entry || strings.HasSuffix(fields[n-2], "machine") && !isPlain(fields[n-1])
}

// isSettingLine is true of a line with only a name, and a value that is no word or type.
func isSettingLine(s, before string, value span) bool {
	lead := before[strings.LastIndexByte(before, '\n')+1:]
	rest := skip(s, value.to+quoteAt(s, value.to), isBlank)
	text := s[value.from:value.to]
	alone := strings.Trim(lead, lineNumbering) == "" && (rest == len(s) || s[rest] == '\r' || s[rest] == '\n')
	isCode := strings.ContainsAny(text, "[(") || strings.HasPrefix(text, "=") || isNumberType(text)
	return alone && !isCode && len(text) >= 6 && (hasDigit(text) || quoteAt(s, value.to) > 0)
}

func isNumberType(text string) bool {
	return oneOf(strings.TrimRight(text, "0123456789"), "uint", "float")
}

// passwordFile finds the last field in a line of .pgpass, given its port at s[start:end].
func passwordFile(s string, start, end int) span {
	if end-start < 4 || end-start > 5 || start < 2 || s[start-1] != ':' || skip(s, start, isDigit) != end {
		return span{}
	}
	line := s[end+1 : skip(s[:min(len(s), end+lookBack)], end, func(c byte) bool { return !isSpace(c) && c != '"' && c != '\'' })]
	fields := strings.SplitN(line, ":", 3)
	isName := func(field string) bool {
		return field == "*" || field != "" && isLower(field[0]) && skip(field, 0, isDotted) == len(field)
	}
	if len(fields) < 3 || !isName(fields[0]) || !isName(fields[1]) || s[start+1:end] != "432" && s[start:start+3] != "543" {
		return span{}
	}
	to := end + 1 + len(line)
	return span{to - len(fields[2]), to}
}
