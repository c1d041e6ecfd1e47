package sandbox

import (
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/upstream"
)

// variables is an environment.
type variables []string

func (v variables) get(name string) string {
	for _, variable := range slices.Backward(v) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// hostVariables lead to sockets, proxies and folders that are not there inside.
var hostVariables = []string{
	"SSH_AUTH_SOCK", "SSH_AGENT_PID", "GPG_AGENT_INFO", "DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY",
	"XDG_RUNTIME_DIR", "TMUX", "TMUX_PANE", "DOCKER_HOST", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY",
	"NPM_CONFIG_PROXY", "NPM_CONFIG_HTTPS_PROXY", "TMPDIR", "TMP", "TEMP", "KNOTRUST_SANDBOX",
}

// noUpdateChecks keeps tools from calling home, which would put a needless request in the inbox.
var noUpdateChecks = []string{
	"npm_config_update_notifier=false", "NO_UPDATE_NOTIFIER=1", "PIP_DISABLE_PIP_VERSION_CHECK=1", "CHECKPOINT_DISABLE=1",
	"DO_NOT_TRACK=1", "NEXT_TELEMETRY_DISABLED=1", "DOTNET_CLI_TELEMETRY_OPTOUT=1",
}

// environmentFile is the path under which a policy sees the credentials in the environment.
const environmentFile = "/proc/environ"

// environment returns the command's variables, without the credentials that its caller may not read.
func (p *policy) environment(c Command) []string {
	kept := []string{"TMPDIR=" + privateTemp(), "KNOTRUST_SANDBOX=1"}
	for _, variable := range noUpdateChecks {
		if name, _, _ := strings.Cut(variable, "="); p.env.get(name) == "" {
			kept = append(kept, variable)
		}
	}
	var credentials []string
	for _, variable := range upstream.Environment(p.inside.Rules().Config, c.Env, c.KeepEnv) {
		name, value, _ := strings.Cut(variable, "=")
		switch {
		case slices.Contains(hostVariables, strings.ToUpper(name)):
		case !slices.Contains(c.KeepEnv, name) && isCredential(name, value):
			credentials = append(credentials, variable)
		default:
			kept = append(kept, variable)
		}
	}
	if len(credentials) > 0 && p.mayReadEnvironment() {
		return append(kept, credentials...)
	}
	for _, variable := range credentials {
		name, _, _ := strings.Cut(variable, "=")
		if strings.Contains(strings.Join(c.Argv, " "), name) { // the command would only find it empty
			p.report.refuseVariable(name)
		}
	}
	return kept
}

func (p *policy) mayReadEnvironment() bool {
	answer, err := p.inside.Screen(entities.Access{Action: model.ReadFiles, Path: environmentFile, Exists: true})
	if err != nil || !answer.Has(model.Secret) {
		return err == nil // the config has taken the label off
	}
	for _, objection := range answer.Objections {
		if objection.Action == model.ReadSecrets || objection.Forbidden {
			return false
		}
	}
	return p.recordSecret(environmentFile)
}

// credentialWords are the parts of a name that say that it holds a credential.
var credentialWords = []string{"KEY", "KEYS", "APIKEY", "PASS", "PWD", "PAT", "AUTH", "COOKIE", "JWT", "DSN", "PRIVATE", "WEBHOOK"}

// isCredential goes by a variable's name, and by the look of its value.
func isCredential(name, value string) bool {
	name = strings.ToUpper(name)
	if value == "" || name == "PWD" || name == "COREPACK_INTEGRITY_KEYS" || strings.HasPrefix(name, "GIT_CONFIG_KEY_") {
		return false
	}
	for word := range strings.SplitSeq(name, "_") {
		if slices.Contains(credentialWords, word) || strings.HasSuffix(word, "TOKEN") {
			return true
		}
	}
	for _, part := range []string{"SECRET", "PASSW", "PASSPHRASE", "CREDENTIAL"} {
		if strings.Contains(name, part) {
			return true
		}
	}
	_, found := redact.Text(name + "=" + value)
	return found > 0
}
