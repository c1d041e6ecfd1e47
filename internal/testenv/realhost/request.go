package realhost

import (
	"cmp"
	"encoding/json"
	"strings"
)

// request is a request to a model, in any of the three APIs.
type request struct {
	Model string
	Tools []declaration

	Messages []struct{ Content json.RawMessage } // Messages
	Input    []struct {                          // Responses
		Type   string
		Output json.RawMessage
		Tools  []declaration
	}
	Contents []struct { // Gemini
		Parts []struct{ FunctionResponse json.RawMessage }
	}
}

// declaration is a tool, or a group of tools.
type declaration struct {
	Type, Name           string
	InputSchema          json.RawMessage `json:"input_schema"`
	Parameters           json.RawMessage
	ParametersJSONSchema json.RawMessage
	Tools                []declaration
	FunctionDeclarations []declaration
}

func parseRequest(body []byte) (r request) {
	_ = json.Unmarshal(body, &r) // a member in another shape stays empty
	return r
}

func (r *request) offers() []Offer {
	offers := flatten("", r.Tools)
	for _, item := range r.Input {
		offers = append(offers, flatten("", item.Tools)...)
	}
	return offers
}

func flatten(namespace string, declarations []declaration) (offers []Offer) {
	for _, d := range declarations {
		if d.Tools != nil || d.FunctionDeclarations != nil {
			offers = append(offers, flatten(d.Name, append(d.Tools, d.FunctionDeclarations...))...)
			continue
		}
		schema := cmp.Or(string(d.InputSchema), string(d.Parameters), string(d.ParametersJSONSchema))
		offers = append(offers, Offer{Namespace: namespace, Name: cmp.Or(d.Name, d.Type), Schema: json.RawMessage(schema)})
	}
	return offers
}

// results returns the results of the calls so far.
func (r *request) results() (results []string) {
	for _, message := range r.Messages {
		var blocks []struct {
			Type    string
			Content json.RawMessage
		}
		_ = json.Unmarshal(message.Content, &blocks) // plain text has no blocks
		for _, block := range blocks {
			if block.Type == "tool_result" {
				results = append(results, string(block.Content))
			}
		}
	}
	for _, item := range r.Input {
		if strings.HasSuffix(item.Type, "_call_output") {
			results = append(results, string(item.Output))
		}
	}
	for _, content := range r.Contents {
		for _, part := range content.Parts {
			if part.FunctionResponse != nil {
				results = append(results, string(part.FunctionResponse))
			}
		}
	}
	return results
}
