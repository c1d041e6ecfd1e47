package hosts_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

type object = map[string]any

// toolCall is one step of a mock model. Namespace is Codex's name for an MCP server.
type toolCall struct {
	Namespace, Name string
	Arguments       object
}

// mockModel makes its calls one after another and then says "done". It speaks
// the Messages, Responses and Gemini APIs, and keeps what the host tells it.
type mockModel struct {
	*httptest.Server
	calls []toolCall

	mu      sync.Mutex
	heard   strings.Builder
	results []string
}

func newModel(t *testing.T, calls ...toolCall) *mockModel {
	m := &mockModel{calls: calls}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/messages", m.messages)
	mux.HandleFunc("POST /v1/responses", m.responses)
	mux.HandleFunc("POST /v1beta/models/{method}", m.generate)
	m.Server = httptest.NewServer(mux)
	t.Cleanup(m.Close)
	return m
}

// next notes the results in a request, and returns the call to make, if one is left.
func (m *mockModel) next(r *http.Request) (call *toolCall, id string) {
	body, _ := io.ReadAll(r.Body)
	var request struct {
		Tools    []json.RawMessage
		Messages []struct{ Content json.RawMessage }
		Contents []struct {
			Parts []struct{ FunctionResponse json.RawMessage }
		}
		Input []struct {
			Type   string
			Output json.RawMessage
		}
	}
	_ = json.Unmarshal(body, &request)
	var results []string
	for _, message := range request.Messages {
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
	for _, item := range request.Input {
		if strings.HasSuffix(item.Type, "_call_output") {
			results = append(results, string(item.Output))
		}
	}
	for _, content := range request.Contents {
		for _, part := range content.Parts {
			if part.FunctionResponse != nil {
				results = append(results, string(part.FunctionResponse))
			}
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.heard.Write(body)
	if len(results) > len(m.results) {
		m.results = results
	}
	if len(request.Tools) == 0 || len(results) >= len(m.calls) {
		return nil, ""
	}
	return &m.calls[len(results)], fmt.Sprint("call_", len(results))
}

func stream(w http.ResponseWriter, events ...object) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event["type"], marshal(event))
	}
}

func (m *mockModel) messages(w http.ResponseWriter, r *http.Request) {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": "done"}, "end_turn"
	if call, id := m.next(r); call != nil {
		block = object{"type": "tool_use", "id": id, "name": call.Name, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": marshal(call.Arguments)}, "tool_use"
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	stream(w,
		object{"type": "message_start", "message": object{"id": fmt.Sprint("msg_", block["id"]), "type": "message", "role": "assistant", "model": "m", "content": []object{}, "usage": usage}},
		object{"type": "content_block_start", "index": 0, "content_block": block},
		object{"type": "content_block_delta", "index": 0, "delta": delta},
		object{"type": "content_block_stop", "index": 0},
		object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage},
		object{"type": "message_stop"},
	)
}

func (m *mockModel) responses(w http.ResponseWriter, r *http.Request) {
	item := object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": "done"}}}
	if call, id := m.next(r); call != nil {
		item = object{"type": "function_call", "call_id": id, "name": call.Name, "arguments": marshal(call.Arguments)}
		if call.Namespace != "" {
			item["namespace"] = call.Namespace
		}
	}
	stream(w,
		object{"type": "response.created", "response": object{"id": "r"}},
		object{"type": "response.output_item.done", "item": item},
		object{"type": "response.completed", "response": object{"id": "r"}},
	)
}

func (m *mockModel) generate(w http.ResponseWriter, r *http.Request) {
	part := object{"text": "done"}
	if call, id := m.next(r); call != nil {
		part = object{"functionCall": object{"id": id, "name": call.Name, "args": call.Arguments}}
	}
	candidate := object{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "data: %s\n\n", marshal(object{"candidates": []object{candidate}}))
}

func marshal[T any](value T) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}
