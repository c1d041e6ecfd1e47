package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"

	"github.com/knotrust/knotrust/internal/mcp"
	"github.com/knotrust/knotrust/internal/mcp/streamable"
)

const metaSubscription = "io.modelcontextprotocol/subscriptionId"

var errServerRequest = errors.New("from MCP 2026-07-28 on, a server makes no requests")

// shared carries all of one caller's modern requests to a server. They may come
// from several clients that count alike, so each goes on under a number of the
// gateway's, as its id and its progress token.
type shared struct {
	// guess sends a log message to the call that is open, if there is only one.
	guess bool

	mu    sync.Mutex
	calls map[string]*sharedCall
	made  int
}

// sharedCall gives a client back its own names.
type sharedCall struct {
	stream
	number, id, progressToken []byte
	// mirrors learns from the answer, if the call lists tools.
	mirrors *streamable.Mirrors
}

// add renames a request.
func (t *shared) add(v *mcp.View) *sharedCall {
	c := &sharedCall{id: v.ID, progressToken: v.Get("params", "_meta", "progressToken")}
	t.mu.Lock()
	t.made++
	c.number = strconv.AppendInt(nil, int64(t.made), 10)
	t.calls[string(c.number)] = c
	t.mu.Unlock()
	if v.Set(c.number, "id"); c.progressToken != nil {
		v.Set(c.number, "params", "_meta", "progressToken")
	}
	return c
}

func (t *shared) remove(c *sharedCall) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.calls, string(c.number))
}

// Send implements [mcp.Sender], for messages that came on no call's own stream.
func (t *shared) Send(m mcp.Message) error {
	v, _ := mcp.Look(m.Data)
	if v.IsRequest() {
		return errServerRequest
	}
	t.mu.Lock()
	to := t.calls[string(v.Get("params", "_meta", metaSubscription))]
	if to == nil && t.guess && len(t.calls) == 1 && v.Method == "notifications/message" {
		for _, only := range t.calls {
			to = only
		}
	}
	t.mu.Unlock()
	if to == nil {
		return nil
	}
	return to.Send(mcp.Message{Data: m.Data})
}

// Send implements [mcp.Sender].
func (c *sharedCall) Send(m mcp.Message) error {
	if m.Data == nil {
		return c.stream.Send(m)
	}
	v, _ := mcp.Look(m.Data)
	restore := func(own []byte, path ...string) {
		if own != nil && mcp.SameID(v.Get(path...), c.number) {
			v.Set(own, path...)
		}
	}
	switch {
	case v.IsRequest():
		return errServerRequest
	case v.Method != "":
		restore(c.progressToken, "params", "progressToken")
		restore(c.id, "params", "requestId")
		restore(c.id, "params", "_meta", metaSubscription)
	default:
		v.Set(c.id, "id")
		restore(c.id, "result", "_meta", metaSubscription)
		if c.mirrors != nil {
			c.mirrors.Learn(v)
		}
	}
	m.Data = v.Bytes()
	return c.stream.Send(m)
}

func (g *Gateway) postModern(q *request) {
	switch q.msg.Method {
	case "initialize", "resources/subscribe": // both would act on all who share the process
		q.fail(http.StatusNotFound, codeNoMethod, fmt.Errorf("from MCP 2026-07-28 on, there is no %q", q.msg.Method))
		return
	case "notifications/cancelled": // its id could be any client's; hanging up cancels
		q.w.WriteHeader(http.StatusAccepted)
		return
	}
	q.key.id = ""
	s, err := g.open(q.Context(), q.key)
	if err != nil {
		q.fail(openStatus(err), codeInvalid, err)
		return
	}
	defer g.sessions.release(s)
	if !q.msg.IsRequest() {
		q.notify(s)
		return
	}
	mirrors := g.sessions.mirrorsOf(s.server)
	if err := mirrors.Check(q.Header, q.msg); err != nil {
		g.turnAway(q, streamable.CodeMismatch, err)
		return
	}
	call := s.shared.add(q.msg)
	defer s.shared.remove(call)
	if q.msg.Method == "tools/list" && s.config.URL == "" { // a connection over HTTP learns by itself
		call.mirrors = mirrors
	}
	ctx := q.Context()
	if q.msg.Method == "subscriptions/listen" {
		var cancel func()
		ctx, cancel = g.endless(q)
		defer cancel()
	}
	s.relay.FromClient(mcp.Message{Data: q.msg.Bytes(), Caller: q.caller(call)})
	call.serve(ctx, q.w, delivery{alone: modernStatus})
	if _, answered := call.state(); !answered {
		s.relay.Cancel(call.number)
	}
}

func modernStatus(answer []byte) int {
	v, _ := mcp.Look(answer)
	switch v.Code() {
	case codeNoMethod:
		return http.StatusNotFound
	case codeParse, codeInvalid, codeInvalidParams, streamable.CodeMismatch, codeNoCapability, codeNoVersion:
		return http.StatusBadRequest
	}
	return http.StatusOK
}
