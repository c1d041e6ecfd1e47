package gitrepo

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Config holds the values of each key, such as "remote.origin.url", from the
// system's, the user's and the repository's files. Only a subsection keeps its case.
type Config map[string][]string

// Config returns git's configuration. The caller must not change it.
func (r Repository) Config() (Config, error) {
	if r.config == nil {
		return nil, errNoRepository
	}
	return r.config()
}

// UserConfig returns the configuration that git has outside any repository.
func UserConfig() (Config, error) {
	return Repository{start: filepath.VolumeName(os.TempDir()) + string(filepath.Separator)}.loadConfig()
}

func (r Repository) loadConfig() (Config, error) {
	output, err := r.execute(nil, "", []string{"config", "--list", "-z"})
	if err != nil {
		return nil, err
	}
	config := Config{}
	for _, record := range records(output) {
		key, value, valued := strings.Cut(record, "\n")
		if !valued {
			value = "true"
		}
		config[key] = append(config[key], value)
	}
	return config, nil
}

// Last returns the value of a key that holds, or "".
func (c Config) Last(key string) string {
	if values := c[key]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// True reports whether a key is set to anything but a way of saying no.
func (c Config) True(key string) bool {
	return !slices.Contains([]string{"", "false", "no", "off", "0"}, strings.ToLower(c.Last(key)))
}

// Subsections returns the sorted names in a section, such as those of the remotes.
func (c Config) Subsections(section string) []string {
	names := map[string]bool{}
	for key := range c {
		rest, ok := strings.CutPrefix(key, section+".")
		if at := strings.LastIndexByte(rest, '.'); ok && at >= 0 {
			names[rest[:at]] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// programKeys are the last parts of the keys whose values git runs.
var programKeys = []string{
	"clean", "smudge", "process", "textconv", "command", "external", "driver",
	"fsmonitor", "sshcommand", "askpass", "helper", "program", "uploadpack", "receivepack",
}

// projectRunners run whatever the project's files say.
var projectRunners = []string{"npx", "npm", "pnpm", "yarn", "bun", "bunx", "uv", "poetry", "bundle", "make", "just", "go", "cargo"}

// ProjectCode names something through which git would run the project's own code:
// one of the hooks, or a setting that runs a file of the checkout. It is "" if
// there is none.
func (r Repository) ProjectCode(hooks []string) (string, error) {
	config, err := r.Config()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(r.common, "hooks")
	if config.Last("core.hookspath") != "" {
		output, err := r.execute(nil, "", []string{"config", "--type=path", "core.hooksPath"})
		if err != nil {
			return "", err
		}
		dir = follow(r.Top, strings.TrimSpace(string(output)))
	}
	// Husky keeps a stub of every hook in "_", which runs the project's own if there is one.
	if filepath.Base(dir) == "_" && filepath.Base(filepath.Dir(dir)) == ".husky" {
		dir = filepath.Dir(dir)
	}
	for _, hook := range hooks {
		if _, err := os.Stat(filepath.Join(dir, hook)); err == nil {
			return "the hook " + hook, nil
		}
	}
	for _, key := range slices.Sorted(maps.Keys(config)) {
		runs := slices.Contains(programKeys, key[strings.LastIndexByte(key, '.')+1:])
		if strings.HasPrefix(key, "hook.") || runs && slices.ContainsFunc(config[key], r.runsOwnFile) {
			return "the setting " + key, nil
		}
	}
	return "", nil
}

func (r Repository) runsOwnFile(command string) bool {
	words := strings.FieldsFunc(command, func(c rune) bool { return strings.ContainsRune(" \t!'\";", c) })
	return slices.ContainsFunc(words, func(word string) bool {
		path := follow(r.Top, word)
		_, inside := r.Name(path)
		info, err := os.Stat(path)
		return slices.Contains(projectRunners, word) || inside && err == nil && !info.IsDir()
	})
}
