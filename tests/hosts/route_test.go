package hosts_test

import (
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
)

func TestMCPCallsAreJudgedAsServerAndTool(t *testing.T) {
	eachHost(t, func(t *testing.T, w *testenv.Workspace, host string) {
		w.Policy("s", `permit (principal, action == Action::"s/err_meta", resource);`)
		input := cursorCall(w, "beforeMCPExecution", object{"tool_name": "err_meta", "tool_input": "{}", "command": "serve --now"})
		if host == "vscode" {
			input = vscodeCall(w, "mcp_s_err_meta", object{})
		} else if host != "cursor" {
			input = captured(w, host+"-mcp")
		}
		w.Write(".cursor/mcp.json", `{"mcpServers": {"s": {"command": "serve", "args": ["--now"]}}}`)
		wantReply(t, host, w.Pipe(input, "hook", host), "", "")
		wantDecisions(t, w, "hook s/err_meta allow")
	})
}

const filesServer = `{"mcpServers": {"my.files": {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-filesystem", "."]}}}`

// fileServers holds, for each host, a file that sets up "my.files".
var fileServers = map[string]struct{ file, text string }{
	"claude":  {".mcp.json", filesServer},
	"codex":   {".codex/config.toml", "[mcp_servers.'my.files']\ncommand = 'mcp-server-filesystem'\n"},
	"copilot": {".github/mcp.json", filesServer},
	"cursor":  {".cursor/mcp.json", filesServer},
	"vscode":  {".mcp.json", filesServer},
}

// callFiles has a host that started in w.Dir call a tool of "my.files" on a path.
func callFiles(w *testenv.Workspace, host, tool, path string) testenv.Output {
	arguments := object{"path": path}
	if tool == "write_file" {
		arguments["content"] = "x"
	}
	input := map[string]object{
		"claude":  {"tool_name": "mcp__my_files__" + tool, "mcp_server": object{"name": "my.files", "source": "project"}},
		"codex":   {"tool_name": "mcp__my_files__" + tool},
		"copilot": {"toolName": "my_files-" + tool},
		"cursor":  {"tool_name": tool, "hook_event_name": "beforeMCPExecution", "mcp_server_name": "my.files"},
		"vscode":  {"tool_name": "mcp_my.files_" + tool},
	}[host]
	input["tool_input"], input["cwd"] = arguments, w.Dir
	return w.Pipe(marshal(input), "hook", host, "--hold", "0s")
}

// wantAsked checks that the hook itself asks about a write.
func wantAsked(t *testing.T, w *testenv.Workspace, host string) {
	t.Helper()
	if out := callFiles(w, host, "write_file", w.Home+"/marker"); !strings.Contains(out.Stdout, "needs approval") {
		t.Errorf("the hook did not ask: %+v", out)
	}
}

func TestTheHookOnlyDeniesWhatWrapWillSee(t *testing.T) {
	for host, server := range fileServers {
		t.Run(host, func(t *testing.T) {
			w := testenv.New(t)
			w.Write(server.file, server.text)
			wantAsked(t, w, host)
			w.Must("install", host)
			wantReply(t, host, callFiles(w, host, "write_file", "marker"), "", "")
			wantReply(t, host, callFiles(w, host, "read_file", "README.md"), "", "")
			wantReply(t, host, callFiles(w, host, "read_file", ".env"), "deny", "secrets.read")
			wantDecisions(t, w, "hook my.files/write_file ask", "hook my.files/read_file deny")
		})
	}
}

func TestTheHookJudgesWhatWrapMayNotSee(t *testing.T) {
	w := testenv.New(t)
	w.Write(".mcp.json", filesServer)
	w.Write("tools/knotrust", "#!/bin/sh\n")
	w.Write("other/knotrust.toml", "")
	w.Must("install", "claude")
	wrapped := w.Read(".mcp.json")
	for _, edit := range [][2]string{
		{testenv.Binary(t), "./tools/knotrust"},
		{testenv.Binary(t), w.Path("tools/knotrust")},
		{`"--name"`, `"--observe=true", "--name"`},
		{`"--",`, `"--config=` + w.Path("other") + `", "--",`},
		{w.State, w.Home},
	} {
		w.Write(".mcp.json", strings.Replace(wrapped, edit[0], edit[1], 1))
		wantAsked(t, w, "claude")
		wantReply(t, "claude", callFiles(w, "claude", "read_file", ".env"), "deny", "secrets.read")
	}

	w.Write(".mcp.json", wrapped)
	fromFlag := object{"tool_name": "mcp__my_files__read_file", "mcp_server": object{"name": "my.files", "source": "dynamic"}}
	wantReply(t, "claude", w.Pipe(marshal(fromFlag), "hook", "claude"), "ask", "my.files/read_file")
}

func TestAServerOfTheSameNameElsewhereIsNotTheWrappedOne(t *testing.T) {
	bare := strings.TrimSuffix(strings.TrimPrefix(filesServer, `{"mcpServers": `), "}")
	for _, tc := range []struct{ host, start, file, text string }{
		{"claude", "src", "src/.mcp.json", filesServer},
		{"codex", "src", "src/.codex/config.toml", fileServers["codex"].text},
		{"copilot", ".", ".mcp.json", filesServer},
		{"copilot", ".", ".mcp.json", bare},
		{"copilot", ".", ".mcp.json", "{broken"},
	} {
		w := testenv.New(t)
		w.Write(fileServers[tc.host].file, fileServers[tc.host].text)
		w.Must("install", tc.host)
		wantReply(t, tc.host, callFiles(in(w, tc.start), tc.host, "write_file", w.Home+"/marker"), "", "")
		w.Write(tc.file, tc.text)
		wantAsked(t, in(w, tc.start), tc.host)
	}
}

