package gateway

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/mcp/streamable"
)

var errServerRequest = errors.New("from MCP " + jsonrpc.Modern + " on, a server makes no requests")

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
	*stream
	number, id, progressToken []byte
	// mirrors learns from the answer, if the call lists tools.
	mirrors *streamable.Mirrors
}

// add returns a call, and its request under the gateway's number.
func (t *shared) add(e *jsonrpc.Envelope, out *stream) (c *sharedCall, renamed []byte) {
	c = &sharedCall{stream: out, id: e.ID, progressToken: e.Get("params", "_meta", "progressToken")}
	t.mu.Lock()
	t.made++
	c.number = strconv.AppendInt(nil, int64(t.made), 10)
	t.calls[string(c.number)] = c
	t.mu.Unlock()
	top := e.Top.With("id", c.number)
	if c.progressToken != nil {
		top = top.With("params", jsonrpc.Set(e.Params, c.number, "_meta", "progressToken").JSON())
	}
	return c, top.JSON()
}

func (t *shared) remove(c *sharedCall) {
	c.discard()
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.calls, string(c.number))
}

// Send implements [jsonrpc.Sender], for messages that came on no call's own stream.
func (t *shared) Send(m jsonrpc.Message) error {
	e := jsonrpc.Look(m.Data)
	if e.IsRequest() {
		return errServerRequest
	}
	if !t.guess || e.Method != jsonrpc.LogMessage {
		return nil
	}
	if only := t.onlyCall(); only != nil {
		return only.Send(jsonrpc.Message{Data: m.Data})
	}
	return nil
}

func (t *shared) onlyCall() *sharedCall {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.calls) != 1 {
		return nil
	}
	return slices.Collect(maps.Values(t.calls))[0]
}

// Send implements [jsonrpc.Sender].
func (c *sharedCall) Send(m jsonrpc.Message) error {
	if m.Data == nil {
		return c.stream.Send(m)
	}
	e := jsonrpc.Look(m.Data)
	top := e.Top
	restore := func(own []byte, path ...string) {
		if own != nil && jsonrpc.SameID(e.Get(path...), c.number) {
			top = jsonrpc.Set(top, own, path...)
		}
	}
	switch {
	case e.IsRequest():
		return errServerRequest
	case e.Method != "":
		restore(c.progressToken, "params", "progressToken")
		restore(c.id, "params", "requestId")
		restore(c.id, "params", "_meta", jsonrpc.MetaSubscription)
	default:
		top = top.With("id", c.id)
		restore(c.id, "result", "_meta", jsonrpc.MetaSubscription)
		if c.mirrors != nil {
			c.mirrors.Learn(e) // the client is on HTTP, and leaves out an invalid tool itself
		}
	}
	m.Data = top.JSON()
	return c.stream.Send(m)
}

func (g *Gateway) postModern(q *request) {
	switch q.msg.Method {
	case jsonrpc.Initialize, jsonrpc.Subscribe: // both would act on all who share the process
		q.fail(http.StatusNotFound, jsonrpc.CodeNoMethod, fmt.Errorf("from MCP %s on, there is no %q", jsonrpc.Modern, q.msg.Method))
		return
	case jsonrpc.Cancelled: // its id could be any client's; hanging up cancels
		q.w.WriteHeader(http.StatusAccepted)
		return
	}
	q.key.id = ""
	s, err := g.open(q)
	if err != nil {
		q.fail(openStatus(err), jsonrpc.CodeInvalidRequest, err)
		return
	}
	defer g.sessions.release(s)
	if q.msg.IsRequest() {
		g.callModern(q, s)
	} else {
		q.notify(s)
	}
}

func (g *Gateway) callModern(q *request, s *session) {
	mirrors := g.sessions.mirrorsOf(s.server)
	if err := mirrors.Check(q.Header, q.msg); err != nil {
		g.turnAway(q, jsonrpc.CodeHeaderMismatch, err)
		return
	}
	ctx := q.Context()
	if q.msg.Method == jsonrpc.Listen {
		var cancel func()
		ctx, cancel = g.streamContext(q)
		defer cancel()
	}
	call, renamed := s.shared.add(q.msg, &stream{share: q.share, life: ctx})
	defer s.shared.remove(call)
	if q.msg.Method == jsonrpc.ListTools && s.upstream.URL == "" { // a connection over HTTP learns by itself
		call.mirrors = mirrors
	}
	call.attach()
	q.relay(s, renamed, call)
	call.serve(ctx, q.w, delivery{statusOf: modernStatus})
	if _, answered := call.state(); !answered {
		s.relay.Cancel(call.number)
	}
}

func modernStatus(answer []byte) int {
	switch jsonrpc.Look(answer).Code() {
	case jsonrpc.CodeNoMethod:
		return http.StatusNotFound
	case jsonrpc.CodeParse, jsonrpc.CodeInvalidRequest, jsonrpc.CodeInvalidParams,
		jsonrpc.CodeHeaderMismatch, jsonrpc.CodeNoCapability, jsonrpc.CodeNoVersion:
		return http.StatusBadRequest
	}
	return http.StatusOK
}
