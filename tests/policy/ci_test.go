package policy

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

// matches returns each match of a pattern in a file of the checkout, with its groups.
func matches(t testing.TB, file, pattern string) [][]string {
	t.Helper()
	text, err := os.ReadFile(testenv.Root(file))
	must(t, err)
	found := regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1)
	if found == nil {
		t.Fatalf("%s has nothing like %s", file, pattern)
	}
	return found
}

func TestActionlint(t *testing.T) {
	t.Parallel()
	w, actionlint := testenv.Bare(t), testenv.Tool(t, "conda/bin/actionlint")
	w.Write("action/action.yml", matches(t, "action.yml", `(?s).+`)[0][0])
	// The manual's workflow, with the action local so that its inputs are checked.
	workflow := matches(t, "docs/ci.md", "(?s)```yaml\n(on: .*?)```")[0][1]
	workflow = strings.Replace(workflow, "knotrust/knotrust@main", "./action", 1)
	w.Write(".github/workflows/ci.yml", workflow)
	ends(t, run(w, actionlint), 0)
	w.Write(".github/workflows/ci.yml", strings.Replace(workflow, "strict:", "strikt:", 1))
	ends(t, run(w, actionlint), 1, `input "strikt" is not defined`)
}

type inputs map[string]string

// action runs the action's step as a runner would, and adds the job's summary to its output.
func action(w *testenv.Workspace, with inputs) testenv.Output {
	w.T.Helper()
	values := inputs{}
	for _, m := range matches(w.T, "action.yml", `(?m)^  ([\w-]+):\n.*\n    default: "(.*)"`) {
		values[m[1]] = m[2]
	}
	values["binary"] = testenv.Binary(w.T)
	temp := w.T.TempDir()
	summary := filepath.Join(temp, "summary")
	args := []string{"GITHUB_ACTION_PATH=" + testenv.Root(), "RUNNER_TEMP=" + temp, "GITHUB_STEP_SUMMARY=" + summary}
	for _, m := range matches(w.T, "action.yml", `(INPUT_\w+): \$\{\{ inputs\.([\w-]+) }}`) {
		value, given := with[m[2]]
		if !given {
			value = values[m[2]]
		}
		args = append(args, m[1]+"="+value)
	}
	out := run(w, "env", append(args, "bash", "-c", matches(w.T, "action.yml", `run: (.*)`)[0][1])...)
	text, _ := os.ReadFile(summary) // there is none if nothing was proved or compared
	for line := range strings.Lines(string(text)) {
		out.Stdout += "summary: " + line
	}
	return out
}

func git(w *testenv.Workspace, args ...string) string {
	w.T.Helper()
	out := run(w, "git", append([]string{"-c", "user.name=dev", "-c", "user.email=dev@example.org"}, args...)...)
	ends(w.T, out, 0)
	return strings.TrimSpace(out.Stdout)
}

// pullRequest returns a shallow clone of a repository with the refunds example
// in a subfolder, and the two commits that it lacks: before the example, and with it.
func pullRequest(t *testing.T) (w *testenv.Workspace, without, base string) {
	t.Helper()
	w = testenv.Bare(t)
	commit := func() string {
		git(w, "add", ".")
		git(w, "commit", "--allow-empty", "-m", "change")
		return git(w, "rev-parse", "HEAD")
	}
	without = commit()
	must(t, os.CopyFS(w.Path("my agent"), os.DirFS(testenv.Root("examples", "refunds"))))
	base = commit()
	commit()
	clone := t.TempDir()
	git(w, "clone", "--depth=1", "file://"+w.Dir, clone)
	w.Dir = clone
	return w, without, base
}

