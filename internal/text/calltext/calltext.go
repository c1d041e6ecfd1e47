// Package calltext shows a logged call as its agent made it.
package calltext

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/audit"
)

// maxValue keeps one long argument from pushing the others out of a line.
const maxValue = 100

// Argument is one member of a call's arguments.
type Argument struct {
	Name  string
	Value jsontext.Value
}

// Text returns a string's text, and any other value as JSON.
func (a Argument) Text() string {
	var text string
	if a.Value.Kind() == '"' && json.Unmarshal(a.Value, &text) == nil {
		return text
	}
	return string(a.Value)
}

// Split returns the members of an object in their order. Anything else is one
// argument without a name.
func Split(arguments []byte) []Argument {
	if len(arguments) == 0 {
		return nil
	}
	whole := []Argument{{Value: arguments}}
	dec := jsontext.NewDecoder(bytes.NewReader(arguments))
	open, err := dec.ReadToken()
	if err != nil || open.Kind() != '{' {
		return whole
	}
	var members []Argument
	for dec.PeekKind() != '}' {
		name, err := dec.ReadToken()
		if err != nil {
			return whole
		}
		member := Argument{Name: name.String()}
		value, err := dec.ReadValue()
		if err != nil {
			return whole
		}
		member.Value = value.Clone()
		members = append(members, member)
	}
	return members
}

// Made returns what a decision's call was given, in at most limit characters: its
// shell line, its only argument, or each argument as NAME=VALUE. The text is the
// agent's, so whoever shows it must make hidden characters visible.
func Made(r *audit.Record, limit int) string {
	arguments := Split(r.Arguments)
	if len(arguments) == 1 && arguments[0].Value.Kind() == '"' {
		return Cut(arguments[0].Text(), limit)
	}
	runsCommands := slices.ContainsFunc(r.Requests, func(q audit.Request) bool { return q.Resource.Type == "Command" })
	var pairs []string
	for _, a := range arguments {
		if runsCommands && (a.Name == "command" || a.Name == "cmd") {
			return Cut(a.Text(), limit)
		}
		pairs = append(pairs, a.pair())
	}
	return Cut(strings.Join(pairs, " "), limit)
}

func (a Argument) pair() string {
	text := Cut(a.Text(), maxValue)
	if a.Value.Kind() == '"' && (text == "" || strings.ContainsAny(text, " \t\n\"")) {
		text = strconv.Quote(text)
	}
	if a.Name == "" {
		return text
	}
	return a.Name + "=" + text
}

// Cut returns at most limit characters, with "…" as the last if some are left out.
func Cut(text string, limit int) string {
	count := 0
	kept := 0
	for i := range text {
		if count == limit {
			return text[:kept] + "…"
		}
		count++
		kept = i
	}
	return text
}
