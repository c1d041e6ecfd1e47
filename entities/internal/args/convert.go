package args

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/text/rawjson"
)

// maxSet bounds a converted array: cedar-go builds a set of colliding values in quadratic time.
const maxSet, maxCompoundSet = 10_000, 1_000

// Convert returns the mentioned parts of the arguments as a Cedar record. Each
// mention is a path of names, and an empty one means everything below.
// decimals lists, with dots between names, the numbers that become decimals.
func Convert(o Object, mentions [][]string, schema *Schema, decimals []string) (types.Record, error) {
	if len(mentions) == 0 {
		return types.Record{}, nil
	}
	return converter{decimals}.record(o, mentions, cmp.Or(schema, anything), "")
}

type converter struct{ decimals []string }

// everything mentions all that lies below a value.
var everything = [][]string{nil}

func (c converter) record(o Object, mentions [][]string, schema *Schema, prefix string) (types.Record, error) {
	o, err := o.Fill(schema.Defaults())
	if err != nil {
		return types.Record{}, err
	}
	members, below, err := mentioned(o, mentions, schema, prefix)
	if err != nil {
		return types.Record{}, err
	}
	whole := slices.ContainsFunc(mentions, func(path []string) bool { return len(path) == 0 })
	if whole {
		members = o
	}
	record := make(types.RecordMap, len(members))
	for _, m := range members {
		if rawjson.Absent(m.Value) {
			continue
		}
		inner := everything
		if !whole {
			inner = below[m.Name]
		}
		record[types.String(m.Name)], err = c.value(m.Value, inner, cmp.Or(schema.Fields[m.Name], anything), prefix+m.Name)
		if err != nil {
			return types.Record{}, err
		}
	}
	return types.NewRecord(record), nil
}

// mentioned returns the members that are mentioned by name, and the mentions below each.
func mentioned(o Object, mentions [][]string, schema *Schema, prefix string) (members Object, below map[string][][]string, err error) {
	below = map[string][][]string{}
	for _, path := range mentions {
		if len(path) == 0 {
			continue
		}
		name := path[0]
		below[name] = append(below[name], path[1:])
		if len(below[name]) > 1 {
			continue
		}
		value, err := o.Get(name)
		switch {
		case err != nil:
			return nil, nil, err
		case value != nil:
			members = append(members, rawjson.Member{Name: name, Value: value})
		case slices.Contains(schema.Required, name) && o.Value(name) == nil:
			return nil, nil, fmt.Errorf("the argument %q is required by the tool's schema; send it", prefix+name)
		}
	}
	return members, below, nil
}

func (c converter) value(raw jsontext.Value, mentions [][]string, schema *Schema, name string) (types.Value, error) {
	kind := raw.Kind()
	if kind == 'n' {
		return nil, fmt.Errorf("the argument %q has null in a list, which a policy cannot judge; leave it out", name)
	}
	if err := admit(schema, raw, name); err != nil {
		return nil, err
	}
	if kind != '0' && kind != '[' && slices.Contains(c.decimals, name) {
		return nil, fmt.Errorf("the argument %q is a JSON %s; send a number", name, jsonType(raw))
	}
	switch kind {
	case '"':
		return types.String(Text(raw)), nil
	case '0':
		return c.number(string(raw), name)
	case '[':
		return c.set(raw, schema, name)
	case '{':
		o, err := rawjson.ParseStrict(raw)
		if err != nil {
			return nil, err
		}
		return c.record(o, mentions, schema, name+".")
	}
	return types.Boolean(kind == 't'), nil
}

func (c converter) set(raw jsontext.Value, schema *Schema, name string) (types.Value, error) {
	items, err := rawjson.Items(raw)
	if err != nil {
		return nil, err
	}
	limit := maxSet
	if slices.ContainsFunc(items, func(v jsontext.Value) bool { return v.Kind() == '[' || v.Kind() == '{' }) {
		limit = maxCompoundSet
	}
	if len(items) > limit {
		return nil, fmt.Errorf("the argument %q has more than %d items; send fewer in one call", name, limit)
	}
	values := make([]types.Value, len(items))
	for i, item := range items {
		values[i], err = c.value(item, everything, cmp.Or(schema.Element, anything), name)
		if err != nil {
			return nil, err
		}
	}
	return types.NewSet(values...), nil
}

func (c converter) number(literal, name string) (types.Value, error) {
	if slices.Contains(c.decimals, name) {
		if n, ok := scaled(literal, 4); ok {
			return types.NewDecimal(n, -4)
		}
		return nil, fmt.Errorf("the argument %q does not fit a decimal; "+
			"send at most four digits after the point and fourteen before it", name)
	}
	if n, ok := scaled(literal, 0); ok {
		return types.Long(n), nil
	}
	return nil, fmt.Errorf("the argument %q is not a whole number of 64 bits; "+
		"send one, or list the argument under the tool's decimals in knotrust.toml", name)
}

// scaled returns a JSON number times 10^places, if that is exactly an int64.
func scaled(literal string, places int) (int64, bool) {
	mantissa, power, hasPower := strings.Cut(strings.ToLower(literal), "e")
	mantissa, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	all := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(all, "0")
	if digits == "" {
		return 0, true
	}
	zeros := int64(places - len(fraction) + len(all) - len(digits))
	if hasPower {
		n, err := strconv.ParseInt(power, 10, 32)
		if err != nil {
			return 0, false
		}
		zeros += n
	}
	if zeros < 0 || zeros > 18 {
		return 0, false
	}
	if negative {
		digits = "-" + digits
	}
	n, err := strconv.ParseInt(digits+strings.Repeat("0", int(zeros)), 10, 64)
	return n, err == nil
}