func TestAction(t *testing.T) {
	const wider = `@id("new") permit (principal, action == Action::"repo.read.files", resource in Path::"docs");`
	const failing = "[[case]]\n" + writeReadme + "outcome = 'allow'"
	for _, c := range []struct {
		name, file, text string
		with             inputs
		code             int
		want             []string
	}{
		{
			"clean", "", "", inputs{"strict": "true", "fail-on-wider": "true"}, 0,
			[]string{" 0 failed", "summary: ### Claims: 2 proved", "summary: ### What the policies allow"},
		},
		{"wider", "policies/new.cedar", wider, nil, 0, []string{"::warning::The policies allow more", "repo.read.files"}},
		{
			"wider and strict", "policies/new.cedar", wider, inputs{"strict": "true", "fail-on-wider": "true"}, 1,
			[]string{"failed in: test diff\n"},
		},
		{
			"lint error", "policies/new.cedar", "\nforbid", inputs{"base": "", "claims": ""}, 1,
			[]string{"::error file=my agent/policies/new.cedar,line=2", "failed in: lint test\n"},
		},
		{"failing case", "policies/new.toml", failing, nil, 1, []string{"FAIL my agent/policies/new.toml:1", "failed in: test\n"}},
		{
			"false claim", "claims/a b.cedar", `forbid (principal, action == Action::"billing/refund", resource);`, nil, 1,
			[]string{"failed in: prove\n"},
		},
		{"no such claims", "", "", inputs{"claims": "claims/*.cedar\r\nmissing.cedar\n"}, 1, []string{"failed in: claims\n"}},
		{"no such base", "", "", inputs{"base": "missing"}, 1, []string{"failed in: diff\n"}},
		{"no workspace", "", "", inputs{"workspace": "src"}, 2, []string{"has no knotrust.toml"}},
		{"no boolean", "", "", inputs{"strict": "yes"}, 2, []string{"true or false"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			w, _, base := pullRequest(t)
			if c.file != "" {
				w.Write("my agent/"+c.file, c.text)
			}
			with := inputs{"workspace": "my agent", "base": base}
			maps.Copy(with, c.with)
			ends(t, action(w, with), c.code, c.want...)
		})
	}
}

func TestActionOnTheFirstPullRequest(t *testing.T) {
	t.Parallel()
	w, without, _ := pullRequest(t)
	// The action builds its own binary here, with the user's Go caches.
	w.Env = append(os.Environ(), "KNOTRUST_HOME="+w.State, "GOFLAGS=-trimpath")
	out := action(w, inputs{"workspace": "my agent", "base": without, "binary": "", "junit": "reports/junit.xml"})
	ends(t, out, 0, "::warning::The policies allow more", without)
	expect.Holds(t, w.Read("reports/junit.xml"), `failures="0"`)
}

func TestPreCommitHooks(t *testing.T) {
	t.Parallel()
	breaks := map[string][2]string{
		"knotrust-lint": {"policies/new.cedar", `forbid (principal in Role::"admn", action, resource);`},
		"knotrust-test": {"policies/new.toml", "[[case]]\n" + writeReadme + "outcome = 'allow'"},
	}
	hooks := matches(t, ".pre-commit-hooks.yaml", `(?s)- id: (\S+).*?entry: knotrust ([^\n]+).*?files: '([^']+)'\s+pass_filenames: false`)
	expect.Same(t, "hooks", len(breaks), len(hooks))
	for _, h := range hooks {
		entry, files, mistake := strings.Fields(h[2]), regexp.MustCompile(h[3]), breaks[h[1]]
		for file, want := range map[string]bool{mistake[0]: true, "knotrust.toml": true, "a/knotrust.lock": true, "policies/A.CEDAR": true,
			"src/app.go": false} {
			expect.Same(t, h[1]+" runs for "+file, want, files.MatchString(file))
		}
		w := testenv.New(t)
		ends(t, w.Run(entry...), 0)
		w.Write(mistake[0], mistake[1])
		ends(t, w.Run(entry...), 1, mistake[0]+":1:")
		w.Dir = filepath.Dir(w.Dir)
		ends(t, w.Run(append(entry, "--config=repo")...), 1, "repo/"+mistake[0]+":1:")
	}
}
