package entities_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/config/starter"
	"github.com/knotrust/knotrust/internal/model"
)

// writtenPaths returns each text in the source of the path rules, so that a new rule is tried without a word here.
func writtenPaths(t *testing.T) (texts []string) {
	files, _ := filepath.Glob("internal/paths/*.go")
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, found := range regexp.MustCompile(`"([\w./*~-]+)"`).FindAllStringSubmatch(string(source), -1) {
			texts = append(texts, found[1])
		}
	}
	if len(texts) < 200 {
		t.Fatalf("only %d texts were found", len(texts))
	}
	return texts
}

// seenByPolicies returns all that a policy on no attribute but exists can see of an access.
func seenByPolicies(v *entities.Viewer, a entities.Access, o entities.Options) (seen []string) {
	for _, q := range v.Resolve("", "shell", a).Requests {
		seen = append(seen, fmt.Sprint(q.Action, q.Labels, q.Guarded))
		for id := path.Dir(string(q.Resource.ID)); id != "." && id != "/"; id = path.Dir(id) {
			if slices.Contains(o.Forbidden, id) {
				seen = append(seen, id)
			}
		}
	}
	return seen
}

func TestFilesOfOneKindLookAlikeToPolicies(t *testing.T) {
	f := newFixture(t, "")
	f.Write("one/go.mod", "")
	f.Write("../home/two/real/a.go", "")
	f.Write("one/two/a.go", "")
	for link, target := range map[string]string{f.Home + "/.ssh": "two/real", f.Path("secrets"): "one/two"} {
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
	}
	o := forbidding("one/three", "two/three", "/usr/one")
	v := f.with(starter.Config("test", nil)+`mine = ["gen/*/out/**", "**/*.d/**", "!**/draft*/**"]`, o).View()
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	plain := func(string) string { return pick("one", "two", "three", "real") }
	rules := append(writtenPaths(t), "gen/*/out", "*.d", "draft*")
	wildcard := regexp.MustCompile(`\*+|~`)
	firstOfKind := map[string]entities.Access{}
	compared := 0
	for range 60_000 {
		file := pick(f.Dir, f.Dir, f.Home, f.State, filepath.Dir(f.Dir), "/", "/usr", os.TempDir())
		above := pick("", "*", "*/*", "*/*/*", "*/vendor/*", "*/node_modules/*", pick(rules...))
		below := pick("", "*", ".claude/skills", pick(rules...))
		file = path.Join(file, wildcard.ReplaceAllStringFunc(above+"/"+below, plain))
		a := entities.Access{Action: model.ReadFiles, Path: file, Folder: random.IntN(4) == 0, Foreign: random.IntN(2) == 0}
		if random.IntN(2) == 0 {
			a.Action = model.WriteFiles
		}
		if !a.Folder {
			a.Path += pick("", "/a.go", "/b.go", "/"+strings.ToUpper(plain("")))
		}
		kind, usual := v.Kind(a)
		if !usual || o.Named(a.Action, v.Entity(a.Path)) {
			continue
		}
		kind = fmt.Sprint(kind, a.Action, a.Folder, a.Foreign)
		first, found := firstOfKind[kind]
		if !found {
			firstOfKind[kind] = a
			continue
		}
		compared++
		if want, got := seenByPolicies(v, first, o), seenByPolicies(v, a, o); !slices.Equal(want, got) {
			t.Fatalf("%+v gives %q, but %+v gives %q", first, want, a, got)
		}
	}
	for _, file := range []string{"one/secrets/two/a.go", "one/two/three/a.go", "one/a.txt"} {
		if _, usual := v.Kind(entities.Access{Action: model.ReadFiles, Path: f.Path(file)}); usual {
			t.Errorf("%s has a kind, though its content can make it a secret", file)
		}
	}
	if compared < 10_000 {
		t.Errorf("only %d files were compared", compared)
	}
}
