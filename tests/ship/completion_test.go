package ship

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
)

// Each script completes the line in $1. Zsh's own compadd works only at a
// prompt, so one that filters and prints stands in for it.
var shells = map[string]string{
	"bash": `source <(knotrust completion bash); read -ra COMP_WORDS <<<"$1"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
		_knotrust knotrust; echo "${COMPREPLY[@]}"`,
	"zsh": `compdef() { :; }; compadd() { print -- ${(M)${(P)2}:#$words[-1]*}; }; source <(knotrust completion zsh)
		words=(${=1}); CURRENT=$#words; _knotrust`,
	"fish": `knotrust completion fish | source; complete -C "$argv[-1]" | string match -e -- (string split ' ' $argv[-1])[-1]; true`,
}

func TestCompletion(t *testing.T) {
	w := testenv.New(t)
	env := append(slices.Clone(w.Env), "PATH="+filepath.Dir(testenv.Binary(t))+":"+os.Getenv("PATH"))
	for shell, script := range shells {
		for line, want := range map[string]string{
			"knotrust expl":                           "explain",
			"knotrust grant rev":                      "revoke",
			"knotrust install cod":                    "codex",
			"knotrust check shell --prof":             "--profile",
			"knotrust check --profile --prof":         "",
			"knotrust wrap --name x -- touch ran --o": "",
		} {
			if got := strings.TrimSpace(run(t, w.Dir, env, shell, "-c", script, shell, line)); got != want {
				t.Errorf("%s completes %q with %q, want %q", shell, line, got, want)
			}
		}
	}
	if _, err := os.Stat(w.Path("ran")); err == nil {
		t.Error("completing a command line ran it")
	}
}
