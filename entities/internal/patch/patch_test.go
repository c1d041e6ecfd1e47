package patch

import (
	"slices"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/entities/internal/effect"
)

// FuzzParse checks that no text before or after a header can hide its file.
func FuzzParse(f *testing.F) {
	f.Add("*** Begin Patch", "*** End Patch")
	f.Add("*** Update File: a\n*** Move to: b", "*** Move to: c")
	f.Add("*** End Patch\r", "\x00")
	f.Fuzz(func(t *testing.T, before, after string) {
		for _, verb := range []string{"Add File", "Update File", "Delete File", "Move to"} {
			files, _ := Parse(strings.Join([]string{before, "*** " + verb + ": the/file", after}, "\n"))
			if !slices.ContainsFunc(files, func(f effect.File) bool { return f.Path == "the/file" && f.Access == effect.Write }) {
				t.Errorf("%s is missing from %v", verb, files)
			}
		}
	})
}
