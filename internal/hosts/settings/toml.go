package settings

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// table is TOML of any shape. The decoder tells no positions, so this file
// finds them by asking it which pieces of the text are whole.
type table = map[string]any

type tomlSyntax struct {
	text     string
	standard jsontext.Value
}

// statement is a table header, or a key with its value.
type statement struct {
	// table is the header in force, and key the whole path of what is defined.
	table, key Path
	header     bool
	// start and end bound its lines; from and to bound its value.
	start, from, to, end int
}

func parseTOML(text string) (*tomlSyntax, error) {
	content := table{}
	_, err := toml.Decode(text, &content)
	if bad, ok := errors.AsType[toml.ParseError](err); ok {
		return nil, fmt.Errorf("line %d: %s", bad.Position.Line, bad.Message)
	} else if err != nil {
		return nil, err
	}
	standard, err := json.Marshal(content)
	return &tomlSyntax{text, standard}, err
}

func (s *tomlSyntax) plain() jsontext.Value { return s.standard }

// firstKey returns the first key that text defines, and whether text is whole.
func firstKey(text string) (Path, bool) {
	meta, err := toml.Decode(text, &table{})
	if err != nil || len(meta.Keys()) == 0 {
		return nil, err == nil
	}
	return Path(meta.Keys()[0]), true
}

// wholeUpTo returns the first place at or after from where text has sep, and what
// stands before it is whole once suffix is added. It is len(text) if there is none.
func wholeUpTo(text string, from int, sep byte, suffix string) int {
	for i := from; i < len(text); i++ {
		if text[i] == sep {
			if _, whole := firstKey(strings.TrimSuffix(text[:i], "\r") + suffix); whole {
				return i
			}
		}
	}
	return len(text)
}

func (s *tomlSyntax) statements() []statement {
	var all []statement
	var current Path
	for start, end := 0, 0; start < len(s.text); start = end {
		end = min(len(s.text), start+wholeUpTo(s.text[start:], 0, '\n', "")+1)
		text := s.text[start:end]
		bare := strings.TrimSpace(text)
		switch {
		case bare == "" || bare[0] == '#':
		case bare[0] == '[':
			current, _ = firstKey(text)
			all = append(all, statement{table: current, key: current, header: true, start: start, end: end})
		default:
			equals := wholeUpTo(text, 0, '=', "=0")
			key, _ := firstKey(text[:equals] + "=0")
			from := len(text) - len(strings.TrimLeft(text[equals+1:], space))
			to := len(strings.TrimRight(text[:wholeUpTo(text, from, '#', "")], space))
			all = append(all, statement{current, current.To(key...), false, start, start + from, start + to, end})
		}
	}
	return all
}

func within(path, prefix Path) bool {
	return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
}

// statementAt returns the statement whose value is at path or has path inside it.
func (s *tomlSyntax) statementAt(path Path) (statement, bool) {
	for _, st := range s.statements() {
		if !st.header && within(path, st.key) {
			return st, true
		}
	}
	return statement{}, false
}

// rewrite writes a statement's value afresh, with what stands at path inside it
// changed by edit. If edit returns nil, that is removed.
func (s *tomlSyntax) rewrite(st statement, path Path, edit func(old any) any) (string, error) {
	top := table{}
	if _, err := toml.Decode("v = "+s.text[st.from:st.to], &top); err != nil {
		return "", err
	}
	parent, name := top, "v"
	for _, step := range path[len(st.key):] {
		child, ok := parent[name].(table)
		if !ok {
			child = table{}
			parent[name] = child
		}
		parent, name = child, step
	}
	parent[name] = edit(parent[name])
	if parent[name] == nil {
		delete(parent, name)
	}
	text, err := inline(top["v"])
	return s.text[:st.from] + text + s.text[st.to:], err
}

// inline returns a value as TOML on one line.
func inline(value any) (string, error) {
	members, ok := value.(table)
	if !ok {
		text, err := toml.Marshal(table{"v": value})
		return strings.TrimSpace(strings.TrimPrefix(string(text), "v = ")), err
	}
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(members)) {
		text, err := inline(members[key])
		if err != nil {
			return "", err
		}
		parts = append(parts, toml.Key{key}.String()+" = "+text)
	}
	return "{ " + strings.Join(parts, ", ") + " }", nil
}

func (s *tomlSyntax) set(path Path, value jsontext.Value) (string, error) {
	var decoded any
	if err := json.Unmarshal(value, &decoded); err != nil {
		return "", err
	}
	if st, ok := s.statementAt(path); ok {
		return s.rewrite(st, path, func(any) any { return decoded })
	}
	// The new line goes after the last one that defines its nearest ancestor.
	var after statement
	depth := 0
	for _, st := range s.statements() {
		shared := len(path) - 1
		for !within(st.key, path[:shared]) {
			shared--
		}
		if within(path, st.table) && shared >= depth {
			after, depth = st, shared
		}
	}
	for i := len(path) - 1; i > depth; i-- {
		decoded = table{path[i]: decoded}
	}
	text, err := inline(decoded)
	line := toml.Key(path[len(after.table):depth+1]).String() + " = " + text
	end := newline(s.text)
	if after.end > 0 && s.text[after.end-1] != '\n' {
		return s.text + end + line, err
	}
	return s.text[:after.end] + line + end + s.text[after.end:], err
}

func (s *tomlSyntax) remove(path Path) (string, error) {
	st, ok := s.statementAt(path)
	if ok && len(st.key) < len(path) {
		return s.rewrite(st, path, func(any) any { return nil })
	}
	text := s.text
	for _, st := range slices.Backward(s.statements()) {
		if !within(st.key, path) {
			continue
		}
		comment := strings.TrimLeft(s.text[st.to:st.end], space)
		if !st.header && comment != "" {
			text = text[:st.start] + comment + text[st.end:]
		} else {
			text = text[:st.start] + text[st.end:]
		}
	}
	if !strings.HasSuffix(s.text, "\n") {
		text = strings.TrimSuffix(text, newline(s.text))
	}
	return text, nil
}

func (s *tomlSyntax) replaceHead(path Path, n int, items []string) (string, error) {
	st, _ := s.statementAt(path)
	var head []any
	for _, item := range items {
		head = append(head, item)
	}
	if len(st.key) < len(path) {
		return s.rewrite(st, path, func(old any) any { return append(head, old.([]any)[n:]...) })
	}
	const open = "v = ["
	array := "v = " + s.text[st.from:st.to]
	kept := len(open)
	for range n {
		// A comma within a comment would swallow the bracket, and so does not count.
		kept = min(wholeUpTo(array, kept, ',', ",]")+1, len(array)-1)
	}
	tail := array[kept:]
	if n > 0 {
		tail = strings.TrimPrefix(tail, " ")
	}
	if len(head) > 0 {
		text, err := inline(head)
		if err != nil {
			return "", err
		}
		text = text[1 : len(text)-1]
		if strings.ContainsAny(tail[:1], "\r\n") {
			text += ","
		} else if tail != "]" {
			text += ", "
		}
		tail = text + tail
	}
	return s.text[:st.from] + "[" + tail + s.text[st.to:], nil
}
