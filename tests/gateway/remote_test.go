package gateway

import (
	"fmt"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func TestWrapAndPinReachAURL(t *testing.T) {
	for version, stateless := range map[string]bool{legacy: false, modern: true} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			w := testenv.New(t)
			w.Env = append(w.Env, "REMOTE_TOKEN=CANARY-remote")
			url, seen := spy(t, conformanceServer(t, fmt.Sprint("-stateless=", stateless)))
			server := []string{"--name", "remote", "--url", url, "--header", "Authorization: Bearer ${REMOTE_TOKEN}"}
			w.Must(append([]string{"pin"}, server...)...)
			w.Must(append([]string{"pin", "--check"}, server...)...)
			expect.Holds(t, w.Read("knotrust.lock"), "test_simple_text")
			w.Policy("text", `@id("text") permit (principal, action == Action::"remote/test_simple_text", resource);`)

			cmd, stderr := w.Command(append([]string{"wrap", "--hold", "0s"}, server...)...), new(text)
			cmd.Stderr = stderr
			session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
			if err != nil {
				t.Fatal(err, stderr)
			}
			defer session.Close()
			if got := session.InitializeResult().ProtocolVersion; got != version {
				t.Errorf("the version is %s", got)
			}
			for tool, want := range map[string]string{"test_simple_text": "simple text", "test_image_content": "pending"} {
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool})
				if err != nil {
					t.Fatal(err, stderr)
				}
				expect.Holds(t, result.Content[0].(*mcp.TextContent).Text, want)
			}
			expect.Holds(t, seen.String(), "Authorization: Bearer CANARY-remote")
			lacks(t, w.Must("audit", "export")+stderr.String()+w.Read("knotrust.lock"), "CANARY")
		})
	}
}

func TestAMissingCredentialIsNamed(t *testing.T) {
	t.Parallel()
	out := testenv.New(t).Run("wrap", "--name", "remote", "--url", conformanceServer(t), "--header", "Authorization: Bearer ${REMOTE_TOKEN}")
	if expect.Holds(t, out.Stderr, "REMOTE_TOKEN"); out.Code != 2 {
		t.Errorf("exit %d, want 2", out.Code)
	}
}
