package patch

import (
	"slices"
	"strings"
	"testing"
)

// FuzzParse checks that no text before or after a header can hide its file.
func FuzzParse(f *testing.F) {
	f.Add("*** Begin Patch", "*** End Patch")
	f.Add("*** Update File: a\n*** Move to: b", "*** Move to: c")
	f.Add("*** End Patch\r", "\x00")
	f.Fuzz(func(t *testing.T, before, after string) {
		for _, verb := range []string{"Add File", "Update File", "Delete File", "Move to"} {
			changes, _ := Parse(strings.Join([]string{before, "*** " + verb + ": the/file", after}, "\n"))
			if !slices.ContainsFunc(changes, func(c Change) bool { return c.Path == "the/file" || c.MoveTo == "the/file" }) {
				t.Errorf("%s is missing from %v", verb, changes)
			}
		}
	})
}
