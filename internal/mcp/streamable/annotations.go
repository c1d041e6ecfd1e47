package streamable

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/knotrust/knotrust/internal/text/rawjson"
)

const (
	annotation = "x-mcp-header"
	maxDepth   = 32
)

// annotations collects the headers that a tool's input schema asks for.
type annotations struct{ found []mirror }

// findMirrors fails on a schema whose annotations MCP calls invalid.
func findMirrors(schema []byte) ([]mirror, error) {
	var a annotations
	err := a.walk(schema, []string{"params", "arguments"}, 0)
	return a.found, err
}

// walk searches a part of a schema. path leads to its value in a call, and is nil
// where more than a chain of "properties" leads to it.
func (a *annotations) walk(value []byte, path []string, depth int) error {
	if !bytes.Contains(value, []byte(annotation)) {
		return nil
	}
	if depth > maxDepth {
		return errors.New("its " + annotation + " is nested too deeply")
	}
	items, _ := rawjson.Items(value)
	for _, item := range items {
		if err := a.walk(item, nil, depth+1); err != nil {
			return err
		}
	}
	schema, _ := rawjson.Parse(value)
	for _, m := range schema {
		var err error
		switch m.Name {
		case "const", "default", "enum", "examples": // these hold data
		case annotation:
			err = a.add(schema, path)
		case "properties":
			err = a.walkProperties(schema.Child(m.Name), path, depth+1)
		default:
			err = a.walk(m.Value, nil, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *annotations) walkProperties(properties rawjson.Object, path []string, depth int) error {
	for _, property := range properties {
		var inner []string
		if path != nil {
			inner = append(slices.Clip(path), property.Name)
		}
		if err := a.walk(property.Value, inner, depth); err != nil {
			return err
		}
	}
	return nil
}

func (a *annotations) add(schema rawjson.Object, path []string) error {
	name := schema.Text(annotation)
	taken := func(other mirror) bool { return strings.EqualFold(other.header, mirrorPrefix+name) }
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return fmt.Errorf("its %s %.80q cannot name a header", annotation, name)
	case path == nil:
		return fmt.Errorf(`its %s %.80q is not reached by "properties" alone`, annotation, name)
	case !isPrimitive(schema.Value("type")):
		return fmt.Errorf("its %s %.80q is not on a string, an integer or a boolean", annotation, name)
	case slices.ContainsFunc(a.found, taken):
		return fmt.Errorf("its %s %.80q is there twice", annotation, name)
	}
	a.found = append(a.found, mirror{mirrorPrefix + name, path})
	return nil
}

// isPrimitive takes the "type" of a schema, which is one name or several.
func isPrimitive(types []byte) bool {
	names, err := rawjson.Items(types)
	if err != nil {
		names = append(names, types)
	}
	for _, name := range names {
		if !slices.Contains([]string{"string", "integer", "boolean", "null"}, rawjson.Unquote(name)) {
			return false
		}
	}
	return true
}
