// Package cli runs the transcripts in testdata against the built command.
package cli

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/knotrust/knotrust/internal/testenv"
)

func TestTranscripts(t *testing.T) {
	binary := testenv.Binary(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			home := t.TempDir()
			env.Setenv("PATH", filepath.Dir(binary)+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("HOME", home)
			env.Setenv("KNOTRUST_HOME", filepath.Join(home, "state"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// "status N ARGS…" runs knotrust and wants it to exit with N.
			"status": func(ts *testscript.TestScript, _ bool, args []string) {
				got := "exit status 0"
				if err := ts.Exec("knotrust", args[1:]...); err != nil {
					got = err.Error()
				}
				if _, err := strconv.Atoi(args[0]); err != nil || got != "exit status "+args[0] {
					ts.Fatalf("got %s, want %s", got, args[0])
				}
			},
		},
	})
}
