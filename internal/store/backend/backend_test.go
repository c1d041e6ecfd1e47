package backend_test

import (
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/store"
)

// This test's program does not import the back end.
func TestAMissingBackEndNamesItsImport(t *testing.T) {
	_, err := store.Open(t.Context(), store.Options{URL: "postgres://127.0.0.1/log"})
	if err == nil || !strings.Contains(err.Error(), `import _ "github.com/knotrust/knotrust/postgres"`) {
		t.Errorf("got %v", err)
	}
}
