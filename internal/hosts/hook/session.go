package hook

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/table"
)

const claudeSessionVariable = "CLAUDE_CODE_SESSION_ID"

// claudeVariable returns a variable that Claude Code set for this very session,
// and not for an outer one in which the caller happens to run.
func (in *input) claudeVariable(name string) string {
	session := os.Getenv(claudeSessionVariable)
	if in.sender != table.Claude || session != "" && session != in.Session {
		return ""
	}
	return os.Getenv(name)
}

// startDir returns the folder in which the host was started, or "". The agent
// chooses the folder of a call, so that one must not choose the rules.
func (in *input) startDir() string {
	switch in.sender {
	case table.Claude:
		return cmp.Or(in.claudeVariable("CLAUDE_PROJECT_DIR"), in.Dir)
	case table.Codex:
		dir, _ := os.Getwd() // where it runs its hooks
		return cmp.Or(dir, in.Dir)
	case table.Cursor:
		i := slices.IndexFunc(in.CursorRoots, func(root string) bool { return hosts.Holds(root, in.Dir) })
		if len(in.CursorRoots) > 0 {
			return in.CursorRoots[max(i, 0)]
		}
	}
	return in.Dir
}

// concerns reports whether the host started in the workspace or calls from there. If it does not say, it may have.
func (in *input) concerns(workspace string) bool {
	dirs := append([]string{in.startDir(), in.Dir}, in.CursorRoots...)
	return in.Dir == "" || slices.ContainsFunc(dirs, func(dir string) bool { return hosts.InWorkspace(workspace, dir) })
}

// canPrompt reports whether telling the host to ask puts this call before a person.
func (in *input) canPrompt() bool {
	switch in.sender {
	case table.Claude:
		return in.claudePrompts()
	case table.Gemini:
		return !startedHeadless("gemini") && !geminiDeniesAny(in.startDir())
	case table.Copilot:
		return in.named != table.Claude && !startedHeadless("copilot")
	case table.VSCode:
		return true
	}
	// Codex runs the call. So does Cursor in some modes, and it does not say which it is in.
	return false
}

// claudePrompts knows that where Claude Code has a question of its own about a
// command or a file, it drops ours. Its mode then decides who answers.
func (in *input) claudePrompts() bool {
	if in.claudeVariable("CLAUDE_CODE_SESSION_ATTENDED") == "0" && in.claudeVariable("CLAUDE_CODE_ENTRYPOINT") == "sdk-cli" {
		return false // claude -p
	}
	switch in.ClaudeMode {
	case "", "default", "acceptEdits":
		return true
	case "auto":
		return in.claudeVariable("CLAUDE_CODE_SESSION_ATTENDED") == "1" && asksInAutoMode(in.claudeVariable("AI_AGENT"))
	case "plan":
		return in.Tool == "WebFetch" || in.Tool == "WebSearch"
	}
	return false
}

// asksInAutoMode reports whether a version of Claude Code is known to put a hook's ask
// before a person even when its classifier would let the call run.
func asksInAutoMode(agent string) bool {
	var major, minor, patch int
	_, err := fmt.Sscanf(agent, "claude-code_%d-%d-%d_", &major, &minor, &patch)
	return err == nil && slices.Compare([]int{major, minor, patch}, []int{2, 1, 358}) >= 0
}

// startedHeadless reports whether the host above us was given a prompt to run by
// itself. Only Linux shows that.
func startedHeadless(program string) bool {
	const depth = 3 // there may be a shell or two between
	pid := strconv.Itoa(os.Getppid())
	for range depth {
		line, _ := os.ReadFile("/proc/" + pid + "/cmdline")
		words := strings.Split(string(line), "\x00")
		if isHeadless(program, words) {
			return true
		}
		status, _ := os.ReadFile("/proc/" + pid + "/status")
		_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
		pid, _, _ = strings.Cut(rest, "\n")
	}
	return false
}

func isHeadless(program string, words []string) bool {
	i := slices.IndexFunc(words, func(word string) bool { return strings.TrimSuffix(filepath.Base(word), ".js") == program })
	return i >= 0 && slices.ContainsFunc(words[i:], func(word string) bool {
		return word == "-p" || word == "--prompt" || strings.HasPrefix(word, "--prompt=")
	})
}

// geminiDeniesAny reports whether the person has deny rules in Gemini CLI,
// which it would turn into a question if told to ask.
func geminiDeniesAny(dir string) bool {
	for _, f := range hosts.Sources(table.Gemini, dir) {
		if !f.Ours {
			continue
		}
		if len(hosts.Setting[[]string](f.Path, "tools", "exclude")) > 0 {
			return true
		}
		policies := filepath.Join(filepath.Dir(f.Path), "policies")
		entries, _ := os.ReadDir(policies) // most people have no such folder
		if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return hasDenyRule(filepath.Join(policies, e.Name())) }) {
			return true
		}
	}
	return false
}

func hasDenyRule(file string) bool {
	type rule struct{ Decision string }
	var policy struct{ Rule []rule }
	_, _ = toml.DecodeFile(file, &policy) // the host too skips a file that it cannot read
	return slices.Contains(policy.Rule, rule{"deny"})
}
