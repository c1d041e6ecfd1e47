package shell

import (
	"slices"
	"strings"
)

// split divides exact pieces into fields at the blanks in bare substitutions.
func split(pieces []piece) (fields [][]piece) {
	var field []piece
	for _, p := range pieces {
		for p.bare && p.substituted {
			at := strings.IndexAny(p.text, blanks)
			if at < 0 {
				break
			}
			if at > 0 {
				field = append(field, piece{word: literal(p.text[:at]), bare: true, substituted: true})
			}
			if field != nil {
				fields = append(fields, field)
				field = nil
			}
			p.text = p.text[at+1:]
		}
		if p.text != "" || !p.bare {
			field = append(field, p)
		}
	}
	if field != nil {
		fields = append(fields, field)
	}
	return fields
}

// join returns what is known of the pieces as one value.
func join(pieces []piece) word {
	var before, after strings.Builder
	var unknown []word
	for _, p := range pieces {
		switch {
		case p.kind != exact:
			unknown = append(unknown, p.word)
		case unknown == nil:
			before.WriteString(p.text)
		default:
			after.WriteString(p.text)
		}
	}
	prefix := before.String()
	suffix := after.String()
	if unknown == nil {
		return literal(prefix)
	}
	switch first := unknown[0]; {
	case len(unknown) > 1:
	case prefix == "" && suffix == "":
		return first
	case first.kind == choice && !first.loose && len(first.choices)*len(prefix+suffix) < maxLine:
		return first.mapped(func(name string) string { return prefix + name + suffix })
	case first.kind == number && suffix == "":
		return word{kind: number, prefix: prefix + first.prefix}
	case first.kind == ident && prefix == "" && continuesRevision(suffix):
		return first
	}
	return word{prefix: prefix + unknown[0].prefix}
}

// continuesRevision reports whether text after a revision leaves it one, as "~2" and "..HEAD" do.
func continuesRevision(suffix string) bool {
	return strings.Trim(strings.TrimSuffix(suffix, "HEAD"), ".~^0123456789") == "" && strings.Trim(suffix, ".") != ""
}

// inexact returns what is known of an argument that has an unknown piece.
func inexact(pieces []piece) word {
	result := join(pieces)
	result.loose = false
	for _, p := range pieces {
		switch {
		case p.list:
			result.loose = true
		case !p.bare || p.kind == pipe || p.numeric():
		case p.kind == ident:
			result.loose = true
		case p.kind == exact && !p.contains(wildcards) && (!p.substituted || !p.contains(blanks)):
		case p.kind == choice && !p.contains(blanks+wildcards):
			result.loose = result.loose || p.loose || slices.Contains(p.choices, "")
		default:
			return word{loose: true}
		}
	}
	if result.loose && result.kind == opaque {
		result.prefix = "" // the words after the first have none
	}
	return result
}
