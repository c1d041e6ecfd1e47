package confine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func TestAServerMayReadItsOwnCodeAndNoMore(t *testing.T) {
	home, _ := filepath.EvalSymlinks(t.TempDir())
	t.Setenv("HOME", home)
	t.Setenv("PATH", "")
	for file := range strings.FieldsSeq("package.json lone.py data.db tools/node_modules/server/main.js " +
		"own/package.json own/dist/main.js repo/x") {
		path := filepath.Join(home, file)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil || os.WriteFile(path, nil, 0o644) != nil {
			t.Fatal(path, err)
		}
	}
	workspace := filepath.Join(home, "repo")
	if err := os.Symlink(filepath.Join(home, "own"), filepath.Join(workspace, "planted")); err != nil {
		t.Skip(err)
	}
	for line, want := range map[string]string{
		"~/tools/node_modules/server/main.js ~/data.db": "~/tools/node_modules/server/main.js ~/tools/node_modules",
		"node --no-warnings ~/own/dist/main.js":         "~/own/dist/main.js ~/own",
		"python3.13 ../lone.py ~/data.db":               "~/lone.py",
		"python3 -m server ~/data.db":                   "",
		"server ~/lone.py":                              "",
		"node planted/dist/main.js":                     "",
	} {
		files := programFiles(strings.Fields(strings.ReplaceAll(line, "~", home)), workspace, workspace)
		expect.Same(t, line, want, strings.ReplaceAll(strings.Join(files, " "), home, "~"))
	}
}
