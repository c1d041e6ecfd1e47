package redact

import "strings"

// A command is read only so far, which keeps the whole scan linear.
const (
	maxWords   = 48
	maxCommand = 16 << 10
	maxStages  = 3
	freeWork   = 4096
	// lookBack bounds the search for what an earlier word says of this one.
	lookBack = 200
)

// command is the words of a simple command, as a shell would split them. The
// text around it may be prose, JSON or an outer pair of quotes.
type command struct {
	words []string
	// starts holds the offset of each word. Quotes around a whole word are left out.
	starts []int
	// end is the offset of whatever ended the command.
	end int
}

// readCommand reads from i on. In a text that is all programs' names, it reads
// nothing once that has cost far more than the text so far would.
func (f *finder) readCommand(i int) command {
	c := command{end: i}
	if f.work > freeWork+i/2 {
		return c
	}
	s := f.text[:min(len(f.text), i+maxCommand)]
	start := i
	for i = skipSpacing(s, i); len(c.words) < maxWords; i = skipSpacing(s, i) {
		end := shellWordEnd(s, i)
		if end == i {
			break
		}
		word := unquoted(s, span{i, end})
		c.words = append(c.words, s[word.from:word.to])
		c.starts = append(c.starts, word.from)
		i = end
	}
	c.end = i
	f.work += len(c.words) + (i-start)/64
	return c
}

// skipSpacing passes blanks and continued lines.
func skipSpacing(s string, i int) int {
	for {
		i = skip(s, i, isBlank)
		switch {
		case strings.HasPrefix(s[i:], "\\\n"):
			i += 2
		case strings.HasPrefix(s[i:], "\\\r\n"), strings.HasPrefix(s[i:], `\\\n`):
			i += 3 + strings.Count(s[i:i+3], `\\\`)
		default:
			return i
		}
	}
}

func shellWordEnd(s string, start int) int {
	i := start
	for i < len(s) {
		n := quoteAt(s, i)
		switch {
		case n > 0:
			closing := closingQuote(s, i, n)
			if closing < 0 || i > start && closesOuterQuote(s, i+n) {
				return i
			}
			i = closing + n
		case s[i] <= ' ' || strings.IndexByte(";|&<>`", s[i]) >= 0 || escapeAt(s, i) > 0:
			return i
		case s[i] == '\\' && i+1 < len(s) && s[i+1] > ' ':
			i += 2
		default:
			i++
		}
	}
	return i
}

// closingQuote returns the offset of the match for the n bytes of quote at i, or -1.
func closingQuote(s string, i, n int) int {
	quote := s[i : i+n]
	for i += n; i < len(s); i++ {
		if strings.HasPrefix(s[i:], quote) {
			return i
		}
		if s[i] == '\\' && quote != "'" {
			i++
		}
	}
	return -1
}

func closesOuterQuote(s string, after int) bool {
	return after == len(s) || s[after] <= ' ' || strings.IndexByte(",;)]}", s[after]) >= 0
}

// unquoted leaves out the quotes, if one pair of them is around the whole.
func unquoted(s string, word span) span {
	n := quoteAt(s[:word.to], word.from)
	if n > 0 && closingQuote(s[:word.to], word.from, n) == word.to-n {
		return span{word.from + n, word.to - n}
	}
	return word
}

// secretOf returns the ith word from an offset on, unless that is a reference.
func (c *command) secretOf(s string, i, from int) span {
	secret := unquoted(s, span{c.starts[i] + from, c.starts[i] + len(c.words[i])})
	if isReference(s[secret.from:]) {
		return span{}
	}
	return secret
}

// program looks at the command that the word s[start:end] may start.
func (f *finder) program(start, end int) {
	s := f.text
	name := s[start:end]
	if !isBlank(s[end]) && (strings.HasPrefix(s[end:], ".exe") || strings.HasPrefix(s[end:], ":set")) {
		end += 4
	}
	if end == len(s) || !isBlank(s[end]) || len(name) < 2 || len(name) > 16 {
		return
	}
	if name == "echo" || name == "printf" {
		f.piped(f.readCommand(end))
		return
	}
	known := usageIndex()[withoutVersion(name)]
	if known == nil {
		return
	}
	c := f.readCommand(end)
	for i := range c.words {
		if from := secretArgument(known, c.words[:i+1], i == len(c.words)-1); from >= 0 {
			f.add(c.secretOf(s, i, from))
		}
	}
}

// piped takes what is printed for a secret, if a later stage of the pipe reads one.
func (f *finder) piped(printed command) {
	s := f.text
	stage := printed
	for range maxStages {
		if !strings.HasPrefix(s[stage.end:], "|") || strings.HasPrefix(s[stage.end:], "||") {
			return
		}
		stage = f.readCommand(skip(s, stage.end+1, isSpace))
		if ReadsSecret(stage.words) {
			f.printed(printed)
			return
		}
	}
}

func (f *finder) printed(c command) {
	for i, word := range c.words {
		format := strings.HasPrefix(word, "%s") && len(word) <= len(`%s\\n%s\\n`)
		if !format && !listed("-n -e -ne -en -E --", " ", word) {
			f.add(c.secretOf(f.text, i, 0))
		}
	}
}

// hereText takes a here-string or here-document at i for a secret, if its command reads one.
func (f *finder) hereText(i int) {
	s := f.text
	before := s[max(0, i-lookBack):i]
	if !ReadsSecret(strings.Fields(before[strings.LastIndexAny(before, ";|&\n")+1:])) {
		return
	}
	isString := strings.HasPrefix(s[i:], "<<<")
	c := f.readCommand(skip(s, i, func(c byte) bool { return c == '<' || c == '-' }))
	if len(c.words) == 0 {
		return
	}
	if isString {
		f.add(c.secretOf(s, 0, 0))
		return
	}
	_, body, _ := strings.Cut(s[c.end:min(len(s), c.end+maxCommand)], "\n")
	from := min(len(s), c.end+maxCommand) - len(body)
	if n := strings.Index(body, "\n"+c.words[0]); n > 0 && !isReference(body) {
		f.add(span{from, from + n})
	}
}
