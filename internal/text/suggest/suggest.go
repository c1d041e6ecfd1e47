// Package suggest finds the name that a person probably meant.
package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known name closest to name, or "" if none is close.
func Nearest[Name ~string](name Name, known []Name) Name {
	if len(name) > 256 {
		return ""
	}
	best, least := Name(""), max(2, len(name)/3)+1
	for _, k := range known {
		typed, meant := strings.ToLower(string(name)), strings.ToLower(string(k))
		d := levenshtein.ComputeDistance(typed, meant)
		if d == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(typed))), slices.Sorted(slices.Values([]byte(meant)))) {
			d = 1 // two letters that changed places are one slip
		}
		if d < least || d == least && best != "" && k < best {
			best, least = k, d
		}
	}
	return best
}

// Hint returns `; did you mean "x"?` to end a message with, or "".
func Hint[Name ~string](name Name, known []Name) string {
	if near := Nearest(name, known); near != "" {
		return fmt.Sprintf("; did you mean %q?", near)
	}
	return ""
}
