package gateway

import (
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strings"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/gateway/identity"
	"github.com/knotrust/knotrust/internal/mcp"
	"github.com/knotrust/knotrust/internal/mcp/streamable"
	"github.com/knotrust/knotrust/internal/model"
)

// The errors of JSON-RPC and MCP that bear on a response's status.
const (
	codeParse         = -32700
	codeInvalid       = -32600
	codeNoMethod      = -32601
	codeInvalidParams = -32602
	codeNoCapability  = -32021
	codeNoVersion     = -32022
)

// request is an HTTP request to an MCP server, from a known caller.
type request struct {
	*http.Request
	w       http.ResponseWriter
	who     *identity.Caller
	key     sessionKey
	version string
	// The body of a POST, and a view of it.
	body []byte
	msg  *mcp.View
}

func (g *Gateway) serveMCP(w http.ResponseWriter, r *http.Request, who *identity.Caller) {
	q := &request{
		Request: r, w: w, who: who, version: r.Header.Get(streamable.HeaderVersion), msg: new(mcp.View),
		key: sessionKey{ownerOf(who), r.PathValue("server"), r.Header.Get(streamable.HeaderSession)},
	}
	switch inSession := q.key.id != "" && q.version < streamable.Modern; {
	case r.Method == http.MethodPost:
		g.post(q)
	case r.Method == http.MethodGet && inSession:
		g.inSession(q, g.listen)
	case r.Method == http.MethodDelete && inSession:
		g.inSession(q, func(_ *request, s *session) {
			g.sessions.end(s)
			w.WriteHeader(http.StatusNoContent)
		})
	default:
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "use POST; GET and DELETE are for a session of MCP 2025-11-25 or earlier", http.StatusMethodNotAllowed)
	}
}

func (g *Gateway) post(q *request) {
	if kind, _, _ := mime.ParseMediaType(q.Header.Get("Content-Type")); kind != streamable.TypeJSON {
		http.Error(q.w, "the Content-Type must be "+streamable.TypeJSON, http.StatusUnsupportedMediaType)
		return
	}
	if !q.accepts(streamable.TypeJSON) || !q.accepts(streamable.TypeEvents) {
		http.Error(q.w, "Accept must have both "+streamable.TypeJSON+" and "+streamable.TypeEvents, http.StatusNotAcceptable)
		return
	}
	var ok bool
	if q.body, ok = g.readBody(q.w, q.Request); !ok {
		return
	}
	var err error
	if q.msg, err = mcp.Look(q.body); err != nil {
		g.turnAway(q, codeInvalid, err)
		return
	}
	named := q.msg.Version()
	modern := named != "" || q.version >= streamable.Modern
	switch err := streamable.CheckHeaders(q.Header, q.msg, modern); {
	case named != "" && named != q.version || len(q.Header.Values(streamable.HeaderVersion)) > 1:
		g.turnAway(q, streamable.CodeMismatch, fmt.Errorf("the %s header must be the version in the body's _meta", streamable.HeaderVersion))
	case modern && named == "" && q.msg.IsRequest():
		g.turnAway(q, codeInvalidParams, errors.New("params._meta lacks io.modelcontextprotocol/protocolVersion"))
	case err != nil:
		g.turnAway(q, streamable.CodeMismatch, err)
	case modern:
		g.postModern(q)
	case q.msg.Method == "initialize" && q.msg.IsRequest():
		g.initialize(q)
	default:
		g.inSession(q, g.postLegacy)
	}
}

func (q *request) accepts(kind string) bool {
	family, _, _ := strings.Cut(kind, "/")
	for item := range strings.SplitSeq(strings.Join(q.Header.Values("Accept"), ","), ",") {
		if got, _, _ := mime.ParseMediaType(item); got == kind || got == family+"/*" || got == "*/*" {
			return true
		}
	}
	return q.Header.Get("Accept") == ""
}

// caller is all that the relay, and so the server, learns of the HTTP request.
func (q *request) caller(reply mcp.Sender) *mcp.Caller {
	return &mcp.Caller{
		Identity: &q.who.Identity, Reply: reply,
		Traceparent: mcp.Traceparent(q.Header.Get("Traceparent")), Mirrors: streamable.MirrorHeaders(q.Header),
	}
}

// fail answers with an error of the transport's own.
func (q *request) fail(status, code int, err error) {
	writeMessage(q.w, status, mcp.Rejection(q.msg.ID, code, err))
}

// turnAway records and answers a message that is not fit for the relay.
func (g *Gateway) turnAway(q *request, code int, err error) {
	c := q.caller(nil)
	req := gate.Request{Identity: c.Identity, Traceparent: c.Traceparent}
	req.Server, req.Tool, req.Method = q.key.server, q.msg.Method, true
	g.gate.Refuse(context.WithoutCancel(q.Context()), req, model.BadInput, err.Error())
	q.fail(http.StatusBadRequest, code, err)
}

// notify passes on a notification or a response.
func (q *request) notify(s *session) {
	var refusal stream
	s.relay.FromClient(mcp.Message{Data: q.body, Caller: q.caller(&refusal)})
	reader, _ := refusal.attach()
	if messages, _ := refusal.take(reader); len(messages) > 0 {
		writeMessage(q.w, http.StatusBadRequest, messages[0])
	} else {
		q.w.WriteHeader(http.StatusAccepted)
	}
}

// endless returns the context for a stream with no end of its own. It ends with
// the caller's token, and when the gateway stops.
func (g *Gateway) endless(q *request) (context.Context, context.CancelFunc) {
	var ctx context.Context
	var cancel context.CancelFunc
	if q.who.Expires.IsZero() {
		ctx, cancel = context.WithCancel(q.Context())
	} else {
		ctx, cancel = context.WithDeadline(q.Context(), q.who.Expires)
	}
	unwatch := context.AfterFunc(g.serving, cancel)
	return ctx, func() { unwatch(); cancel() }
}
