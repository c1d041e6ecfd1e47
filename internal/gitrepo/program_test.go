package gitrepo

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestABrokenRepositoryStartsNoOtherGit(t *testing.T) {
	if _, err := os.Stat("/usr/bin/git"); err != nil {
		t.Skip("this system has no git of its own")
	}
	top, other := t.TempDir(), t.TempDir()
	const setUp = `git init -q "$0"; echo broken >"$0/.git/HEAD"; printf '#!/bin/sh\n: >"$0.ran"\n' >"$1/git"; chmod +x "$1/git"`
	if out, err := exec.Command("sh", "-ec", setUp, top, other).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Setenv("PATH", other+string(filepath.ListSeparator)+os.Getenv("PATH"))
	if _, err := At(top+"/.git", top).Tips(); err == nil {
		t.Error("the broken repository was read")
	}
	if _, err := os.Stat(other + "/git.ran"); err == nil {
		t.Error("a git on the PATH was started")
	}
}
