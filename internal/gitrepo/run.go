package gitrepo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/knotrust/knotrust/internal/model/links"
)

// The bounds on one run of git.
const (
	maxTime   = 8 * time.Second
	maxOutput = 128 << 20
)

var (
	// ErrNoRevision says that git does not know a revision that it was given.
	ErrNoRevision = errors.New("git knows no such revision")
	// ErrTooLarge says that git's answer took too long, or was too long.
	ErrTooLarge = errors.New("git has too much to go through")

	errNoRepository = errors.New("this folder is in no git repository")
	errNoGit        = errors.New("git is not installed")
)

// inert overrides each setting by which a command that only reads starts a
// program, writes the index, or prints other names.
var inert = []setting{
	{"core.fsmonitor", ""},
	{"core.hooksPath", os.DevNull},
	{"log.showSignature", "false"},
	{"log.diffMerges", "separate"},
	{"diff.autoRefreshIndex", "false"},
	{"diff.ignoreSubmodules", "dirty"},
	{"diff.relative", "false"},
	{"status.submoduleSummary", "false"},
	{"submodule.recurse", "false"},
	{"safe.bareRepository", "explicit"},
	{"color.ui", "false"},
}

type setting struct{ key, value string }

// inherited are the variables that git needs to start, and to find the user's configuration.
var inherited = []string{
	"PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM",
	"TZ", "SUDO_UID", "DEVELOPER_DIR", "SYSTEMROOT", "USERPROFILE", "HOMEDRIVE", "HOMEPATH",
}

// missingRevision has git's messages for a revision that does not exist.
var missingRevision = []string{
	"bad revision", "unknown revision", "bad object", "Not a valid object name", "Invalid revision range",
	"Invalid symmetric difference", "does not have any commits", "no merge base", "no upstream configured",
	"only has", "does not point to a branch", "no such branch", "not stored as a remote-tracking branch",
}

// Run returns what a git command that only reads prints. Hooks, filters, monitors
// and the network are turned off. A command that compares content needs
// --no-ext-diff and --no-textconv, and one that looks at the working tree needs
// --ignore-submodules=dirty, since a submodule has settings of its own.
func (r Repository) Run(args ...string) ([]byte, error) { return r.pipe("", args...) }

func (r Repository) pipe(input string, args ...string) ([]byte, error) {
	config, err := r.Config()
	if err != nil {
		return nil, err
	}
	settings := slices.Clone(inert)
	for _, name := range config.Subsections("filter") {
		for _, key := range []string{"clean", "smudge", "process", "required"} {
			settings = append(settings, setting{"filter." + name + "." + key, ""})
		}
	}
	return r.execute(settings, input, args)
}

func (r Repository) command(ctx context.Context, settings []setting, input string, args []string) (*exec.Cmd, error) {
	find := r.findProgram
	if r.git != nil {
		find = r.git
	}
	program, err := find()
	if err != nil {
		return nil, err
	}
	options := []string{"--no-pager"}
	if r.named {
		options = append(options, "--git-dir="+r.dir)
	}
	for _, s := range settings {
		if strings.Contains(s.key, "=") {
			return nil, fmt.Errorf("git's setting %q cannot be turned off; rename it", s.key)
		}
		options = append(options, "-c", s.key+"="+s.value)
	}
	cmd := exec.CommandContext(ctx, program, append(options, args...)...)
	cmd.Dir = r.start
	cmd.Env = environment()
	cmd.WaitDelay = maxTime
	if input != "" {
		cmd.Stdin = strings.NewReader(input)
	}
	return cmd, nil
}

func (r Repository) execute(settings []setting, input string, args []string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), maxTime)
	defer cancel()
	stdout := boundedBuffer{full: cancel}
	stderr := boundedBuffer{full: cancel}
	cmd, err := r.command(ctx, settings, input, args)
	if err != nil {
		return nil, err
	}
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err = cmd.Run()
	message := strings.TrimSpace(stderr.data.String())
	switch {
	case ctx.Err() != nil:
		return nil, ErrTooLarge
	case err == nil:
		return stdout.data.Bytes(), nil
	case slices.ContainsFunc(missingRevision, func(text string) bool { return strings.Contains(message, text) }):
		return nil, ErrNoRevision
	}
	return nil, failure(args, message, err)
}

func failure(args []string, message string, cause error) error {
	first, _, _ := strings.Cut(message, "\n")
	return fmt.Errorf("git %s: %.200s (%w)", args[0], first, cause)
}

// foundNothing reports whether git ended with 1, which is how its searches say no.
func foundNothing(err error) bool {
	var exit *exec.ExitError
	return errors.As(err, &exit) && exit.ExitCode() == 1
}

func environment() []string {
	env := []string{"LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none", "GIT_TERMINAL_PROMPT=0"}
	for _, name := range inherited {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// findProgram returns the system's git, unless only another one knows the repository's format.
func (r Repository) findProgram() (string, error) {
	programs := r.programs()
	if len(programs) == 0 {
		return "", errNoGit
	}
	if len(programs) == 1 || r.dir == "" {
		return programs[0], nil
	}
	for _, program := range programs {
		r.git = func() (string, error) { return program, nil }
		// A sandbox can make git fail in other ways, and must not choose the program by that.
		_, err := r.execute(nil, "", []string{"rev-parse", "--git-dir"})
		if err == nil || !strings.Contains(err.Error(), "unknown repository extension") {
			return program, nil
		}
	}
	return programs[0], nil
}

// programs returns the machine's gits. PATH comes last, and never leads into the
// checkout, where an agent could have put a program of that name.
func (r Repository) programs() (found []string) {
	var files []string
	for _, dir := range append([]string{"/opt/homebrew/bin", "/usr/local/bin", "/usr/bin"}, filepath.SplitList(os.Getenv("PATH"))...) {
		if !filepath.IsAbs(dir) {
			continue
		}
		path, err := exec.LookPath(filepath.Join(dir, "git"))
		if err != nil || slices.Contains(files, links.Real(path)) {
			continue
		}
		if _, inside := r.Name(links.Real(dir)); !inside || r.Top == filepath.Dir(r.Top) {
			found = append(found, path)
			files = append(files, links.Real(path))
		}
	}
	return found
}

// boundedBuffer calls full, and keeps no more, once it holds maxOutput bytes.
type boundedBuffer struct {
	data bytes.Buffer
	full func()
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.data.Len() > maxOutput {
		b.full()
		return len(p), nil
	}
	return b.data.Write(p)
}

// records splits the output of a command that was given -z.
func records(output []byte) []string {
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == 0 })
}

// line returns the one line that a command prints, or "" if it fails.
func (r Repository) line(args ...string) string {
	output, _ := r.Run(args...) // for these questions, no answer is an answer
	return strings.TrimSpace(string(output))
}
