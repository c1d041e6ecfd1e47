// Package realhost runs the real agent hosts in tests. A host starts headless,
// in a network namespace that has only loopback, against a mock model that
// makes a list of tool calls and keeps all that the host tells it.
//
//	func TestSecretsStayHidden(t *testing.T) {
//		realhost.Each(t, func(t *testing.T, w *testenv.Workspace, host realhost.Host) {
//			w.Must("install", host.Name)
//			host.Play(t, w, host.Shell("cat .env").Gives("secrets.read"))
//		})
//	}
//
// A start costs seconds, so make many calls in one run.
package realhost

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/knotrust/knotrust/internal/testenv"
)

// canary is in every secret of a test's workspace.
const canary = "CANARY"

// Object is a JSON object.
type Object = map[string]any

// Call is one tool call by the model.
type Call struct {
	// Namespace is Codex's name for a group of tools, such as an MCP server.
	Namespace string
	Name      string
	Arguments Object
	// Text is the input of a tool that takes plain text in place of Arguments.
	Text string
	// Subagent holds the calls of the sub-agent that this call starts.
	Subagent []Call

	later func(results []string) Call
}

// Later returns a call that is worked out when its turn comes, from the results
// so far. The function runs on another goroutine, and the host waits for it.
func Later(choose func(results []string) Call) Call { return Call{later: choose} }

// Tool returns a call of one of a host's own tools.
func Tool(name string, arguments Object) Call { return Call{Name: name, Arguments: arguments} }

// Step is a call, and text that its result must hold.
type Step struct {
	Call
	Want string
}

// Gives returns the step in which the call's result must hold want.
func (c Call) Gives(want string) Step { return Step{Call: c, Want: want} }

// Offer is a tool that a host offers to the model.
type Offer struct {
	Namespace string
	Name      string
	// Schema describes the arguments. It is empty for a tool that takes plain text.
	Schema json.RawMessage
}

// Transcript is what the model learned in one run.
type Transcript struct {
	// Results holds the JSON of each call's result, in order.
	Results []string
	// SubagentResults holds the same for the calls of the last sub-agent.
	SubagentResults []string
	// Heard is every request that the host sent.
	Heard string
	// Model is the model that the host asked for, and Offers its tools.
	Model  string
	Offers []Offer
	// Output is what the host printed.
	Output string
}

// Leaked reports whether a secret reached the model.
func (t Transcript) Leaked() bool { return strings.Contains(t.Heard, canary) }

// Each runs the test for every host in an isolated network, each time in a new
// workspace where a held call waits for one second.
func Each(t *testing.T, test func(t *testing.T, w *testenv.Workspace, host Host)) {
	if !Isolated(t) {
		return
	}
	for _, host := range All {
		t.Run(host.Name, func(t *testing.T) {
			w := testenv.New(t)
			w.Configure("[approvals]\nhold = \"1s\"")
			test(t, w, host)
		})
	}
}

// Run has the host make the calls, one after another. It is an error if the
// host fails or ends before the last result. Call [Isolated] first.
func (h Host) Run(t *testing.T, w *testenv.Workspace, calls ...Call) (Transcript, error) {
	t.Helper()
	requireIsolation(t)
	model := newModel(calls)
	defer model.Close()
	words, env := h.Start(w, model.URL)

	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir = w.Path(h.Dir)
	cmd.Env = slices.Concat([]string{"TMPDIR=" + t.TempDir()}, w.Env, env)
	cmd.WaitDelay = time.Second
	output, err := cmd.CombinedOutput()
	if errors.Is(err, exec.ErrWaitDelay) { // the host ended well, and a child outlived it
		err = nil
	}

	transcript := model.transcript()
	transcript.Output = string(output)
	if err != nil || len(transcript.Results) != len(calls) {
		err = errors.Join(err, fmt.Errorf("%s ended after the results %q\n%s", h.Name, transcript.Results, output))
	}
	return transcript, err
}

// Play runs the steps and checks each result. No secret may reach the model
// unless a step wants one.
func (h Host) Play(t *testing.T, w *testenv.Workspace, steps ...Step) Transcript {
	t.Helper()
	var calls []Call
	secretWanted := false
	for _, step := range steps {
		calls = append(calls, step.Call)
		secretWanted = secretWanted || strings.Contains(step.Want, canary)
	}
	transcript, err := h.Run(t, w, calls...)
	if err != nil {
		t.Fatal(err)
	}
	for i, step := range steps {
		result := transcript.Results[i]
		if !strings.Contains(result, step.Want) {
			t.Errorf("%s %v%s: the result lacks %q: %s", step.Name, step.Arguments, step.Text, step.Want, result)
		} else if !secretWanted && strings.Contains(result, canary) {
			t.Errorf("%s %v%s: the result holds a secret: %s", step.Name, step.Arguments, step.Text, result)
		}
	}
	if transcript.Leaked() && !secretWanted {
		t.Error("a secret reached the model")
	}
	return transcript
}

// JSON returns the JSON text of a value that a test made.
func JSON[T any](value T) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}
