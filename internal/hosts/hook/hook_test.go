package hook

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func replies(t *testing.T, k Hook, stdin io.Reader) (all []Reply) {
	k.Answer(t.Context(), stdin, func(reply Reply) { all = append(all, reply) })
	return all
}

type panicking struct{}

func (panicking) Read([]byte) (int, error) { panic("boom") }

func TestPanicDenies(t *testing.T) {
	want := Reply{Host: table.Codex, Outcome: audit.Deny, Reason: "knotrust denied this call: internal error: boom"}
	expect.Same(t, "replies", []Reply{want}, replies(t, Hook{Host: table.Codex, Deadline: time.Minute}, panicking{}))
}

func TestDeadlineDenies(t *testing.T) {
	silent, _ := io.Pipe()
	want := Reply{Host: table.Gemini, Outcome: audit.Deny, Reason: "knotrust denied this call: no decision within 1ms"}
	expect.Same(t, "replies", []Reply{want}, replies(t, Hook{Host: table.Gemini, Deadline: time.Millisecond}, silent))
}

func read(t *testing.T, named table.Host, text string) *input {
	t.Helper()
	in, err := readInput(strings.NewReader(text), named)
	if err != nil {
		t.Fatal(err)
	}
	return in
}

func TestTheSenderIsToldByItsInput(t *testing.T) {
	for _, tc := range []struct {
		named table.Host
		input string
		want  string
	}{
		{table.Claude, `{"tool_name": "Bash", "tool_use_id": "1"}`, "claude/Bash"},
		{table.Claude, `{"tool_name": "Read", "timestamp": "t"}`, "copilot/view"},
		{table.Claude, `{"tool_name": "Shell", "cursor_version": "3"}`, "cursor/Shell"},
		{table.Claude, `{"tool_name": "read_file", "timestamp": "t", "tool_use_id": "1"}`, "vscode/read_file"},
		{table.Copilot, `{"tool_name": "read_file", "timestamp": "t", "tool_use_id": "1"}`, "vscode/read_file"},
		{table.VSCode, `{"toolName": "view", "timestamp": 1}`, "copilot/view"},
		{table.Gemini, `{"tool_name": "glob", "timestamp": "t", "tool_use_id": "1"}`, "gemini/glob"},
	} {
		in := read(t, tc.named, tc.input)
		expect.Same(t, tc.input, tc.want, string(in.sender)+"/"+in.Tool)
	}
}

func TestJoinedNamesAreSplitByTheSettings(t *testing.T) {
	var servers []hosts.Server
	for _, name := range []string{"my", "my-files", "a.b", "a_b", "A Very Long Server Name"} {
		servers = append(servers, hosts.Server{Name: name})
	}
	for _, tc := range []struct {
		sender     table.Host
		tool, want string
	}{
		{table.Codex, "mcp__my_files__read", "my-files/read"},
		{table.Codex, "mcp__a_b__read", "mcp/read"},
		{table.Claude, "mcp__other__read__all", "other/read__all"},
		{table.Claude, "mcp__read", "mcp/read"},
		{table.Copilot, "my-files-read", "my-files/read"},
		{table.Copilot, "github-mcp-server-get_me", "github-mcp-server/get_me"},
		{table.VSCode, "mcp_a_very_long_s_read_file", "A Very Long Server Name/read_file"},
	} {
		name, tool := (&input{sender: tc.sender, Tool: tc.tool}).splitMCP(servers)
		expect.Same(t, tc.tool, tc.want, name+"/"+tool)
	}
}

func TestOnlyThisSessionsVariablesSayThatNobodyAttends(t *testing.T) {
	t.Setenv("CLAUDE_CODE_SESSION_ATTENDED", "0")
	t.Setenv("CLAUDE_CODE_ENTRYPOINT", "sdk-cli")
	t.Setenv(claudeSessionVariable, "outer")
	for session, want := range map[string]bool{"outer": false, "inner": true} {
		in := read(t, table.Claude, `{"tool_name": "Bash", "session_id": "`+session+`"}`)
		expect.Same(t, session, want, in.canPrompt())
	}
}

func TestHeadlessCommandLines(t *testing.T) {
	for line, want := range map[string]bool{
		"node /usr/bin/gemini --yolo -p go": true,
		"node bundle/gemini.js --prompt=go": true,
		"node /usr/bin/gemini --yolo":       false,
		"node -p 1 gemini":                  false,
		"other -p go":                       false,
	} {
		expect.Same(t, line, want, isHeadless("gemini", strings.Fields(line)))
	}
}
