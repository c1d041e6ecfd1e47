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
	"github.com/knotrust/knotrust/internal/text/rawjson"
	"github.com/knotrust/knotrust/internal/text/suggest"
	"github.com/knotrust/knotrust/internal/text/textfile"
)

// maxBytes bounds one line, or the whole of an array.
const maxBytes = 64 << 20

var newline = []byte("\n")

// Read yields the calls in a file, which has one on each line that is not blank
// or is one JSON array of them. In place of a call it may yield an error that
// names the line. Members beside server, tool and arguments are ignored.
func Read(r io.Reader, name string) iter.Seq2[entities.Call, error] {
	return func(yield func(entities.Call, error) bool) {
		emit := func(line int, call entities.Call, err error) bool {
			if err != nil {
				err = fmt.Errorf("%s:%d: %w", name, line, err)
			}
			return yield(call, err)
		}
		input := bufio.NewReader(textfile.NewReader(r))
		if startsArray(input) {
			readArray(input, emit)
		} else {
			readLines(input, emit)
		}
	}
}

// emitter takes a call or an error, with its line, and reports whether to go on.
type emitter func(line int, call entities.Call, err error) bool

func startsArray(input *bufio.Reader) bool {
	for n := 1; ; n++ {
		start, err := input.Peek(n)
		if err != nil { // reading meets it again
			return false
		}
		if rest := bytes.TrimSpace(start); len(rest) > 0 {
			return rest[0] == '['
		}
	}
}

func readLines(input io.Reader, emit emitter) {
	lines := bufio.NewScanner(input)
	lines.Buffer(nil, maxBytes)
	line := 1
	for ; lines.Scan(); line++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		call, err := parseCall(lines.Bytes())
		if !emit(line, call, err) {
			return
		}
	}
	err := lines.Err()
	if errors.Is(err, bufio.ErrTooLong) {
		err = errors.New("the line is longer than the limit of 64 MiB")
	}
	if err != nil {
		emit(line, entities.Call{}, err)
	}
}

func readArray(input io.Reader, emit emitter) {
	text, err := io.ReadAll(io.LimitReader(input, maxBytes+1))
	if len(text) > maxBytes {
		err = errors.New("the array is longer than the limit of 64 MiB; put one call on each line instead")
	}
	if err != nil {
		emit(1, entities.Call{}, err)
		return
	}
	// Unmarshal says where the text is wrong, before any call is judged.
	err = json.Unmarshal(text, new(jsontext.Value), jsontext.AllowDuplicateNames(true))
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line := 1 + bytes.Count(text[:syntax.ByteOffset], newline)
		emit(line, entities.Call{}, fmt.Errorf("want one JSON array of calls, or one call on each line: %s", cause(err)))
		return
	}
	items, _ := rawjson.Items(text) // it is a valid array
	line := 1
	for _, item := range items {
		start := bytes.Index(text, item)
		line += bytes.Count(text[:start], newline)
		call, err := parseCall(item)
		if !emit(line, call, err) {
			return
		}
		line += bytes.Count(item, newline)
		text = text[start+len(item):]
	}
}

// cause returns what is wrong with a JSON text, in words that need no knowledge of Go.
func cause(err error) string {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return syntax.Err.Error()
	}
	return "this is another kind of value"
}

func parseCall(text []byte) (entities.Call, error) {
	if slices.Contains(text, 0) {
		return entities.Call{}, errors.New("this is not UTF-8 text; save the file as UTF-8")
	}
	// Repeated names within the arguments are the gate's to refuse.
	var members map[string]jsontext.Value
	if err := json.Unmarshal(text, &members, jsontext.AllowDuplicateNames(true)); err != nil {
		return entities.Call{}, fmt.Errorf(`want a JSON object with "tool" and "arguments" on one line: %s`, cause(err))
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
			near := suggest.Nearest(key, []string{"server", "arguments"})
			if near != "" && members[near] == nil || key == "args" {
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
