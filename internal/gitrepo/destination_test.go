package gitrepo

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/knotrust/knotrust/internal/model/links"
)

func TestEachDestinationHasItsOwnName(t *testing.T) {
	top := links.Real(t.TempDir())
	cmd := exec.Command("sh", "-ec", `git init -q; git remote add hub git@example.org:acme/site.git
		git remote add folder /nowhere/Site.git; git remote add url file:///nowhere/b; git remote add near sub/c
		git remote add short https://token@example.org/site.git
		git remote add both /nowhere/a; git remote set-url --add both /nowhere/b`)
	cmd.Dir = top
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	r, _ := Find(top)
	for remote, want := range map[string]string{
		"hub":        "example.org/acme/site",
		"folder":     "/nowhere/Site.git",
		"url":        "/nowhere/b",
		"near":       filepath.Join(top, "sub", "c"),
		"/nowhere/d": "/nowhere/d",
		"short":      "example.org//site",
		"both":       "//both",
		"missing":    "//",
	} {
		to := r.Destination(remote)
		if got := to.Host + "/" + to.Owner + "/" + to.Name; got != want {
			t.Errorf("%s is %q, want %q", remote, got, want)
		}
	}
}
