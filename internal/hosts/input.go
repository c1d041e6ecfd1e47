package hosts

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/text/textfile"
)

const maxInput = 64 << 20

// input is what any host writes to its hook.
type input struct {
	Event     string         `json:"hook_event_name"`
	Dir       string         `json:"cwd"`
	Tool      string         `json:"tool_name"`
	Arguments jsontext.Value `json:"tool_input"`
	CallID    string         `json:"tool_use_id"`
	Timestamp jsontext.Value `json:"timestamp"`

	ClaudeServer struct {
		Name   string `json:"name"`
		Source string `json:"source"`
	} `json:"mcp_server"`
	GeminiServer struct {
		Name    string   `json:"server_name"`
		Tool    string   `json:"tool_name"`
		Command string   `json:"command"`
		Args    []string `json:"args"`
	} `json:"mcp_context"`

	CopilotTool      string         `json:"toolName"`
	CopilotArguments jsontext.Value `json:"toolArgs"`

	CursorVersion string   `json:"cursor_version"`
	CursorRoots   []string `json:"workspace_roots"`
	CursorServer  string   `json:"mcp_server_name"`
	Command       string   `json:"command"`
	URL           string   `json:"url"`
	File          string   `json:"file_path"`
}

func readInput(r io.Reader) (*input, error) {
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(r), maxInput+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxInput:
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxInput>>20)
	case len(bytes.TrimSpace(text)) == 0:
		return nil, errors.New("it is empty")
	}
	in := &input{}
	return in, json.Unmarshal(text, in)
}

// sender returns the host that really sent the input: Cursor and Copilot run
// the hooks in Claude Code's settings too.
func (in *input) sender(named Host) Host {
	switch {
	case named == Claude && in.CursorVersion != "":
		return Cursor
	case named == Claude && in.Timestamp != nil && in.CallID == "":
		return Copilot
	}
	return named
}

// normalise moves each host's own members into Tool, Arguments and Dir.
func (in *input) normalise(h Host) (err error) {
	in.Tool = cmp.Or(in.Tool, in.CopilotTool)
	if in.Arguments == nil {
		in.Arguments = in.CopilotArguments
	}
	if h == Copilot && in.CopilotTool == "" {
		in.Tool = copilotName(in.Tool)
	}
	if h == Cursor {
		if in.Dir == "" && len(in.CursorRoots) > 0 {
			in.Dir = in.CursorRoots[0]
		}
		switch in.Event {
		case cursorShell:
			err = in.set("Shell", "command", in.Command)
		case cursorRead:
			err = in.set("Read", "file_path", in.File)
		}
	}
	switch {
	case err != nil:
		return err
	case in.Tool == "":
		return errors.New("it names no tool")
	case in.Dir != "" && !filepath.IsAbs(in.Dir):
		return fmt.Errorf("cwd %q is not an absolute path", in.Dir)
	case in.Arguments == nil || in.Arguments.Kind() == 'n':
		in.Arguments = jsontext.Value("{}")
	case in.Arguments.Kind() == '"' && (h == Copilot || h == Cursor):
		return in.unquote()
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

// prompts reports whether the host shows a person this call when told to ask.
func (in *input) prompts(named, sender Host) bool {
	if sender == Cursor {
		return in.Event == cursorShell || in.Event == cursorMCP
	}
	return sender == named && sender != Codex
}
