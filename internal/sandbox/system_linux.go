package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/knotrust/knotrust/internal/sandbox/broker"
	"github.com/knotrust/knotrust/internal/sandbox/cell"
)

// systemFolders hold what every program may read, as far as every user may.
var systemFolders = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys", "/snap", "/nix", "/gnu/store",
	"/run/current-system", "/var/cache/fontconfig", "/var/lib/ca-certificates", "/var/lib/dpkg", "/var/lib/rpm",
}

// toolFiles, in the home folder, are version managers and the settings without which tools behave differently.
var toolFiles = []string{
	".gitconfig", ".config/git", ".gitignore", ".gitignore_global", ".gitattributes", ".npmrc", ".yarnrc", ".yarnrc.yml",
	".config/go/env", ".config/pip", ".pip/pip.conf", ".config/uv", ".cargo/config.toml", ".cargo/config", ".cargo/env",
	".rustup", ".pyenv", ".rbenv", ".nvm", ".asdf", ".volta", ".sdkman", ".tool-versions", ".config/mise", ".terminfo",
}

// toolVariables name a toolchain, a file of settings or the certificates to trust.
var toolVariables = []string{
	"GOROOT", "GOENV", "RUSTUP_HOME", "PYENV_ROOT", "RBENV_ROOT", "NVM_DIR", "ASDF_DIR", "VOLTA_HOME", "GIT_CONFIG_GLOBAL",
	"NPM_CONFIG_USERCONFIG", "PIP_CONFIG_FILE", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE",
	"REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "CARGO_HTTP_CAINFO",
}

// showSystem adds the system's folders, /proc and a /dev of the sandbox's own. It returns the real system folders.
func (l *layout) showSystem(c Command) (system []string) {
	for _, folder := range systemFolders {
		if shown := l.show(folder, cell.ReadOnly); shown != "" {
			system = append(system, shown)
		}
	}
	l.put(broker.Judged, cell.Mount{Kind: cell.ReadOnly, Target: "/proc", Source: "/proc"})
	l.hide("/dev")
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		l.put(broker.Direct, cell.Mount{Kind: cell.Device, Target: "/dev/" + name, Source: "/dev/" + name, Optional: true})
	}
	if terminal := terminalOf(c); terminal != "" { // where ttyname(3) finds it
		l.put(broker.Direct, cell.Mount{Kind: cell.Device, Target: "/dev/console", Source: terminal, Optional: true})
	}
	l.put(broker.Direct, cell.Mount{Kind: cell.Terminals, Target: "/dev/pts", Optional: true})
	l.put(broker.Direct, cell.Mount{Kind: cell.Scratch, Target: "/dev/shm"})
	for name, target := range map[string]string{
		"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "/proc/self/fd/0", "stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2",
	} {
		l.put(broker.Frame, cell.Mount{Kind: cell.Link, Target: "/dev/" + name, Source: target})
	}
	return system
}

func terminalOf(c Command) string {
	for _, stream := range []*os.File{c.Stdin, c.Stdout, c.Stderr} {
		if stream != nil && term.IsTerminal(int(stream.Fd())) {
			name, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(stream.Fd())))
			return name
		}
	}
	return ""
}

// toolchains returns what programs need outside the system's folders, by the environment that starts them.
func toolchains(env variables, home string) (paths []string) {
	for _, name := range toolFiles {
		paths = append(paths, filepath.Join(home, name))
	}
	for _, name := range toolVariables {
		paths = append(paths, filepath.SplitList(env.get(name))...)
	}
	if config := env.get("XDG_CONFIG_HOME"); config != "" {
		paths = append(paths, config+"/git", config+"/go/env", config+"/pip")
	}
	if cargo := env.get("CARGO_HOME"); cargo != "" {
		paths = append(paths, cargo+"/config.toml", cargo+"/bin")
	}
	for _, folder := range filepath.SplitList(env.get("PATH")) {
		folder = filepath.Clean(folder)
		paths = append(paths, folder)
		if !withinAny(systemFolders, folder) && isInInstallation(folder, home) {
			paths = append(paths, filepath.Dir(folder))
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}

// isInInstallation reports whether the folder above one on the PATH holds the rest of its programs, and nothing else.
func isInInstallation(folder, home string) bool {
	prefix := filepath.Dir(folder)
	switch {
	case within(prefix, home) || strings.HasSuffix(prefix, "/.local"):
		return false
	case filepath.Base(prefix) == "node_modules" || filepath.Base(folder) == "shims":
		return true
	case exists(prefix + "/.git"): // somebody's project
		return false
	}
	return exists(prefix+"/lib") || exists(prefix+"/libexec") || exists(prefix+"/pkg/tool")
}
