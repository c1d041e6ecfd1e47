package authority

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func TestRemovedRecordsAreNoticed(t *testing.T) {
	w := newWorld(t)
	w.issue("--action", "db/drop", "--uses", "10")
	db := w.wrap("db", "1ms")
	for range 10 {
		db.call("drop", dropTmp)
	}
	db.close()
	w.Write("checkpoint", w.Must("audit", "checkpoint"))
	w.Must("audit", "verify", "--checkpoint", "checkpoint")

	lines := slices.Collect(strings.Lines(w.Must("audit", "export")))
	segments, _ := filepath.Glob(filepath.Join(w.State, "projects", "*", "log", "*.jsonl"))
	if len(segments) != 1 {
		t.Fatalf("the log's segments are %q, want one", segments)
	}
	if err := os.WriteFile(segments[0], []byte(strings.Join(lines[:len(lines)-10], "")), 0o600); err != nil {
		t.Fatal(err)
	}
	out := w.Run("audit", "verify", "--checkpoint", "checkpoint")
	expect.Same(t, "exit status", 1, out.Code)
	expect.Holds(t, out.Stdout+out.Stderr, "shortened")
	expect.Same(t, "a use came back", false, w.wrap("db", "1ms").call("drop", dropTmp).ran())
}

func TestACheckpointIsAlsoKeptBesideTheLog(t *testing.T) {
	w := testenv.New(t)
	w.Configure(`durability = "sync"`)
	before := w.Must("audit", "export")
	w.Pipe(`{"tool_name":"Bash","tool_input":{"command":"ls"}}`, "hook", "claude")
	w.Must("audit", "checkpoint")
	segments, _ := filepath.Glob(filepath.Join(w.State, "projects", "*", "log", "*.jsonl"))
	if err := os.WriteFile(segments[0], []byte(before), 0o600); err != nil {
		t.Fatal(err)
	}
	expect.Holds(t, w.Run("audit", "verify").Stdout, "FAILED", "shortened")
}
