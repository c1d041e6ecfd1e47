package hook

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/hosts"
)

// recordEnd records what came of the calls that went to the host's prompt.
func (x *exchange) recordEnd(ctx context.Context, bad error) Reply {
	err := bad
	switch {
	case bad != nil:
	case x.in.listsCalls():
		err = x.recordDeclined(ctx)
	default:
		err = x.recordRan(ctx)
	}
	if err != nil {
		return x.failure(x.in.sender, err)
	}
	return Reply{Host: x.in.sender}
}

func (x *exchange) recordRan(ctx context.Context) error {
	request := x.in.request()
	if x.in.isMCP() {
		rules, err := x.gate.Rules(ctx)
		if err != nil {
			return err
		}
		request.Call, _ = x.describeMCP(rules)
	}
	return x.gate.FinishPrompted(ctx, request, x.in.end())
}

// end returns how a call ended, by what its host says after the tool.
func (in *input) end() gate.PromptEnd {
	var response struct {
		Error jsontext.Value `json:"error"`
	}
	_ = json.Unmarshal(in.Response, &response) // it is often plain text
	failed := func(value jsontext.Value) bool { return value != nil && value.Kind() != 'n' }
	result := in.CopilotResult.Type
	switch {
	case result == "denied" || result == "rejected":
		return gate.Declined
	case result == "failure" || in.Event == hosts.ClaudeFailure || failed(in.Error) || failed(response.Error):
		return gate.RanAndFailed
	}
	return gate.RanAndSucceeded
}
