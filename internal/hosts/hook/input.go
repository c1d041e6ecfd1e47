package hook

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/text/rawjson"
	"github.com/knotrust/knotrust/internal/text/textfile"
)

const maxInput = 64 << 20

// input is what any host writes to its hook.
type input struct {
	// named is the host on the command line, and sender the one that really called.
	named, sender table.Host

	Event     string         `json:"hook_event_name"`
	Session   string         `json:"session_id"`
	Subagent  string         `json:"agent_id"`
	Dir       string         `json:"cwd"`
	Tool      string         `json:"tool_name"`
	Arguments jsontext.Value `json:"tool_input"`
	CallID    string         `json:"tool_use_id"`
	Timestamp jsontext.Value `json:"timestamp"`

	ClaudeMode   string `json:"permission_mode"`
	ClaudeServer struct {
		Name   string `json:"name"`
		Source string `json:"source"`
	} `json:"mcp_server"`
	ClaudeBatch      []answeredCall `json:"tool_calls"`
	ClaudeTranscript string         `json:"transcript_path"`

	GeminiServer struct {
		Name    string   `json:"server_name"`
		Tool    string   `json:"tool_name"`
		Command string   `json:"command"`
		Args    []string `json:"args"`
		Dir     string   `json:"cwd"`
		URL     string   `json:"url"`
	} `json:"mcp_context"`

	CopilotSession   string         `json:"sessionId"`
	CopilotTool      string         `json:"toolName"`
	CopilotArguments jsontext.Value `json:"toolArgs"`
	CopilotResult    struct {
		Type string `json:"resultType"`
	} `json:"toolResult"`
	VSCodeEvent string `json:"hookEventName"`

	CursorVersion string   `json:"cursor_version"`
	CursorSession string   `json:"conversation_id"`
	CursorRoots   []string `json:"workspace_roots"`
	CursorServer  string   `json:"mcp_server_name"`
	CursorCommand string   `json:"command"`
	CursorURL     string   `json:"url"`
	CursorFile    string   `json:"file_path"`

	// Response and Error come after a tool.
	Response jsontext.Value `json:"tool_response"`
	Error    jsontext.Value `json:"error"`
}

// readInput returns an input even with an error, so that the refusal can take the sender's form.
func readInput(r io.Reader, named table.Host) (*input, error) {
	in := &input{}
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(r), maxInput+1))
	switch {
	case err != nil:
	case len(text) > maxInput:
		err = fmt.Errorf("it is larger than the limit of %d MiB", maxInput>>20)
	case len(bytes.TrimSpace(text)) == 0:
		err = errors.New("it is empty")
	default:
		err = rawjson.CheckWidth(text)
	}
	if err == nil {
		err = json.Unmarshal(text, in)
	}
	in.named = named
	in.sender = named
	if err == nil {
		in.sender = in.findSender()
		err = in.normalise()
	}
	if err != nil {
		return &input{named: named, sender: in.sender}, fmt.Errorf("the input is not a tool call from %s: %w", in.sender.Title(), err)
	}
	return in, nil
}

// findSender tells the hosts apart that share hooks. Cursor, Copilot CLI and
// VS Code run Claude Code's too, and the last two run each other's.
func (in *input) findSender() table.Host {
	if in.named != table.Claude && hosts.HookName(in.named) != table.Copilot {
		return in.named
	}
	switch {
	case in.CursorVersion != "":
		return table.Cursor
	case in.CopilotTool != "":
		return table.Copilot
	case in.Timestamp != nil && in.CallID != "":
		return table.VSCode
	case in.Timestamp != nil && in.named == table.Claude:
		return table.Copilot
	}
	return in.named
}

// isAfter reports an event that follows a tool, by its name.
func (in *input) isAfter() bool {
	return slices.ContainsFunc(slices.Concat(hosts.AfterEvents(table.Claude), hosts.AfterEvents(table.Gemini)), func(event string) bool {
		return strings.EqualFold(event, in.Event)
	})
}

// normalise moves each host's own members into the common ones.
func (in *input) normalise() error {
	in.Event = cmp.Or(in.Event, in.VSCodeEvent)
	in.Session = cmp.Or(in.Session, in.CopilotSession, in.CursorSession)
	in.Tool = cmp.Or(in.Tool, in.CopilotTool)
	if in.Arguments == nil {
		in.Arguments = in.CopilotArguments
	}
	if in.sender == table.Copilot && in.CopilotTool == "" {
		in.Tool = copilotName(in.Tool)
	}
	if in.sender == table.Cursor {
		if err := in.normaliseCursor(); err != nil {
			return err
		}
	}
	switch {
	case in.Tool == "" && !in.listsCalls():
		return errors.New("it names no tool")
	case in.Dir != "" && !filepath.IsAbs(in.Dir):
		return fmt.Errorf("cwd %q is not an absolute path", in.Dir)
	case in.Arguments == nil || in.Arguments.Kind() == 'n':
		in.Arguments = jsontext.Value("{}")
	case in.Arguments.Kind() == '"' && (in.sender == table.Copilot || in.sender == table.Cursor):
		return in.unquote()
	}
	return nil
}

func (in *input) normaliseCursor() error {
	if in.Dir == "" && len(in.CursorRoots) > 0 {
		in.Dir = in.CursorRoots[0]
	}
	switch in.Event {
	case hosts.CursorShell:
		return in.set("Shell", "command", in.CursorCommand)
	case hosts.CursorRead:
		return in.set("Read", "file_path", in.CursorFile)
	}
	return nil
}

// copilotName returns Copilot's own name for a tool. For Claude Code's hooks it
// gives its tools that host's names, but leaves their arguments as they are.
func copilotName(tool string) string {
	if tool == "Bash" && runtime.GOOS == "windows" {
		return "powershell"
	}
	return cmp.Or(map[string]string{
		"Bash": "bash", "Read": "view", "Write": "create", "Edit": "edit", "Grep": "grep", "Glob": "glob",
		"WebFetch": "web_fetch", "WebSearch": "web_search", "Agent": "task", "Task": "task",
		"AskUserQuestion": "ask_user", "TodoWrite": "update_todo",
	}[tool], tool)
}

func (in *input) set(tool, argument, value string) (err error) {
	if value == "" {
		return fmt.Errorf("it has no %s", argument)
	}
	in.Tool = tool
	in.Arguments, err = json.Marshal(map[string]string{argument: value})
	return err
}

// unquote takes the arguments out of the string in which some hosts send them.
func (in *input) unquote() error {
	var text string
	if err := json.Unmarshal(in.Arguments, &text); err != nil {
		return err
	}
	if strings.HasPrefix(strings.TrimSpace(text), "*** Begin Patch") {
		if in.Tool == "edit" { // under Claude Code's names, a patch is an edit too
			in.Tool = "apply_patch"
		}
		return in.set(in.Tool, "input", text)
	}
	in.Arguments = jsontext.Value(cmp.Or(text, "{}"))
	return nil
}
