package toolmap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/entities/internal/args"
	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/text/rawjson"
)

// DefaultArguments returns the tool's defaults as JSON.
func (t Tool) DefaultArguments() (args.Object, error) {
	if len(t.Defaults) == 0 {
		return nil, nil
	}
	raw, err := json.Marshal(t.Defaults, json.Deterministic(true))
	if err != nil {
		return nil, fmt.Errorf("a default has no JSON form: %w", err)
	}
	return args.Parse(raw)
}

// here stands for the working directory in place of an argument's name.
const here = "."

// values returns the JSON values that a name such as "files[].path" selects.
// A value of the wrong shape raises a doubt, and is still looked into.
func (x *expansion) values(name string) []jsontext.Value {
	var found []jsontext.Value
	for i, step := range strings.Split(name, ".") {
		step, list := strings.CutSuffix(step, "[]")
		objects := []args.Object{x.Arguments}
		if i > 0 {
			objects = x.objects(found, name)
		}
		found = nil
		for _, o := range objects {
			value, err := o.Get(step)
			x.fail(err)
			switch {
			case value.Kind() == '[':
				items, err := rawjson.Items(value)
				x.fail(err)
				found = append(found, items...)
				if !list {
					x.doubt("the argument %q is a list", name)
				}
			case value != nil:
				found = append(found, value)
			case i > 0:
				x.doubt("the argument %q is missing", name)
			}
		}
		if len(found) > effect.Max {
			x.fail(ErrTooMany)
			return nil
		}
	}
	return found
}

func (x *expansion) objects(values []jsontext.Value, name string) (objects []args.Object) {
	for _, value := range values {
		if value.Kind() != '{' {
			x.doubt("the argument %q is not inside an object", name)
			continue
		}
		o, err := rawjson.ParseStrict(value)
		x.fail(err)
		objects = append(objects, o)
	}
	return objects
}

// texts returns the strings that a name selects.
func (x *expansion) texts(name string, optional bool) (texts []string) {
	if name == here {
		return []string{"."}
	}
	for _, value := range x.values(name) {
		if value.Kind() == '"' {
			texts = append(texts, args.Text(value))
		} else {
			x.doubt("the argument %q is not a string", name)
		}
	}
	if len(texts) == 0 && !optional {
		x.doubt("the argument %q is missing", name)
	}
	return texts
}

func (x *expansion) allHold(conditions []string) bool {
	return !slices.ContainsFunc(conditions, func(condition string) bool { return !x.holds(condition) })
}

// holds reports whether a condition is true.
func (x *expansion) holds(condition string) bool {
	condition, negated := strings.CutPrefix(condition, "!")
	name, choices, compares := strings.Cut(condition, "=")
	if !compares && !strings.HasSuffix(name, "[]") {
		name += "[]"
	}
	return negated != slices.ContainsFunc(x.values(name), func(value jsontext.Value) bool {
		text := args.Text(value)
		if compares {
			return slices.Contains(strings.Split(choices, "|"), text)
		}
		if value.Kind() != 'f' && (text == "0" || strings.EqualFold(text, "false")) {
			x.doubt("servers differ on whether %q is set; send true or false", name)
		}
		return value.Kind() != 'f' && text != ""
	})
}

// words fills in the command that a tool amounts to.
func (x *expansion) words(template []string) (words []string) {
	for _, word := range template {
		before, rest, ok := strings.Cut(word, "{")
		if !ok {
			words = append(words, word)
			continue
		}
		name, after, _ := strings.Cut(rest, "}")
		if text, ok := strings.CutPrefix(after, "?"); ok {
			if x.holds(name) {
				words = append(words, text)
			}
			continue
		}
		for _, value := range x.values(name) {
			text := args.Text(value)
			if value.Kind() != '"' && value.Kind() != '0' || before == "" && strings.HasPrefix(text, "-") {
				x.doubt("the argument %q is not a plain word", name)
			}
			if text != "" {
				words = append(words, before+text+after)
			}
		}
	}
	return words
}
