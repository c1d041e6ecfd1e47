package gateway

import (
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/gateway/identity"
	"github.com/knotrust/knotrust/internal/mcp"
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/mcp/streamable"
	"github.com/knotrust/knotrust/internal/model"
)

// request is an HTTP request to an MCP server, from a known caller.
type request struct {
	*http.Request
	w       http.ResponseWriter
	who     *identity.Caller
	share   *share
	key     sessionKey
	version string
	// body is that of a POST, and msg is what it says. charge, unless it is nil,
	// is released when the request has been served.
	body   []byte
	msg    *jsonrpc.Envelope
	charge *chargedBody
}

func (g *Gateway) serveMCP(w http.ResponseWriter, r *http.Request, who *identity.Caller) {
	q := &request{
		Request: r, w: w, who: who, share: g.shares.of(ownerOf(who)), msg: new(jsonrpc.Envelope),
		key:     sessionKey{owner: ownerOf(who), server: r.PathValue("server"), id: r.Header.Get(streamable.HeaderSession)},
		version: r.Header.Get(streamable.HeaderVersion),
	}
	switch {
	case r.Method == http.MethodPost:
		g.post(q)
	case r.Method == http.MethodGet && q.namesSession():
		g.inSession(q, g.listen)
	case r.Method == http.MethodDelete && q.namesSession():
		g.inSession(q, func(_ *request, s *session) {
			g.sessions.end(s)
			w.WriteHeader(http.StatusNoContent)
		})
	default:
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "use POST; GET and DELETE are for a session of MCP "+jsonrpc.Legacy+" or earlier", http.StatusMethodNotAllowed)
	}
}

func (q *request) namesSession() bool { return q.key.id != "" && q.version < jsonrpc.Modern }

func (g *Gateway) post(q *request) {
	if kind, _, _ := mime.ParseMediaType(q.Header.Get("Content-Type")); kind != streamable.TypeJSON {
		http.Error(q.w, "the Content-Type must be "+streamable.TypeJSON, http.StatusUnsupportedMediaType)
		return
	}
	if !q.accepts(streamable.TypeJSON) || !q.accepts(streamable.TypeEvents) {
		http.Error(q.w, "Accept must have both "+streamable.TypeJSON+" and "+streamable.TypeEvents, http.StatusNotAcceptable)
		return
	}
	q.charge = &chargedBody{ReadCloser: q.Body, share: q.share}
	defer func() { q.charge.release() }()
	var ok bool
	q.body, ok = g.readBody(q.w, q.charge)
	if !ok {
		return
	}
	var err error
	q.msg, err = jsonrpc.Parse(jsonrpc.Message{Data: q.body})
	switch {
	case errors.Is(err, jsonrpc.ErrBatch) && q.namesSession():
		g.inSession(q, g.postBatch)
	case err != nil:
		g.turnAway(q, jsonrpc.CodeInvalidRequest, err)
	default:
		g.route(q)
	}
}

// route sends a message the way of its era, if its headers agree with it.
func (g *Gateway) route(q *request) {
	named := q.msg.Version()
	modern := named != "" || q.version >= jsonrpc.Modern
	mismatch := streamable.CheckHeaders(q.Header, q.msg, modern)
	switch {
	case named != "" && named != q.version || len(q.Header.Values(streamable.HeaderVersion)) > 1:
		err := fmt.Errorf("the %s header must be the version in the body's _meta", streamable.HeaderVersion)
		g.turnAway(q, jsonrpc.CodeHeaderMismatch, err)
	case modern && !slices.Contains(jsonrpc.Versions(), q.version):
		q.failVersion()
	case modern && named == "" && q.msg.IsRequest():
		g.turnAway(q, jsonrpc.CodeInvalidParams, errors.New("params._meta lacks "+jsonrpc.MetaVersion))
	case mismatch != nil:
		g.turnAway(q, jsonrpc.CodeHeaderMismatch, mismatch)
	case modern:
		g.postModern(q)
	case q.msg.Method == jsonrpc.Initialize && q.msg.IsRequest():
		g.initialize(q)
	default:
		g.inSession(q, g.postLegacy)
	}
}

func (q *request) accepts(kind string) bool {
	family, _, _ := strings.Cut(kind, "/")
	for item := range strings.SplitSeq(strings.Join(q.Header.Values("Accept"), ","), ",") {
		got, _, _ := mime.ParseMediaType(item)
		if got == kind || got == family+"/*" || got == "*/*" {
			return true
		}
	}
	return q.Header.Get("Accept") == ""
}

func (q *request) traceparent() string { return jsonrpc.Traceparent(q.Header.Get("Traceparent")) }

// relay hands a message to the session, with all that the server may learn of the HTTP request.
func (q *request) relay(s *session, data []byte, reply jsonrpc.Sender) {
	headers := &jsonrpc.Headers{Traceparent: q.traceparent(), Mirrors: streamable.MirrorHeaders(q.Header)}
	s.relay.FromCaller(jsonrpc.Message{Data: data, Headers: headers}, &mcp.Caller{Identity: &q.who.Identity, Reply: reply})
}

// fail answers with an error of the transport's own.
func (q *request) fail(status, code int, err error) {
	writeMessage(q.w, status, jsonrpc.Failure(q.msg.ID, code, err))
}

// failVersion refuses a version whose messages the relay might misread.
func (q *request) failVersion() {
	data, _ := json.Marshal(struct { // it holds only text
		Supported []string `json:"supported"`
		Requested string   `json:"requested"`
	}{jsonrpc.Versions(), strings.ToValidUTF8(q.version, "?")})
	text := fmt.Sprintf("knotrust: the protocol version %.40q is unknown", q.version)
	writeMessage(q.w, http.StatusBadRequest, jsonrpc.ErrorResponse(q.msg.ID, jsonrpc.CodeNoVersion, text, data))
}

// turnAway records and answers a message that is not fit for the relay.
func (g *Gateway) turnAway(q *request, code int, err error) {
	req := gate.Request{Identity: &q.who.Identity, Traceparent: q.traceparent()}
	req.Server = q.key.server
	req.Tool = jsonrpc.Excerpt(q.msg.Method)
	req.Method = true
	g.gate.Refuse(context.WithoutCancel(q.Context()), req, model.BadInput, err.Error())
	q.fail(http.StatusBadRequest, code, err)
}

// streamContext is for a stream with no end of its own. It ends with the caller's
// token, and when the gateway stops.
func (g *Gateway) streamContext(q *request) (context.Context, context.CancelFunc) {
	var ctx context.Context
	var cancel context.CancelFunc
	if q.who.Expires.IsZero() {
		ctx, cancel = context.WithCancel(q.Context())
	} else {
		ctx, cancel = context.WithDeadline(q.Context(), q.who.Expires)
	}
	unwatch := context.AfterFunc(g.serving, cancel)
	return ctx, func() {
		unwatch()
		cancel()
	}
}
