package argtype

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
		return &Type{Optional: a.Optional || b.Optional}
	case a.Kind == Set:
		a.Element = either(a.Element, b.Element)
	case a.Kind == Record:
		for name, field := range a.Fields {
			a.Fields[name] = either(field, b.Fields[name])
		}
		for name, field := range b.Fields {
			if a.Fields[name] == nil {
				a.Fields[name] = either(field, nil)
			}
		}
	}
	a.Optional, a.Open = a.Optional || b.Optional, a.Open || b.Open
	return a
}

// both returns the type of a value that is an a and a b, reusing their parts.
func both(a, b *Type) *Type {
	if a == nil || b == nil {
		return nil
	}
	optional := a.Optional && b.Optional
	switch {
	case a.Kind == Untyped:
		a = b
	case a.Kind != b.Kind:
	case a.Kind == Set:
		a.Element = both(a.Element, b.Element)
	case a.Kind == Record:
		a.Open = a.Open && (b.Open || len(a.Fields) > 0) || b.Open && len(b.Fields) > 0
		for name, field := range b.Fields {
			if a.Fields[name] != nil {
				field = both(a.Fields[name], field)
			}
			a.Fields[name] = field
		}
	}
	a.Optional = optional
	return a
}
