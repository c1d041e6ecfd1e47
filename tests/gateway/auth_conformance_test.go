package gateway

import (
	"os/exec"
	"regexp"
	"slices"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
)

var authVerdict = regexp.MustCompile(`(?m)^(✓|✗) (auth/\S+?):.*$`)

func TestTheClientAuthorizationScenariosPass(t *testing.T) {
	// These test extensions of MCP that knotrust does not have.
	lacking := []string{
		"auth/cross-app-access-complete-flow", "auth/enterprise-managed-authorization", "auth/dpop", "auth/dpop-nonce",
		"auth/wif-jwt-bearer",
	}
	for _, tc := range []struct {
		name, suite string
		flags       []string
		scenarios   int
	}{
		{"0.1.16", "conformance-legacy", []string{"--suite", "all"}, 21},
		{modern, "conformance-modern", []string{"--requirements", modern}, 27},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			w := testenv.New(t)
			w.Policy("all", allowAll)
			client := testenv.Build(t, "./tests/gateway/testdata/authclient") + " " + testenv.Binary(t)
			script := testenv.Tool(t, "node/node_modules/"+tc.suite+"/dist/index.js")
			args := append([]string{script, "client", "--command", client, "--timeout", "300000"}, tc.flags...)
			cmd := exec.CommandContext(t.Context(), testenv.Tool(t, "conda/bin/node"), args...)
			cmd.Dir, cmd.Env = w.Dir, w.Env
			out, _ := cmd.CombinedOutput() // it fails on the scenarios that are about other things
			passed := 0
			for _, verdict := range authVerdict.FindAllStringSubmatch(string(out), -1) {
				if verdict[1] == "✓" && !slices.Contains(lacking, verdict[2]) {
					passed++
				} else if !slices.Contains(lacking, verdict[2]) {
					t.Error(verdict[0])
				}
			}
			if passed != tc.scenarios {
				t.Errorf("%d scenarios pass, want %d:\n%s", passed, tc.scenarios, out)
			}
		})
	}
}
