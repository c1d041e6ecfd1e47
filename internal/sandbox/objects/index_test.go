package objects

import (
	"encoding/hex"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/internal/gitrepo"
	"github.com/knotrust/knotrust/internal/testenv"
)

// writtenByGit returns an index with remembered trees, and its files as git lists them.
func writtenByGit(t testing.TB, format, version string) (data []byte, files []gitrepo.File) {
	w := testenv.Bare(t)
	cmd := exec.Command("sh", "-ec", `rm -rf .git; git init -q --object-format="$0"; touch src.go src-a
		git add -Af; git write-tree; git update-index --index-version "$1"`, format, version)
	cmd.Dir = w.Dir
	cmd.Env = w.Env
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	repository, _ := gitrepo.Find(w.Dir)
	listed, err := repository.Index()
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range listed {
		files = append(files, gitrepo.File{Name: f.Name, Object: f.Object})
	}
	return []byte(w.Read(".git/index")), files
}

func TestAnIndexIsReadAsGitReadsIt(t *testing.T) {
	for _, kind := range [][2]string{{"sha1", "2"}, {"sha1", "4"}, {"sha256", "2"}} {
		data, files := writtenByGit(t, kind[0], kind[1])
		index, err := ReadIndex(data, len(files[0].Object)/2)
		if diff := cmp.Diff(Index{Files: files}, index); err != nil || diff != "" || !strings.Contains(string(data), "TREE") {
			t.Errorf("%s: %v\n%s", kind, err, diff)
		}
	}
}

// FuzzReadIndex checks that every id which is reported stands in the index.
func FuzzReadIndex(f *testing.F) {
	for _, version := range []string{"2", "4"} {
		data, _ := writtenByGit(f, "sha1", version)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		index, err := ReadIndex(data, 20)
		if err != nil {
			return
		}
		for _, file := range append(index.Files, index.Trees...) {
			if len(file.Object) != 40 || !strings.Contains(hex.EncodeToString(data), file.Object) {
				t.Errorf("%+v is made up", file)
			}
		}
	})
}
