// Package storetest fills audit logs for tests and benchmarks.
package storetest

import (
	"fmt"
	"testing"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store"
)

// Decision returns the record of an allowed read, as the proxy writes it.
func Decision(i int) *audit.Record {
	path := fmt.Sprintf("src/pkg%d/file%d.go", i%97, i)
	return &audit.Record{
		Kind: audit.KindDecision, ID: fmt.Sprintf("d-%016x", i), Agent: "coder", Profile: "edit",
		Workspace: "/home/dev/project", Dir: "/home/dev/project", Door: "wrap", Server: "filesystem", Tool: "read_text_file",
		Arguments: fmt.Appendf(nil, `{"path":"/home/dev/project/%s"}`, path),
		Outcome:   audit.Allow, CallHash: fmt.Sprintf("sha256:%064x", i), PolicySet: fmt.Sprintf("sha256:%064x", 1),
		Roles: []string{"code_writer", "test_runner"},
		Requests: []audit.Request{
			{
				Action: "filesystem/read_text_file", Resource: audit.Entity{Type: "Tool", ID: "filesystem/read_text_file"},
				Outcome: audit.Allow, Policies: []string{"mapped-tools"},
			},
			{
				Action: "repo.read.files", Resource: audit.Entity{Type: "Path", ID: path},
				Outcome: audit.Allow, Policies: []string{"read-workspace"}, Labels: []string{"writable"},
			},
		},
	}
}

// Append adds the records in one update.
func Append(t testing.TB, s *store.Store, records ...*audit.Record) {
	t.Helper()
	if err := s.Update(t.Context(), func(*state.State) ([]*audit.Record, error) { return records, nil }); err != nil {
		t.Fatal(err)
	}
}

// Fill appends n decisions to a log, and leaves it closed, with its snapshot.
func Fill(t testing.TB, opts store.Options, n int) {
	t.Helper()
	s, err := store.Open(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	var batch []*audit.Record
	for i := range n {
		batch = append(batch, Decision(i))
		if len(batch) == 500 || i == n-1 {
			Append(t, s, batch...)
			batch = batch[:0]
		}
	}
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
}
