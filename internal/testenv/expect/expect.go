// Package expect has the checks that tests share.
package expect

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Same reports a difference between two values, and returns whether there is none.
func Same[T any](t testing.TB, what string, want, got T) bool {
	t.Helper()
	diff := cmp.Diff(want, got)
	if diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
	return diff == ""
}

// Holds reports each part that the text lacks.
func Holds(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.4000s", part, text)
		}
	}
}
