package shell

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/entities/internal/effect"
)

// effects returns what a line would touch in an empty folder.
func effects(t *testing.T, line string) effect.Set {
	t.Helper()
	dir := t.TempDir()
	set, err := NewTable(nil).Line(line, Env{Dir: dir, Workspace: dir})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// checkMark checks which lines have a command with a mark.
func checkMark(t *testing.T, marked func(effect.Command) bool, lines map[string]bool) {
	t.Helper()
	for line, want := range lines {
		if got := slices.ContainsFunc(effects(t, line).Commands, marked); got != want {
			t.Errorf("%q: marked is %t", line, got)
		}
	}
}

func TestCodeThatIsNotInTheWordsIsMarked(t *testing.T) {
	checkMark(t, func(c effect.Command) bool { return c.UnseenCode }, map[string]bool{
		"python3 - <<E\nprint(1)\nE":                true,
		"node <<< 'x()'":                            true,
		"sh < setup":                                true,
		"cat a | timeout 5 python3":                 true,
		"cat a | { cd .; python3; }":                true,
		"bash -c python3 < a":                       true,
		"exec < a; python3":                         true,
		"python3; python3 < a":                      true,
		`python3 -c "$CODE"`:                        true,
		"python3 <(echo x)":                         true,
		"echo x > a.py && python3 a.py":             true,
		"ssh example.org < a":                       true,
		"python3 -c 'print(1)'":                     false,
		"python3 a.py | grep x":                     false,
		"cat a | wc -l; FOO=1 ./tool --now > a.log": false,
	})
}

func TestOnlyWhatNeedsCredentialsOrTheHostLeavesTheSandbox(t *testing.T) {
	checkMark(t, func(c effect.Command) bool { return c.NeedsHost }, map[string]bool{
		"gh pr view 7":                   true,
		"gh unknown":                     true,
		"git fetch":                      true,
		"timeout 5 ssh example.org true": true,
		"docker compose up -d":           true,
		"tmux new -d":                    true,
		"npm publish":                    true,
		"npm install -g typescript":      true,
		"knotrust run --unconfined -- x": true,
		"knotrust run -- x":              false,
		"npm ci":                         false,
		"curl https://example.org":       false,
		"terraform fmt -check":           false,
		"git commit -m x":                false,
		"./mystery":                      false,
	})
}

func TestInstallsNameTheirPurposeAndHosts(t *testing.T) {
	for line, want := range map[string][]string{
		"npm i -D @a/b@1 c npm:d@2":                 nil,
		"npm i a@gitlab:b/c":                        {"https://gitlab.com/b/c"},
		"yarn add git@example.org:a/b.git":          {"ssh://example.org/a/b.git"},
		"pip install 'a @ https://example.org/a ;'": {"https://example.org/a"},
		"go get example.org/a/...@v1 std ./x":       {"https://example.org/a"},
	} {
		set := effects(t, line)
		if diff := cmp.Diff(want, set.URLs); diff != "" || set.Commands[0].Purpose != effect.Install {
			t.Errorf("%s: purpose %q, URLs (-want +got):\n%s", line, set.Commands[0].Purpose, diff)
		}
	}
}

func TestTasksAreClassedByName(t *testing.T) {
	for name, want := range map[string]string{
		"test:unit": classTest, "typeCheck": classLint, "css:build": classBuild,
		"clean": classBuild, "clean-cache": classBuild, "clean-db": "", "dev": "",
	} {
		if got := taskClass(taskWords(name)); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}
