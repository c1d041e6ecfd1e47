package ignore

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestRulesAgreeWithGit(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	git := func(args ...string) string {
		cmd := exec.Command("git", append([]string{"-C", top, "-c", "core.excludesFile=" + os.DevNull}, args...)...)
		out, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		return string(out)
	}
	git("init", "-q")
	files := map[string]string{
		".gitignore": "\ufeff*.log\r\n!keep.log\n/top\nbuild/\ndocs/**/draft\nout/**\n" +
			"!out/kept\n# note\n\\#hash\ntrailing  \n[ab].tmp\n",
		"src/.gitignore":    "!debug.log\nlocal\n",
		".git/info/exclude": "mine\n",
	}
	names := strings.Fields(`a.log keep.log src/a.log src/debug.log top src/top build/a src/build/keep.log lib/build docs/draft
		docs/a/b/draft out/a out/kept #hash trailing a.tmp c.tmp src/local local src/mine`)
	for _, name := range names {
		files[name] = ""
	}
	for name, text := range files {
		path := filepath.Join(top, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	seen := strings.Fields(git("ls-files", "--others", "--exclude-standard"))
	for _, name := range names {
		if got := ByGit(filepath.Join(top, name)); got == slices.Contains(seen, name) {
			t.Errorf("%s: ignored is %t, and git disagrees", name, got)
		}
	}
}
