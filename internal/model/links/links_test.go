package links

import (
	"os"
	"path/filepath"
	"testing"
)

func TestRealFollowsLinksAsTheKernelDoes(t *testing.T) {
	top := Real(t.TempDir())
	if err := os.MkdirAll(filepath.Join(top, "store", "deep"), 0o700); err != nil {
		t.Fatal(err)
	}
	for name, target := range map[string]string{"vault": "store/deep", "dangling": "store/new", "loop": "loop"} {
		if err := os.Symlink(target, filepath.Join(top, name)); err != nil {
			t.Fatal(err)
		}
	}
	for path, want := range map[string]string{
		"vault/a":          "store/deep/a",
		"vault/../a":       "store/a",
		"dangling":         "store/new",
		"missing/../vault": "store/deep",
	} {
		if got := Real(Child(top, path)); got != filepath.Join(top, want) {
			t.Errorf("%s leads to %s, want %s", path, got, want)
		}
	}
	if Follow(Child(top, "loop"), Route{Entry: asWritten}).Doubt == "" {
		t.Error("a loop of links raises no doubt")
	}
}
