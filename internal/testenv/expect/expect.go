// Package expect has the checks that tests share.
package expect

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Same reports a difference between two values.
func Same[T any](t testing.TB, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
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
