package hook

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/hosts"
)

// answeredCall is a call of Claude Code's, and what the model was told of it.
type answeredCall struct {
	ID       string         `json:"tool_use_id"`
	Tool     string         `json:"tool_name"`
	Response jsontext.Value `json:"tool_response"`
}

// listsCalls reports an event that is about several calls, and names no tool.
func (in *input) listsCalls() bool {
	return in.Event == hosts.ClaudeBatch || in.Event == hosts.ClaudeTurn
}

// refusalText matches how Claude Code answers the model for a call that it did not run.
var refusalText = hosts.Pattern(`^"(The user doesn't want to |Permission (to|for) |Claude requested permissions |knotrust needs )`)

// recordDeclined closes the prompts that no event after a tool has closed. Such
// an event can be lost, so the host's answer must read as a refusal too.
func (x *exchange) recordDeclined(ctx context.Context) error {
	calls := x.in.ClaudeBatch
	if x.in.Event == hosts.ClaudeTurn {
		x.gate.UnlatchTurn(x.in.request())
		calls = lastDeclined(x.in.ClaudeTranscript)
	}
	dir, err := openTickets()
	if err != nil {
		return err
	}
	for _, call := range calls {
		if call.ID == "" {
			continue
		}
		request := x.in.request()
		request.HostCall = call.ID
		request.Tool = call.Tool
		if !refusalText().Match(call.Response) {
			x.gate.Unlatch(request)
			continue
		}
		dir.drop(call.ID)
		err = errors.Join(err, x.gate.FinishPrompted(ctx, request, gate.Declined))
	}
	return err
}

// lastDeclined returns the calls near the end of a transcript that the person
// declined. A call that it misses goes on counting as done.
func lastDeclined(transcript string) []answeredCall {
	const (
		tailSize = 1 << 20
		most     = 10
	)
	file, err := os.Open(transcript)
	if err != nil {
		return nil // a new session has none yet
	}
	defer file.Close()
	_, _ = file.Seek(-tailSize, io.SeekEnd) // a shorter file is read from its start
	tail, _ := io.ReadAll(io.LimitReader(file, tailSize))
	var calls []answeredCall
	for line := range bytes.Lines(tail) {
		var entry struct {
			Call struct {
				ID      string         `json:"id"`
				Name    string         `json:"name"`
				Message jsontext.Value `json:"message"`
			} `json:"call"`
		}
		if bytes.HasPrefix(line, []byte(`{"type":"declined-call"`)) && json.Unmarshal(line, &entry) == nil {
			calls = append(calls, answeredCall{entry.Call.ID, entry.Call.Name, entry.Call.Message})
		}
	}
	return slices.Delete(calls, 0, max(0, len(calls)-most))
}
