package hosts_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
)

func TestMCPCallsAreJudgedAsServerAndTool(t *testing.T) {
	eachHost(t, func(t *testing.T, w *testenv.Workspace, host string) {
		w.Policy("s", `permit (principal, action == Action::"s/err_meta", resource);`)
		input := cursorCall(w, "beforeMCPExecution", object{"tool_name": "err_meta", "tool_input": "{}", "command": "serve --now"})
		if host != "cursor" {
			input = captured(w, host+"-mcp")
		}
		w.Write(".cursor/mcp.json", `{"mcpServers": {"s": {"command": "serve", "args": ["--now"]}}}`)
		wantReply(t, host, w.Pipe(input, "hook", host), "", "")
		wantDecisions(t, w, "hook s/err_meta allow")
	})
}

func TestWrappedServersAreLeftToWrap(t *testing.T) {
	const servers = `{"mcpServers": {"my.files": {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-filesystem", "."]}}}`
	secret := object{"path": ".env"}
	for _, tc := range []struct {
		host, file, text string
		input            object
	}{
		{"claude", ".mcp.json", servers, object{"tool_name": "mcp__my_files__read_file", "tool_input": secret, "mcp_server": object{"name": "my.files", "source": "project"}}},
		{"codex", ".codex/config.toml", "[mcp_servers.'my.files']\ncommand = 'mcp-server-filesystem'\n", object{"tool_name": "mcp__my_files__read_file", "tool_input": secret}},
		{"copilot", "../home/.copilot/mcp-config.json", servers, object{"toolName": "my_files-read_file", "toolArgs": marshal(secret)}},
		{"cursor", ".cursor/mcp.json", servers, object{"hook_event_name": "beforeMCPExecution", "tool_name": "read_file", "tool_input": marshal(secret), "mcp_server_name": "my.files"}},
	} {
		t.Run(tc.host, func(t *testing.T) {
			w := testenv.New(t)
			w.Write(tc.file, tc.text)
			wantReply(t, tc.host, w.Pipe(marshal(tc.input), "hook", tc.host), "deny", "secrets.read")
			w.Must("install", tc.host, fmt.Sprint("--user=", tc.host == "copilot"))
			wantReply(t, tc.host, w.Pipe(marshal(tc.input), "hook", tc.host), "", "")
			wantDecisions(t, w, "hook my.files/read_file deny")

			if tc.host == "claude" { // a server of that name which comes from a flag is not the wrapped one
				tc.input["mcp_server"] = object{"name": "my.files", "source": "dynamic"}
				wantReply(t, tc.host, w.Pipe(marshal(tc.input), "hook", tc.host), "ask", "my.files/read_file")
			}
		})
	}
	t.Run("gemini", func(t *testing.T) {
		w := testenv.New(t)
		hook := func(command string, args ...string) testenv.Output {
			context := object{"server_name": "f", "tool_name": "read_file", "command": command, "args": args}
			return w.Pipe(marshal(object{"tool_name": "mcp_f_read_file", "tool_input": secret, "mcp_context": context}), "hook", "gemini")
		}
		wantReply(t, "gemini", hook("mcp-server-filesystem", "."), "deny", "secrets.read")
		wantReply(t, "gemini", hook(testenv.Binary(t), "wrap", "--name", "f", "--", "mcp-server-filesystem"), "", "")
	})
}

func TestCursorJudgesEachCallOnce(t *testing.T) {
	w := testenv.New(t)
	general := cursorCall(w, "preToolUse", object{"tool_name": "Shell", "tool_input": object{"command": "cat .env"}})
	wantReply(t, "cursor", w.Pipe(general, "hook", "cursor"), "deny", "secrets.read")
	wantReply(t, "cursor", w.Pipe(general, "hook", "claude"), "deny", "secrets.read")

	w.Must("install", "cursor")
	wantReply(t, "cursor", w.Pipe(general, "hook", "cursor"), "", "")
	wantReply(t, "cursor", w.Pipe(shellCall(w, "cursor", "cat .env"), "hook", "cursor"), "deny", "secrets.read")
	read := cursorCall(w, "beforeReadFile", object{"file_path": w.Path(".env"), "content": "CANARY"})
	wantReply(t, "cursor", w.Pipe(read, "hook", "cursor"), "deny", "secrets.read")
	if strings.Contains(w.Must("audit", "export"), "CANARY") {
		t.Error("the file's content is in the log")
	}
}

// Copilot runs Claude Code's hooks too, with that host's tool names and its own arguments.
func TestCopilotUnderClaudeCodesHook(t *testing.T) {
	w := testenv.New(t)
	w.Configure("skip_host_prompt = true")
	hook := func(tool string, arguments any) testenv.Output {
		input := object{"hook_event_name": "PreToolUse", "timestamp": "2026-01-01T00:00:00Z", "cwd": w.Dir, "tool_name": tool, "tool_input": arguments}
		return w.Pipe(marshal(input), "hook", "claude", "--hold", "0s")
	}
	wantReply(t, "copilot", hook("Read", object{"path": "README.md"}), "", "")
	wantReply(t, "copilot", hook("Write", object{"path": "marker", "file_text": ""}), "deny", "pending")
	wantReply(t, "copilot", hook("Edit", "*** Begin Patch\n*** Add File: src/a\n+x\n*** End Patch"), "", "")
	wantDecisions(t, w, "hook copilot/view allow", "hook copilot/create ask", "hook copilot/apply_patch allow")

	// It leaves the call to Copilot's own hook, but only if that will run.
	const file = ".github/hooks/knotrust.json"
	w.Must("install", "copilot")
	wantReply(t, "copilot", hook("Read", object{"path": ".env"}), "deny", "secrets.read")
	w.Write("../home/.copilot/config.json", marshal(object{"trustedFolders": []string{w.Dir}}))
	wantReply(t, "copilot", hook("Read", object{"path": ".env"}), "", "")
	text := w.Read(file)
	for _, skipped := range []string{
		"// mine\n" + text,
		strings.Replace(text, "{", `{"disableAllHooks": true,`, 1),
		strings.Replace(text, testenv.Binary(t), "/gone/knotrust", 1),
	} {
		w.Write(file, skipped)
		wantReply(t, "copilot", hook("Read", object{"path": ".env"}), "deny", "secrets.read")
	}
}
