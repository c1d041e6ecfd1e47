package replay

import (
	"fmt"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

// play replays records under the starter and one more policy, and returns a line for each call.
func play(t *testing.T, policy string, before *state.State, records ...*audit.Record) (lines []string) {
	t.Helper()
	files := config.StarterFiles(t.TempDir())
	files.Policies = append(files.Policies, config.File{Name: "more.cedar", Text: []byte(policy)})
	p, err := config.BuildIn(files, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	log := Log{
		StateBefore: func(uint64) (*state.State, error) { return before, nil },
		Records: func(yield func(*audit.Record, error) bool) {
			for _, r := range records {
				yield(r, nil)
			}
		},
	}
	for c, err := range Calls(p, log, &store.Filter{}) {
		expect.Same(t, "error", nil, err)
		lines = append(lines, fmt.Sprintf("%s %s ran=%t", c.Was.ID, c.Now.Outcome, c.Ran()))
	}
	return lines
}

func logged(seq uint64, tool, arguments string, outcome audit.Outcome) *audit.Record {
	return &audit.Record{
		Seq: seq, Time: time.Now(), Kind: audit.KindDecision, ID: fmt.Sprint("d-", seq), Agent: "coder", Task: "T", Profile: "pair",
		Tool: tool, Arguments: []byte(arguments), Outcome: outcome, Requests: []audit.Request{{Action: tool}},
	}
}

func prompted(seq uint64) *audit.Record {
	r := logged(seq, "net.fetch", `{"url":"https://example.org/"}`, audit.Ask)
	r.Prompted = true
	return r
}

const oneFetch = `forbid (principal, action == Action::"net.fetch", resource) when { context.history.count >= 1 };`

func TestOnlyAPromptedCallThatRanUsesUpABudget(t *testing.T) {
	for end, want := range map[string][]string{
		state.Ran:      {"d-1 ask ran=true", "d-3 deny ran=false"},
		state.Declined: {"d-1 ask ran=false", "d-3 ask ran=false"},
	} {
		result := &audit.Record{Seq: 2, Time: time.Now(), Kind: audit.KindResult, Decision: "d-1", Event: end}
		expect.Same(t, end, want, play(t, oneFetch, nil, prompted(1), result, prompted(3)))
	}
}

func TestSkippedRecordsCountAsTheyWereRecorded(t *testing.T) {
	before := state.New()
	before.Apply(prompted(5000))
	read := logged(1, "repo.read.files", `{"path":"a"}`, audit.Allow)
	expect.Same(t, "calls", []string{"d-1 allow ran=true", "d-5001 deny ran=false"}, play(t, oneFetch, before, read, prompted(5001)))
}

func TestAContainedCallIsJudgedAsContained(t *testing.T) {
	const line = `{"command":"python3 tool.py"}`
	inside := logged(1, "shell", line, audit.Allow)
	inside.Contained = true
	expect.Same(t, "calls", []string{"d-1 allow ran=true", "d-2 ask ran=false"},
		play(t, "", nil, inside, logged(2, "shell", line, audit.Ask)))
}
