package argtype

import (
	"bytes"
	"slices"
)

// either returns the type of a value that is an a or a b, reusing their parts.
// nil is the type of null.
func either(a, b *Type) *Type {
	if a == nil {
		a, b = b, a
	}
	switch {
	case a == nil:
		return nil
	case b == nil:
		a.Optional = true
		return a
	case a.Kind != b.Kind:
		a = &Type{Optional: a.Optional, JSONTypes: a.JSONTypes, Default: a.Default}
	case a.Kind == Set:
		a.Element = either(a.Element, b.Element)
	case a.Kind == Record:
		eitherFields(a, b)
	}
	a.Optional = a.Optional || b.Optional
	a.Open = a.Kind == Record && (a.Open || b.Open)
	a.JSONTypes = widen(a.JSONTypes, b.JSONTypes)
	a.Choices = widen(a.Choices, b.Choices)
	if !bytes.Equal(a.Default, b.Default) {
		a.dropDefault()
	}
	return a
}

func eitherFields(a, b *Type) {
	for name, field := range a.Fields {
		if b.Fields[name] == nil {
			field.dropDefault()
		} else {
			a.Fields[name] = either(field, b.Fields[name])
		}
	}
	for name, field := range b.Fields {
		if a.Fields[name] == nil {
			field.dropDefault()
			a.Fields[name] = field
		}
	}
	a.Required = slices.DeleteFunc(a.Required, func(name string) bool { return !slices.Contains(b.Required, name) })
}

// dropDefault is for a value whose default depends on which choice the server takes.
func (t *Type) dropDefault() {
	t.Default = nil
	t.Optional = true
}

// widen joins two lists of what is allowed, where nil allows everything.
func widen(a, b []string) []string {
	if a == nil || b == nil {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(append(a, b...))))
}

// both returns the type of a value that is an a and a b, reusing their parts.
func both(a, b *Type) *Type {
	if a == nil || b == nil {
		return nil
	}
	if a.Kind == Untyped && (b.Kind != Untyped || a.JSONTypes == nil) {
		a, b = b, a
	}
	switch {
	case a.Kind != b.Kind:
	case a.Kind == Set:
		a.Element = both(a.Element, b.Element)
	case a.Kind == Record:
		bothFields(a, b)
	case a.Choices == nil:
		a.Choices = b.Choices
	}
	a.Optional = a.Optional && b.Optional
	if a.Default == nil {
		a.Default = b.Default
	}
	return a
}

func bothFields(a, b *Type) {
	a.Open = a.Open && (b.Open || len(a.Fields) > 0) || b.Open && len(b.Fields) > 0
	a.Required = append(a.Required, b.Required...)
	for name, field := range b.Fields {
		if a.Fields[name] != nil {
			field = both(a.Fields[name], field)
		}
		a.Fields[name] = field
	}
}
