package toolmap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/entities/internal/args"
	"github.com/knotrust/knotrust/entities/internal/effect"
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
				items, err := args.Items(value)
				x.fail(err)
				if found = append(found, items...); !list {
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
		o, err := args.Members(value)
		x.fail(err)
		objects = append(objects, o)
	}
	return objects
}

// texts returns the strings that a name selects.
func (x *expansion) texts(name string, optional bool) (texts []string) {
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

// repo fills in a repository. Servers paste these arguments into a URL, so
// anything but a plain name could reach another repository.
func (x *expansion) repo(e *Effect) effect.Repo {
	for _, name := range e.InURL {
		for _, text := range x.texts(name, true) {
			text = strings.ReplaceAll(strings.ToLower(text), "%2e", ".")
			if strings.ContainsAny(text, "\\\t\r\n") || slices.Contains(strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' || strings.ContainsRune("/?#", r) }), "..") {
				x.fail(fmt.Errorf(`the argument %q could lead out of the repository; write it without ".." or backslashes`, name))
			}
		}
	}
	parts := strings.Split(e.Repo, "/")
	for i, part := range parts {
		if !strings.HasPrefix(part, "{") {
			continue
		}
		name := strings.Trim(part, "{}")
		parts[i] = strings.Join(x.texts(name, false), "")
		if strings.Trim(parts[i], ".") == "" || strings.Trim(strings.ToLower(parts[i]), "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
			x.fail(fmt.Errorf("the argument %q must be a plain name: letters, digits, dots, hyphens and underscores", name))
		}
	}
	return effect.Repo{Action: e.Action, Host: parts[0], Owner: parts[1], Name: parts[2]}
}
