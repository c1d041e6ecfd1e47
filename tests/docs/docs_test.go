// Package docs runs what the manual shows.
//
// Each page gets a workspace of its own. A fenced block marked file=NAME or
// append=NAME is written there. In a console block, each "$ " line is run, and
// every line shown below it must be in its output; "…" stands for any text.
package docs

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
)

var (
	fenced = regexp.MustCompile("(?ms)^```(\\w*) *(?:(file|append)=(\\S+))?\n(.*?)^```$")
	link   = regexp.MustCompile(`\]\(([^):#]+)[)#]`)
)

func eachPage(t *testing.T, test func(t *testing.T, path, text string)) {
	t.Helper()
	pages, _ := filepath.Glob(testenv.Root("docs", "*.md"))
	for _, page := range append(pages, testenv.Root("README.md")) {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(page)
			if err != nil {
				t.Fatal(err)
			}
			test(t, page, string(text))
		})
	}
}

func TestCommands(t *testing.T) {
	eachPage(t, func(t *testing.T, _, text string) {
		w := testenv.Bare(t)
		w.Env = append(w.Env, "PATH="+filepath.Dir(testenv.Binary(t))+":"+os.Getenv("PATH"))
		if !strings.Contains(text, "\n$ knotrust init\n") {
			w.Must("init")
		}
		for _, block := range fenced.FindAllStringSubmatch(text, -1) {
			switch language, verb, name, body := block[1], block[2], block[3], block[4]; {
			case verb == "file":
				w.Write(name, body)
			case verb == "append":
				w.Write(name, w.Read(name)+"\n"+body)
			case language == "console":
				for _, step := range strings.Split("\n"+strings.ReplaceAll(body, "\\\n", ""), "\n$ ")[1:] {
					command, shown, _ := strings.Cut(step, "\n")
					run(t, w, command, shown)
				}
			}
		}
	})
}

func run(t *testing.T, w *testenv.Workspace, command, shown string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-c", command)
	cmd.Dir, cmd.Env = w.Dir, w.Env
	out, _ := cmd.CombinedOutput()
	if code := cmd.ProcessState.ExitCode(); code != 0 && code != 1 && code != 3 {
		t.Fatalf("$ %s\nexit %d\n%s", command, code, out)
	}
	for line := range strings.Lines(shown) {
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.Join(strings.Fields(line), " ")), "…", ".*")
		if !regexp.MustCompile(strings.ReplaceAll(pattern, " ", `\s+`)).Match(out) {
			t.Errorf("$ %s\ndoes not print: %s\n%s", command, line, out)
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	eachPage(t, func(t *testing.T, page, text string) {
		for _, m := range link.FindAllStringSubmatch(fenced.ReplaceAllString(text, ""), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), m[1])); err != nil {
				t.Error(err)
			}
		}
	})
}