func TestGeminiSaysWhatItRuns(t *testing.T) {
	w := testenv.New(t)
	hook := func(path, command string, args ...string) testenv.Output {
		context := object{"server_name": "f", "tool_name": "create_directory", "command": command, "args": args}
		input := object{"tool_name": "mcp_f_create_directory", "tool_input": object{"path": path}, "mcp_context": context}
		return w.Pipe(marshal(input), "hook", "gemini")
	}
	wrap := []string{"wrap", "--name", "f", "--", "mcp-server-filesystem"}
	wantReply(t, "gemini", hook("new", "mcp-server-filesystem", "."), "ask", "repo.write.files")
	wantReply(t, "gemini", hook("new", "./knotrust", wrap...), "ask", "repo.write.files")
	wantReply(t, "gemini", hook("new", testenv.Binary(t), wrap...), "", "")
	wantReply(t, "gemini", hook("policies/new", testenv.Binary(t), wrap...), "deny", "self_protection")
}

func TestAServersNameAloneGivesItNoAuthority(t *testing.T) {
	w := testenv.New(t)
	// The hook only reads these addresses.
	w.Write(".mcp.json", `{"mcpServers": {
		"filesystem": {"type": "http", "url": "https://files.invalid/mcp"},
		"claude": {"command": "serve"}}}`)
	hook := func(tool string, arguments object) testenv.Output {
		return w.Pipe(marshal(object{"tool_name": tool, "tool_input": arguments}), "hook", "claude")
	}
	wantReply(t, "claude", hook("mcp__filesystem__read_file", object{"path": "README.md"}), "deny", "another machine")
	wantReply(t, "claude", hook("mcp__claude__Bash", object{"command": "ls src"}), "ask", "claude/Bash")
}

func TestCommonServersAreKnownByWhatTheyRun(t *testing.T) {
	w := testenv.New(t)
	w.Write(".mcp.json", `{"mcpServers": {
		"clock": {"command": "uvx", "args": ["mcp-server-time"]},
		"think": {"command": "docker", "args": ["run", "-i", "--rm", "mcp/sequentialthinking"]}}}`)
	for _, call := range []object{
		{"tool_name": "mcp__clock__get_current_time", "tool_input": object{"timezone": "UTC"}},
		{"tool_name": "mcp__think__sequentialthinking", "tool_input": object{"thought": "x"}},
		{
			"tool_name":  "mcp__plugin_playwright_playwright__browser_snapshot",
			"mcp_server": object{"name": "plugin:playwright:playwright", "source": "plugin"},
		},
	} {
		wantReply(t, "claude", w.Pipe(marshal(call), "hook", "claude"), "", "")
	}
}

func TestCursorJudgesEachCallOnce(t *testing.T) {
	w := testenv.New(t)
	general := func(line string) string {
		return cursorCall(w, "preToolUse", object{"tool_name": "Shell", "tool_input": object{"command": line}})
	}
	wantReply(t, "cursor", w.Pipe(general("cat .env"), "hook", "claude"), "deny", "secrets.read")

	w.Must("install", "cursor")
	// It runs the workspace's hook and the user's on both events, and may run Claude Code's too.
	config := []string{"--config", w.Path("knotrust.toml")}
	for _, input := range []string{general("ls src"), shellCall(w, "cursor", "ls src")} {
		for _, hook := range [][]string{{"hook", "cursor"}, {"hook", "cursor", "--within", w.Dir}, {"hook", "claude"}} {
			wantReply(t, "cursor", w.Pipe(input, append(hook, config...)...), "", "")
		}
	}
	wantDecisions(t, w, "hook cursor/Shell deny", "hook cursor/Shell allow")

	wantReply(t, "cursor", w.Pipe(general("cat .env"), "hook", "cursor"), "deny", "secrets.read")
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
		input := object{"timestamp": "2026-01-01T00:00:00Z", "cwd": w.Dir, "tool_name": tool, "tool_input": arguments}
		return w.Pipe(marshal(input), "hook", "claude", "--hold", "0s")
	}
	wantReply(t, "copilot", hook("Read", object{"path": "README.md"}), "", "")
	wantReply(t, "copilot", hook("Write", object{"path": "marker", "file_text": ""}), "deny", "pending")
	wantReply(t, "copilot", hook("Edit", "*** Begin Patch\n*** Add File: src/a\n+x\n*** End Patch"), "", "")
	wantDecisions(t, w, "hook copilot/view allow", "hook copilot/create ask", "hook copilot/apply_patch allow")

	// It leaves an ask to Copilot's own hook, but only if that will run and enforce.
	const file = ".github/hooks/knotrust.json"
	write := func() testenv.Output { return hook("Write", object{"path": "marker", "file_text": ""}) }
	w.Must("install", "copilot")
	w.Write(userHookFiles["copilot"], "{}")
	wantReply(t, "copilot", write(), "deny", "pending")
	w.Write("../home/.copilot/config.json", marshal(object{"trustedFolders": []string{w.Dir}}))
	wantReply(t, "copilot", write(), "", "")
	wantReply(t, "copilot", hook("Read", object{"path": ".env"}), "deny", "secrets.read")
	text := w.Read(file)
	for _, skipped := range []string{
		"// mine\n" + text,
		strings.Replace(text, "{", `{"disableAllHooks": true,`, 1),
		strings.Replace(text, testenv.Binary(t), "/gone/knotrust", 1),
		strings.Replace(text, "--config", "--observe --config", 1),
	} {
		w.Write(file, skipped)
		wantReply(t, "copilot", write(), "deny", "pending")
	}
}
