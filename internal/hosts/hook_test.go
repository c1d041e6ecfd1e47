package hosts

import (
	"io"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/audit"
)

type panicking struct{}

func (panicking) Read([]byte) (int, error) { panic("boom") }

func TestPanicDenies(t *testing.T) {
	got := Hook{Host: Codex, Deadline: time.Minute}.Answer(t.Context(), panicking{})
	if diff := cmp.Diff(Reply{Codex, audit.Deny, "knotrust denied this call: internal error: boom"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestDeadlineDenies(t *testing.T) {
	silent, _ := io.Pipe()
	got := Hook{Host: Gemini, Deadline: time.Millisecond}.Answer(t.Context(), silent)
	if diff := cmp.Diff(Reply{Gemini, audit.Deny, "knotrust denied this call: no decision within 1ms"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestRecognise(t *testing.T) {
	for _, tc := range []struct {
		want  string
		words []string
	}{
		{"filesystem", []string{"npx", "-y", "@modelcontextprotocol/server-filesystem@1.2.3", "."}},
		{"filesystem", []string{"cmd", "/c", "npx", "@modelcontextprotocol/server-filesystem"}},
		{"filesystem", []string{`C:\nodejs\node.exe`, `C:\x\node_modules\@modelcontextprotocol\server-filesystem\dist\index.js`}},
		{"memory", []string{"/usr/local/bin/mcp-server-memory"}},
		{"playwright", []string{"pnpm", "dlx", "@playwright/mcp@latest"}},
		{"", []string{"npx", "@modelcontextprotocol/server-filesystem-plus"}},
		{"", []string{"npx", "other", "@playwright/mcp"}},
		{"", []string{"docker", "run", "-i", "mcp-server-filesystem"}},
	} {
		if got, _ := (serverEntry{Command: tc.words[0], Args: tc.words[1:]}).recognise(); got != tc.want {
			t.Errorf("%q: got %q, want %q", tc.words, got, tc.want)
		}
	}
}
