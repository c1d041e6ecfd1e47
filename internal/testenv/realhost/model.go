package realhost

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
)

// model makes its calls one after another and then says "done". It speaks the
// Messages, Responses and Gemini APIs.
type model struct {
	*httptest.Server
	calls []Call

	mu       sync.Mutex
	heard    strings.Builder
	learned  Transcript
	subagent []Call // the calls of the sub-agent that was started last
}

func newModel(calls []Call) *model {
	m := &model{calls: calls}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/messages", m.serveMessages)
	mux.HandleFunc("POST /v1/responses", m.serveResponses)
	mux.HandleFunc("POST /v1beta/models/{method}", m.serveGemini)
	m.Server = httptest.NewServer(mux)
	return m
}

func (m *model) transcript() Transcript {
	m.mu.Lock()
	defer m.mu.Unlock()
	transcript := m.learned
	transcript.Heard = m.heard.String()
	return transcript
}

// next notes what a request tells, and returns the call to make, if one is left.
func (m *model) next(r *http.Request) (call *Call, id string) {
	body, _ := io.ReadAll(r.Body) // a host that hangs up is reported by Run
	request := parseRequest(body)
	offers, results := request.offers(), request.results()

	m.mu.Lock()
	defer m.mu.Unlock()
	m.heard.Write(body)
	if len(offers) == 0 { // a side question, such as a title for the conversation
		return nil, ""
	}
	if !bytes.Contains(body, []byte(prompt)) {
		m.learned.SubagentResults = results
		return pick(m.subagent, results, "subcall_")
	}
	nameInPath, _, _ := strings.Cut(r.PathValue("method"), ":")
	m.learned.Model = cmp.Or(request.Model, nameInPath)
	m.learned.Offers = offers
	if len(results) > len(m.learned.Results) {
		m.learned.Results = results
	}
	call, id = pick(m.calls, results, "call_")
	if call != nil && call.Subagent != nil {
		m.subagent = call.Subagent
	}
	return call, id
}

func pick(calls []Call, results []string, idPrefix string) (*Call, string) {
	done := len(results)
	if done >= len(calls) {
		return nil, ""
	}
	call := calls[done]
	if call.later != nil {
		call = call.later(results)
	}
	return &call, fmt.Sprint(idPrefix, done)
}

func stream(w http.ResponseWriter, events ...Object) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event["type"], JSON(event))
	}
}

func (m *model) serveMessages(w http.ResponseWriter, r *http.Request) {
	block := Object{"type": "text", "text": ""}
	delta := Object{"type": "text_delta", "text": "done"}
	stop := "end_turn"
	call, id := m.next(r)
	if call != nil {
		block = Object{"type": "tool_use", "id": id, "name": call.Name, "input": Object{}}
		delta = Object{"type": "input_json_delta", "partial_json": JSON(call.arguments())}
		stop = "tool_use"
	}
	usage := Object{"input_tokens": 1, "output_tokens": 1}
	message := Object{"id": "msg_" + id, "type": "message", "role": "assistant", "model": "m", "content": []Object{}, "usage": usage}
	stream(w,
		Object{"type": "message_start", "message": message},
		Object{"type": "content_block_start", "index": 0, "content_block": block},
		Object{"type": "content_block_delta", "index": 0, "delta": delta},
		Object{"type": "content_block_stop", "index": 0},
		Object{"type": "message_delta", "delta": Object{"stop_reason": stop}, "usage": usage},
		Object{"type": "message_stop"},
	)
}

func (m *model) serveResponses(w http.ResponseWriter, r *http.Request) {
	item := Object{"type": "message", "role": "assistant", "content": []Object{{"type": "output_text", "text": "done"}}}
	call, id := m.next(r)
	if call != nil {
		item = Object{"type": "function_call", "call_id": id, "name": call.Name, "arguments": JSON(call.arguments())}
		if call.Text != "" {
			item = Object{"type": "custom_tool_call", "call_id": id, "name": call.Name, "input": call.Text}
		}
		if call.Namespace != "" {
			item["namespace"] = call.Namespace
		}
	}
	item["id"] = "item_" + id
	stream(w,
		Object{"type": "response.created", "response": Object{"id": "r", "output": []Object{}}},
		Object{"type": "response.output_item.done", "output_index": 0, "item": item},
		Object{"type": "response.completed", "response": Object{"id": "r", "status": "completed", "output": []Object{item}}},
	)
}

// routing answers the question with which Gemini CLI chooses among its models.
const routing = `{"complexity_reasoning": "a test", "complexity_score": 99, "reasoning": "a test", "model_choice": "pro"}`

func (m *model) serveGemini(w http.ResponseWriter, r *http.Request) {
	streamed := strings.HasSuffix(r.PathValue("method"), ":streamGenerateContent")
	part := Object{"text": "done"}
	call, id := m.next(r)
	if call != nil {
		part = Object{"functionCall": Object{"id": id, "name": call.Name, "args": call.arguments()}}
	} else if !streamed {
		part = Object{"text": routing}
	}
	candidate := Object{"content": Object{"role": "model", "parts": []Object{part}}, "finishReason": "STOP"}
	reply := JSON(Object{"candidates": []Object{candidate}})
	if !streamed {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, reply)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "data: %s\n\n", reply)
}

func (c *Call) arguments() Object {
	if c.Arguments == nil {
		return Object{}
	}
	return c.Arguments
}
