// Package calls reads tool calls as people write them: as words on a command
// line, or as a file of JSON objects.
package calls

import (
	stdjson "encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/text/suggest"
)

// Named returns the call, without arguments, for SERVER/TOOL, a capability or "shell".
func Named(name string) (entities.Call, error) {
	server, tool, ok := strings.Cut(name, "/")
	if ok && server != "" && tool != "" {
		return call(server, tool), nil
	}
	known := append(model.Strings(model.Capabilities()), "shell")
	if !slices.Contains(known, name) {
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
		}
		if members[key] != nil {
			return c, fmt.Errorf("the argument %q is given twice", key)
		}
		// Direct calls take only text, so that command=true is a command.
		members[key] = jsontext.Value(text)
		if c.Server == "" || !members[key].IsValid() {
			members[key], err = jsontext.AppendQuote(nil, text)
			if err != nil {
				return c, fmt.Errorf("the argument %q is not valid UTF-8", key)
			}
		}
	}
	c.Arguments, err = json.Marshal(members, json.Deterministic(true))
	return c, err
}
