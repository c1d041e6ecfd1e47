// Package calls reads tool calls as people write them: as words on a command
// line, or as a file with one JSON object a line.
package calls

import (
	"bufio"
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/text/suggest"
	"github.com/knotrust/knotrust/internal/text/textfile"
)

const maxLine = 64 << 20

// Named returns the call, without arguments, for SERVER/TOOL, a capability or "shell".
func Named(name string) (entities.Call, error) {
	server, tool, ok := strings.Cut(name, "/")
	if ok && server != "" && tool != "" {
		return call(server, tool), nil
	}
	if known := append(model.Strings(model.Capabilities()), "shell"); !slices.Contains(known, name) {
		return entities.Call{}, fmt.Errorf(`%q is not SERVER/TOOL, a capability or "shell"%s`, name, suggest.Hint(name, known))
	}
	return call("", name), nil
}

func call(server, tool string) entities.Call {
	methods := []string{"resources/read", "resources/subscribe", "prompts/get", "sampling/createMessage"}
	return entities.Call{Server: server, Tool: tool, Method: server != "" && slices.Contains(methods, tool)}
}

// FromWords returns the named call with its arguments: one JSON object, or
// key=value words. For "shell", one word may also be the line itself.
func FromWords(name string, words []string) (entities.Call, error) {
	c, err := Named(name)
	if err != nil {
		return c, err
	}
	if len(words) == 1 {
		isObject := strings.HasPrefix(strings.TrimSpace(words[0]), "{")
		if isObject && (name != "shell" || jsontext.Value(words[0]).IsValid() || strings.Contains(words[0], `"command"`)) {
			c.Arguments = stdjson.RawMessage(words[0])
			if err := json.Unmarshal(c.Arguments, new(jsontext.Value), jsontext.AllowDuplicateNames(true)); err != nil {
				return c, fmt.Errorf("the arguments are not valid JSON: %w", err)
			}
			return c, nil
		}
		if name == "shell" && !strings.HasPrefix(words[0], "command=") {
			words = []string{"command=" + words[0]}
		}
	}
	members := map[string]jsontext.Value{}
	for _, word := range words {
		key, text, ok := strings.Cut(word, "=")
		if !ok || key == "" {
			return c, fmt.Errorf("the argument %q is not key=value; put a value with spaces in quotes", word)
		} else if members[key] != nil {
			return c, fmt.Errorf("the argument %q is given twice", key)
		}
		// Direct calls take only text, so that command=true is a command.
		if members[key] = jsontext.Value(text); c.Server == "" || !members[key].IsValid() {
			if members[key], err = jsontext.AppendQuote(nil, text); err != nil {
				return c, fmt.Errorf("the argument %q is not valid UTF-8", key)
			}
		}
	}
	c.Arguments, err = json.Marshal(members, json.Deterministic(true))
	return c, err
}

// Read yields the call on each line that is not blank, or an error that names
// the line. Members beside server, tool and arguments are ignored.
func Read(r io.Reader, name string) iter.Seq2[entities.Call, error] {
	return func(yield func(entities.Call, error) bool) {
		lines := bufio.NewScanner(textfile.NewReader(r))
		lines.Buffer(nil, maxLine)
		n := 1
		for ; lines.Scan(); n++ {
			if len(bytes.TrimSpace(lines.Bytes())) == 0 {
				continue
			}
			c, err := parseLine(lines.Bytes())
			if err != nil {
				err = fmt.Errorf("%s:%d: %w", name, n, err)
			}
			if !yield(c, err) {
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(entities.Call{}, fmt.Errorf("%s:%d: the line is longer than the limit of 64 MiB", name, n))
		} else if err != nil {
			yield(entities.Call{}, fmt.Errorf("%s:%d: %w", name, n, err))
		}
	}
}

func parseLine(line []byte) (entities.Call, error) {
	if slices.Contains(line, 0) {
		return entities.Call{}, errors.New("this is not UTF-8 text; save the file as UTF-8")
	}
	// Repeated names within the arguments are the gate's to refuse.
	var members map[string]jsontext.Value
	if err := json.Unmarshal(line, &members, jsontext.AllowDuplicateNames(true)); err != nil {
		return entities.Call{}, fmt.Errorf(`want a JSON object with "tool" and "arguments" on one line: %w`, err)
	}
	var server, tool string
	for key, value := range members {
		var err error
		switch key {
		case "server":
			err = json.Unmarshal(value, &server)
		case "tool":
			err = json.Unmarshal(value, &tool)
		case "arguments":
		default: // a slip here would judge another call than was meant
			if near := suggest.Nearest(key, []string{"server", "arguments"}); near != "" && members[near] == nil || key == "args" {
				return entities.Call{}, fmt.Errorf(`unknown member %q; a call has "server", "tool" and "arguments"`, key)
			}
		}
		if err != nil {
			return entities.Call{}, fmt.Errorf("%q must be a string", key)
		}
	}
	if tool == "" {
		return entities.Call{}, errors.New(`the call has no "tool"`)
	}
	c := call(server, tool)
	if server == "" && strings.Contains(tool, "/") {
		c, _ = Named(tool) // an empty call is refused by the gate
	}
	c.Arguments = stdjson.RawMessage(members["arguments"])
	return c, nil
}
