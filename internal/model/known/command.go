package known

import (
	"path"
	"slices"
	"strings"
)

var (
	// launchers are the programs, and their verbs, that only start what is named after them.
	launchers = []string{
		"npx", "bunx", "pnpx", "npm", "pnpm", "yarn", "bun", "node", "uvx", "uv", "pipx", "py", "go", "env", "cmd",
		"exec", "dlx", "x", "run", "tool", "/c",
	}
	// launcherOptions are their options that take the next word.
	launcherOptions = []string{"--from", "--with", "--python", "-p", "--package", "--spec", "--directory", "--project", "--registry"}

	containerEngines = []string{"docker", "podman", "nerdctl"}
	// containerSwitches are the options of "docker run" that take no value.
	containerSwitches = []string{
		"-i", "-t", "-it", "-ti", "-q", "--interactive", "--tty", "--rm", "--init", "--quiet", "--read-only", "--privileged",
	}
)

// byCommand looks only at the word that names what runs.
func byCommand(words []string) Server {
	for i := 0; i < len(words); i++ {
		word := strings.ReplaceAll(words[i], `\`, "/")
		program := programName(word)
		switch {
		case slices.Contains(launcherOptions, word):
			i++
		case strings.HasPrefix(word, "-") || isAssignment(word):
		case slices.Contains(launchers, word) || slices.Contains(launchers, program) || strings.HasPrefix(program, "python"):
		case slices.Contains(containerEngines, program):
			return byImage(words[i+1:])
		case program == "mcp-remote":
			return byRelayedURL(words[i+1:])
		default:
			name := find(func(s server) bool { return s.isRunBy(word) })
			if name == "" {
				return Server{}
			}
			return Server{Map: name, Args: words[i+1:]}
		}
	}
	return Server{}
}

func (s server) isRunBy(word string) bool {
	for _, name := range s.packages {
		if word == name || strings.HasPrefix(word, name+"@") || strings.Contains(word, "node_modules/"+name+"/") {
			return true
		}
	}
	// The last part of "@somebody/mcp-server-git" is no program's name.
	return !strings.HasPrefix(word, "@") && slices.Contains(s.programs, programName(word))
}

// programName strips a word of its folders, version and extension.
func programName(word string) string {
	name, _, _ := strings.Cut(path.Base(word), "@")
	name, _, _ = strings.Cut(name, "==")
	return strings.TrimSuffix(strings.TrimSuffix(name, ".exe"), ".cmd")
}

func isAssignment(word string) bool {
	return strings.Contains(word, "=") && !strings.Contains(word, "==")
}

// byImage reads the words after "docker".
func byImage(words []string) Server {
	start := slices.Index(words, "run")
	for i := start + 1; start >= 0 && i < len(words); i++ {
		word := words[i]
		switch {
		case !strings.HasPrefix(word, "-"):
			image, _, _ := strings.Cut(strings.TrimPrefix(word, "docker.io/"), "@")
			image, _, _ = strings.Cut(image, ":")
			name := find(func(s server) bool { return slices.Contains(s.images, image) })
			if name == "" {
				return Server{NoFiles: true}
			}
			return Server{Map: name, Args: words[i+1:], NoFiles: true}
		case !strings.Contains(word, "=") && !slices.Contains(containerSwitches, word):
			i++
		}
	}
	return Server{NoFiles: true}
}

// byRelayedURL reads the words after "mcp-remote", which relays to a URL.
func byRelayedURL(words []string) Server {
	for _, word := range words {
		if strings.HasPrefix(word, "https://") || strings.HasPrefix(word, "http://") {
			return byURL(word)
		}
	}
	return Server{NoFiles: true}
}
