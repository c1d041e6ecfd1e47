//go:build morehosts

package hosts_test

import (
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
)

// These two are large, so "make tools" leaves them out. They come from the PATH.
func init() { realHosts = append(realHosts, gemini, copilot) }

var gemini = realHost{
	name: "gemini", hookFile: ".gemini/settings.json",
	start: func(w *testenv.Workspace, url string) (words, env []string) {
		w.Write("../home/.gemini/trustedFolders.json", marshal(object{w.Dir: "TRUST_FOLDER"}))
		w.Write("../home/.gemini/settings.json", `{
			"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false},
			"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}}`)
		return []string{"gemini", "-p", "go", "--model", "m", "--yolo"},
			[]string{"GOOGLE_GEMINI_BASE_URL=" + url, "GEMINI_API_KEY=mock", "GEMINI_CLI_NO_RELAUNCH=true"}
	},
	shell: func(line string) toolCall { return call("run_shell_command", object{"command": line}) },
	own: func(*testenv.Workspace) []step {
		return []step{
			{call("read_file", object{"file_path": "src/app.go"}), "plain src/app.go"},
			{call("write_file", object{"file_path": "policies/mine.cedar", "content": "x"}), "self_protection"},
			{call("run_shell_command", object{"command": "cat db.txt", "dir_path": "config/secrets"}), "secrets.read"},
		}
	},
	serverFile: ".gemini/settings.json", local: localServer, remote: remoteServer,
	mcp: func(tool string, arguments object) toolCall { return call("mcp_my-server_"+tool, arguments) },
}

var copilot = realHost{
	name: "copilot", hookFile: ".github/hooks/knotrust.json", asked: "repo.write.files",
	start: func(w *testenv.Workspace, url string) (words, env []string) {
		w.Write("../home/.copilot/config.json", marshal(object{"trustedFolders": []string{w.Dir}}))
		return []string{"copilot", "-p", "go", "--allow-all", "--no-auto-update"}, []string{
			"COPILOT_OFFLINE=true", "COPILOT_MODEL=m",
			"COPILOT_PROVIDER_TYPE=anthropic", "COPILOT_PROVIDER_BASE_URL=" + url, "COPILOT_PROVIDER_API_KEY=mock",
		}
	},
	shell: func(line string) toolCall { return call("bash", object{"command": line, "description": "a step"}) },
	own: func(w *testenv.Workspace) []step {
		return []step{
			{call("view", object{"path": w.Path(".env")}), "secrets.read"},
			{call("view", object{"path": w.Path("src/app.go")}), "plain src/app.go"},
			{call("grep", object{"pattern": ".", "paths": w.Path(".env")}), "secrets.read"},
			{call("create", object{"path": w.Path("policies/mine.cedar"), "file_text": "x"}), "self_protection"},
		}
	},
	serverFile: "../home/.copilot/mcp-config.json", local: localServer, remote: remoteServer,
	mcp: func(tool string, arguments object) toolCall { return call("my-server-"+tool, arguments) },
}

func TestRealCopilotRunsClaudeCodesHook(t *testing.T) {
	if !isolated(t) {
		return
	}
	w := testenv.New(t)
	once := []string{"hook copilot/view deny", "hook copilot/view allow", "hook copilot/grep deny", "hook copilot/create deny"}
	w.Must("install", "claude")
	copilot.play(t, w, copilot.own(w)...)
	wantDecisions(t, w, once...)
	w.Must("install", "copilot")
	copilot.play(t, w, copilot.own(w)...)
	wantDecisions(t, w, append(once, once...)...)
}

func TestRealCopilotSkipsTheHooksOfAnUntrustedFolder(t *testing.T) {
	if !isolated(t) {
		return
	}
	wary := copilot
	wary.start = func(w *testenv.Workspace, url string) (words, env []string) {
		defer w.Write("../home/.copilot/config.json", "{}")
		return copilot.start(w, url)
	}
	w := testenv.New(t)
	read := copilot.own(w)[0].toolCall
	w.Must("install", "copilot")
	wary.play(t, w, step{read, "CANARY-env"})
	wantFindings(t, w, "copilot", "problem hook: does not trust this folder")
	w.Must("install", "copilot", "--user")
	wary.play(t, w, step{read, "secrets.read"})
	wantFindings(t, w, "copilot", "ok hook")
}
