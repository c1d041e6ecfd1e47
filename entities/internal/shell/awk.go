package shell

import (
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
)

// awkPowers are the names through which a program reaches past its input.
const awkPowers = "system ARGV ARGC ARGIND ENVIRON SYMTAB FUNCTAB PROCINFO extension"

// awk judges a program, which may run commands and open files.
func (c *call) awk(program string) {
	if strings.Contains(program, "\\\n") {
		c.doubt("awks join continued lines in different ways")
	}
	tokens := awkTokens(program)
	// text returns the token at i if it is a plain string that ends an expression.
	text := func(i int) (word, bool) {
		if i >= len(tokens) || !isPlainString(tokens[i]) || i+1 < len(tokens) && !endsExpression(tokens[i+1]) {
			return word{}, false
		}
		return literal(tokens[i][1 : len(tokens[i])-1]), true
	}
	printing := false
	reading := false
	unsure := false
	depth := 0
	for i, token := range tokens {
		switch {
		case token == awkUnsure:
			unsure = true
		case in(token, awkPowers) || token == "@" || token == "|":
			c.doubt("this awk program can run commands or read more than its input")
			for _, at := range []int{i - 1, i + 1, i + 2} {
				if command, ok := text(max(at, 0)); ok && in(token, "system |") {
					c.shellCode(command, nil)
				}
			}
		case token == "print" || token == "printf":
			printing = true
			depth = 0
		case token == "getline":
			reading = true
		case token == "(":
			depth++
		case token == ")":
			depth--
		case !unsure && (token == ";" || token == "}" || token == "\n" && depth <= 0 && i > 0 && !continuesLine(tokens[i-1])):
			printing = false
			reading = false
		case printing && (depth <= 0 || unsure) && in(token, "> >>"), reading && token == "<":
			switch file, ok := text(i + 1); {
			case !ok || unsure:
				c.doubt("this awk program opens a file that is not known")
			case token == "<":
				c.use(file, effect.Read)
			default:
				c.use(file, effect.Write)
			}
		}
	}
}

func isPlainString(token string) bool {
	return len(token) >= 2 && token[0] == '"' && !strings.Contains(token, `\`)
}

func endsExpression(token string) bool { return token == "\n" || in(token, "; } ) |") }

// continuesLine reports whether a newline after the token leaves the statement open.
func continuesLine(token string) bool { return token == "\n" || in(token, ", && || ? :") }

// expectsValue reports whether a slash after the token starts a regular expression, and is no division.
func expectsValue(token string) bool {
	end := token[len(token)-1]
	return in(token, "print printf return else do exit") || !isNameByte(end) && strings.IndexByte(`"]./`, end) < 0
}

// awkUnsure marks the place from which awks may disagree on what is quoted.
// After it, strings and regular expressions are read as code.
const awkUnsure = "\x00unsure"

func awkTokens(text string) (tokens []string) {
	sure := true
	last := ";"
	for text != "" {
		size := 1
		wasSure := sure
		switch b := text[0]; {
		case b == ' ' || b == '\t' || b == '\r':
			text = text[1:]
			continue
		case b >= '0' && b <= '9':
			size = len(text) - len(strings.TrimLeft(text, "0123456789."))
		case isNameByte(b):
			for size < len(text) && isNameByte(text[size]) {
				size++
			}
			// 1e3system(…) is a number and a call.
			if digits(strings.ReplaceAll(last, ".", "")) && size > 1 && strings.IndexByte("eExX", b) >= 0 {
				tokens = append(tokens, "@")
			}
		case len(text) > 1 && in(text[:2], "|| && >> >= <= ++ --"):
			size = 2
		case !sure:
		case b == '#':
			comment, _, _ := strings.Cut(text, "\n")
			text = text[len(comment):]
			continue
		case b == '"':
			size, sure = quotedEnd(text)
		case b == '/' && in(last, ") ++ -- length getline in case $ /"):
			sure = false
		case b == '/' && expectsValue(last):
			size, sure = quotedEnd(text)
		}
		if wasSure && !sure {
			tokens = append(tokens, awkUnsure)
		}
		last = text[:size]
		text = text[size:]
		tokens = append(tokens, last)
	}
	return tokens
}

// quotedEnd returns the length of the string or regular expression that starts the text.
func quotedEnd(text string) (size int, sure bool) {
	for i := 1; i < len(text) && text[i] != '\n'; i++ {
		switch {
		case text[i] == text[0]:
			return i + 1, true
		case text[i] == '\\':
			i++
		case text[i] == '[' && text[0] == '/':
			end := bracketEnd(text[i:])
			inside := text[i : i+end]
			hasSlash := strings.Contains(strings.ReplaceAll(inside, `\/`, ""), "/") || strings.Contains(inside, `\\/`)
			if hasSlash || strings.HasSuffix(inside, `\`) {
				return 1, false
			}
			i += end
		}
	}
	return 1, false
}

func isNameByte(b byte) bool {
	return b == '_' || b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z'
}

// jqPowers are the names through which a filter reaches past its input.
const jqPowers = "env ENV strenv envsubst import include modulemeta load* strload xmlload eval system"

// jq judges a filter of jq or yq, which may read the environment and other files.
func (c *call) jq(filter string) {
	for i := 0; i < len(filter); i++ {
		start := i
		for i < len(filter) && isNameByte(filter[i]) {
			i++
		}
		member := start > 0 && filter[start-1] == '.' && !strings.HasSuffix(filter[:start], "..")
		quoted := start > 0 && i < len(filter) && filter[start-1] == '"' && filter[i] == '"'
		if !member && !quoted && inPatterns(filter[start:i], jqPowers) {
			c.doubt("this filter can read the environment or other files")
		}
	}
}
