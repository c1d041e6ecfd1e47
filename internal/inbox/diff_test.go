package inbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func TestDiff(t *testing.T) {
	g := newGate(t)
	files := map[string]string{"Makefile": "a\nb\n", "image": "\x00\x01", "long": "1\n2\n3\n4\n5\n6\n7\nx y\nx z\n"}
	for name, text := range files {
		expect.Same(t, "writing", nil, os.WriteFile(filepath.Join(g.Workspace(), name), []byte(text), 0o600))
	}
	const (
		patch    = "*** Begin Patch\n*** Update File: Makefile\n@@\n-b\n+c\n*** End Patch"
		unplaced = "@@ wherever the tool finds this text @@\n"
		context  = " 5\n 6\n 7\n"
	)
	for _, tc := range []struct{ call, arguments, want string }{
		{"claude/Write", `{"file_path":"Makefile","content":"a\nc\n"}`, "@@ -1,2 +1,2 @@\n a\n-b\n+c\n"},
		{"claude/Write", `{"file_path":"new","content":"c\n"}`, "@@ -0,0 +1 @@\n+c\n"},
		{"claude/Edit", `{"file_path":"Makefile","old_string":"b","new_string":"c"}`, "@@ -1,2 +1,2 @@\n a\n-b\n+c\n"},
		{"claude/Edit", `{"file_path":"long","old_string":"x","new_string":"w"}`, unplaced + "-x\n+w\n"},
		{
			"claude/Edit", `{"file_path":"long","old_string":"x","new_string":"w","replace_all":true}`,
			"@@ -5,5 +5,5 @@\n" + context + "-x y\n-x z\n+w y\n+w z\n",
		},
		{
			"filesystem/edit_file", `{"path":"DIR/long","edits":[{"oldText":"y","newText":"v"},{"oldText":"v","newText":"u"}]}`,
			"@@ -5,5 +5,5 @@\n" + context + "-x y\n+x u\n x z\n",
		},
		{"filesystem/edit_file", `{"path":"DIR/Makefile","edits":[{"oldText":"q","newText":"r"}]}`, unplaced + "-q\n+r\n"},
		{"codex/apply_patch", fmt.Sprintf(`{"command":%q}`, patch), patch},
		{"claude/Write", `{"file_path":"image","content":"c"}`, ""},
		{"claude/Write", `{"file_path":"Makefile","content":"c","old_string":"b","new_string":"a decoy"}`, ""},
		{"db/insert", `{"path":"Makefile","content":"c"}`, ""},
	} {
		server, tool, _ := strings.Cut(tc.call, "/")
		d := decide(t, g, server, tool, strings.ReplaceAll(tc.arguments, "DIR", g.Workspace()))
		expect.Same(t, tc.arguments, tc.want, must(Local{Gate: g}.Review(t.Context(), d.Approval)).Diff)
	}
}

func TestAChangedFileIsNotApprovedUnseen(t *testing.T) {
	g := newGate(t)
	s := Local{Gate: g}
	const write = `{"file_path":"Makefile","content":"theirs\n"}`
	shown := decide(t, g, "claude", "Write", write).Approval
	expect.Same(t, "an edit by hand", nil, os.WriteFile(filepath.Join(g.Workspace(), "Makefile"), []byte("mine\n"), 0o600))
	_, err := s.Approve(t.Context(), shown, 0)
	expect.Same(t, "outdated", true, errors.Is(err, gate.ErrOutdated))
	_, err = s.Review(t.Context(), shown)
	expect.Holds(t, err.Error(), "a file that it writes changed")
	retry := decide(t, g, "claude", "Write", write).Approval
	expect.Holds(t, must(s.Review(t.Context(), retry)).Diff, "-mine\n+theirs\n")
}
