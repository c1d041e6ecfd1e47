package postgres_test

import (
	"os/exec"
	"strings"
	"testing"
)

func TestOnlyThisPackageLinksTheDriver(t *testing.T) {
	const module = "github.com/knotrust/knotrust"
	for pkg, want := range map[string]bool{
		module:                     false,
		module + "/audit":          false,
		module + "/grants":         false,
		module + "/examples/embed": false,
		module + "/postgres":       true,
		module + "/cmd/knotrust":   true,
	} {
		deps, err := exec.Command("go", "list", "-deps", pkg).Output()
		if err != nil {
			t.Fatalf("go list %s: %v", pkg, err)
		}
		if got := strings.Contains(string(deps), "github.com/jackc/pgx"); got != want {
			t.Errorf("%s links pgx: %v", pkg, got)
		}
	}
}
