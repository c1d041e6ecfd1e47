// Package wrap runs "knotrust wrap" and "knotrust pin" between real clients and servers.
package wrap

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
)

// patience is how long a test waits for what should happen at once.
const patience = time.Minute

// On top of the starter policy, under which every other tool of "db" asks.
const dbPolicy = `
permit (principal, action == Action::"db/count", resource);
@id("never-wipe") forbid (principal, action == Action::"db/wipe", resource);
`

func dbWorkspace(t *testing.T) *testenv.Workspace {
	t.Helper()
	w := testenv.New(t)
	w.Policy("db", dbPolicy)
	return w
}

// dbServer is the command of a server that notes what it does in the file "journal".
func dbServer(w *testenv.Workspace) []string {
	return []string{testenv.Build(w.T, "./tests/wrap/testdata/dbserver"), w.Path("journal")}
}

func filesystemServer(w *testenv.Workspace) []string {
	return []string{testenv.NodeBin(w.T, "mcp-server-filesystem"), w.Dir}
}

// around returns the arguments of knotrust: words, split at spaces, and then a server's command.
func around(words string, server []string) []string {
	return slices.Concat(strings.Fields(words), []string{"--"}, server)
}

type verdict struct{ ID, Outcome, Reason, Approval string }

const metaDecision = "io.github.knotrust/decision"

// toolResult is the result of a call.
type toolResult struct {
	IsError           bool
	Content           []struct{ Text string }
	StructuredContent json.RawMessage
	Meta              struct {
		Verdict verdict `json:"io.github.knotrust/decision"`
	} `json:"_meta"`
}

func (r toolResult) text() (all string) {
	for _, block := range r.Content {
		all += block.Text
	}
	return all
}

// records returns the records of one kind, after checking the whole chain.
func records(w *testenv.Workspace, kind audit.Kind) []audit.Record {
	w.T.Helper()
	log := logText(w)
	if _, _, err := audit.Verify(strings.NewReader(log)); err != nil {
		w.T.Fatal(err)
	}
	return slices.DeleteFunc(testenv.Lines[audit.Record](w.T, log), func(r audit.Record) bool { return r.Kind != kind })
}

func logText(w *testenv.Workspace) (log string) {
	w.T.Helper()
	segments, _ := filepath.Glob(filepath.Join(w.State, "projects", "*", "log", "*.jsonl"))
	for _, segment := range segments {
		text, err := os.ReadFile(segment)
		if err != nil {
			w.T.Fatal(err)
		}
		log += string(text)
	}
	return log
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func decode[T any](t testing.TB, text []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(text, &value); err != nil {
		t.Fatalf("%v in: %.2000s", err, text)
	}
	return value
}

func encode[T any](t testing.TB, value T) []byte {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// transcript collects a process's output while a test reads it.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// watch returns a place for a process's standard error, which is shown if the test fails.
func watch(t testing.TB) *transcript {
	s := &transcript{}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("standard error:\n%.4000s", s)
		}
	})
	return s
}

// pending waits until a call is held, and returns its id.
func pending(w *testenv.Workspace) string {
	w.T.Helper()
	var held []verdict
	eventually(w.T, "a call is held", func() bool {
		held = testenv.Lines[verdict](w.T, w.Must("approvals", "--json"))
		return len(held) > 0
	})
	return held[0].ID
}
