package toolmap

import (
	"os/exec"
	"strings"
	"testing"
)

func TestUsualPatternsArePlain(t *testing.T) {
	for _, pattern := range []string{`TODO|FIXME`, `func \w+\(`, `^\s*import .*"fmt"$`, `\b[A-Z][a-z0-9_]+\b`, `(get|set)X{2,}`, `é\{`} {
		if !isPlainPOSIX(pattern) {
			t.Errorf("%s is not taken for plain", pattern)
		}
	}
}

func TestGitTakesEveryPlainPattern(t *testing.T) {
	parts := append(strings.Fields(`a ( ) | * ? ^ $ { } {2} [ ] [^a-z-] [z-a] [:a:] \ \b \1`), "", "\n")
	arguments := []string{"grep", "--no-index", "-E"}
	for _, a := range parts {
		for _, b := range parts {
			for _, c := range parts {
				if isPlainPOSIX(a + b + c) {
					arguments = append(arguments, "-e", a+b+c)
				}
			}
		}
	}
	cmd := exec.Command("git", arguments...)
	cmd.Dir = t.TempDir()
	output, _ := cmd.CombinedOutput() // it finds nothing, and exits 1
	if cmd.ProcessState.ExitCode() != 1 || len(arguments) < 500 {
		t.Errorf("with %d arguments: %v: %s", len(arguments), cmd.ProcessState, output)
	}
}
