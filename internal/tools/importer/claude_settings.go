package importer

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/audit"
)

const moreFolders = "additionalDirectories"

var ruleLists = []string{"allow", "ask", "deny", moreFolders}

// readClaude reads the permissions in Claude Code's settings. Like Claude Code,
// it takes only plain JSON, with no comments.
func (s Source) readClaude(text []byte) (rules []*Rule, err error) {
	decoder := jsontext.NewDecoder(bytes.NewReader(text))
	lines := lineCounter{text: text}
	for first := true; ; first = false {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return rules, nil
		}
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return nil, s.mistake(lines.at(syntax.ByteOffset), "this is not plain JSON: %v", syntax.Err)
		}
		if err != nil {
			return nil, err
		}
		line := lines.at(decoder.InputOffset())
		kind := token.Kind()
		if first && kind != '{' || !first && isTopLevel(decoder, kind) {
			return nil, s.mistake(line, "the settings must be one JSON object")
		}
		if !startsValue(decoder, kind) {
			continue
		}
		rule, err := s.claudeValue(slices.Collect(decoder.StackPointer().Tokens()), token, line)
		if err != nil {
			return nil, err
		}
		if rule != nil {
			rules = append(rules, rule)
		}
	}
}

// isTopLevel reports whether the token that was just read starts a value outside every object.
func isTopLevel(decoder *jsontext.Decoder, kind jsontext.Kind) bool {
	if kind == '{' || kind == '[' {
		return decoder.StackDepth() == 1
	}
	return kind != '}' && decoder.StackDepth() == 0
}

// startsValue is false if the token that was just read is a member's name or a closing bracket.
func startsValue(decoder *jsontext.Decoder, kind jsontext.Kind) bool {
	container, count := decoder.StackIndex(decoder.StackDepth())
	isName := kind == '"' && container == '{' && count%2 == 1
	return !isName && kind != '}' && kind != ']'
}

// claudeValue returns the rule, if any, that starts with a token at a place in the settings.
func (s Source) claudeValue(place []string, token jsontext.Token, line int) (*Rule, error) {
	if len(place) == 0 || place[0] != "permissions" || len(place) < 3 && token.Kind() == 'n' {
		return nil, nil
	}
	isList := len(place) > 1 && slices.Contains(ruleLists, place[1])
	switch {
	case len(place) == 1 && token.Kind() != '{':
		return nil, s.mistake(line, `"permissions" must be an object with the lists "allow", "ask" and "deny"`)
	case len(place) == 2 && !isList:
		rule := newRule(line, "", place[1])
		rule.leaveOut("it is a setting and no rule; knotrust's profile decides what passes without one")
		return rule, nil
	case len(place) == 2 && token.Kind() != '[':
		return nil, s.mistake(line, "permissions.%s must be a list of strings", place[1])
	case len(place) != 3 || !isList:
		return nil, nil
	case token.Kind() != '"':
		return nil, s.mistake(line, "each entry of permissions.%s must be a string", place[1])
	case place[1] == moreFolders:
		return s.claudeFolder(line, token.String()), nil
	}
	return s.claudeRule(line, audit.Outcome(place[1]), strings.TrimSpace(token.String())), nil
}

// lineCounter finds the lines of offsets that never go back.
type lineCounter struct {
	text           []byte
	offset, breaks int
}

func (c *lineCounter) at(offset int64) int {
	end := max(c.offset, min(int(offset), len(c.text)))
	c.breaks += bytes.Count(c.text[c.offset:end], []byte("\n"))
	c.offset = end
	return c.breaks + 1
}
