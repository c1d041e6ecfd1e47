package gateway

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/mcp/streamable"
)

const (
	// firstPrimed is the first version whose clients expect an event with no data.
	firstPrimed = jsonrpc.Legacy
	// maxEnded is how many of its latest answered calls a session can replay.
	maxEnded = 16
)

var (
	errNoSession   = errors.New("the session has ended, or is at another replica; start a new one")
	errOtherRights = errors.New("the session's server is confined to other roles; start a new one")
)

// streams has the streams of a legacy session. A client that lost one resumes it
// from here, never from the server, so a replay holds only what passed the relay.
type streams struct {
	// guess sends what a server says during a call on that call's stream.
	guess bool
	// own is the stream for what belongs to no call.
	own *stream

	mu    sync.Mutex
	calls []*stream
	made  int
}

// newStreams returns streams that keep nothing for a client once life has ended.
func newStreams(life context.Context, share *share, guess bool) *streams {
	t := &streams{guess: guess, own: &stream{name: "0", share: share, life: life}}
	context.AfterFunc(life, func() {
		for _, s := range t.all() {
			s.shed()
		}
	})
	return t
}

func (t *streams) all() []*stream {
	t.mu.Lock()
	defer t.mu.Unlock()
	return append([]*stream{t.own}, t.calls...)
}

// add returns the stream for a new call. The server may speak before its response has begun.
func (t *streams) add(onEnd func()) *stream {
	t.mu.Lock()
	defer t.mu.Unlock()
	if old := len(t.calls) - maxEnded; old > 0 {
		open := slices.DeleteFunc(t.calls[:old], discardIfOver)
		t.calls = append(open, t.calls[old:]...)
	}
	t.made++
	s := &stream{name: strconv.Itoa(t.made), share: t.own.share, life: t.own.life, onEnd: onEnd}
	s.attach()
	t.calls = append(t.calls, s)
	return s
}

func discardIfOver(s *stream) bool {
	attached, ended := s.state()
	if attached || !ended {
		return false
	}
	s.discard()
	return true
}

// Send implements [jsonrpc.Sender], for messages that name no call.
func (t *streams) Send(m jsonrpc.Message) error {
	m.Last = false
	e := jsonrpc.Look(m.Data)
	if t.guess && (e.IsRequest() || e.Method == jsonrpc.LogMessage) {
		for _, s := range slices.Backward(t.all()[1:]) {
			attached, ended := s.state()
			if attached && !ended && s.Send(m) == nil {
				return nil
			}
		}
	}
	return t.own.Send(m)
}

// resume returns the stream of an event, set to go on after it, or nil.
func (t *streams) resume(eventID string) *stream {
	name, number, _ := strings.Cut(eventID, "-")
	n, err := strconv.Atoi(number)
	for _, s := range t.all() {
		if s.name == name && err == nil && s.rewind(n) {
			return s
		}
	}
	return nil
}

func (g *Gateway) initialize(q *request) {
	q.key.id = rand.Text()
	s, err := g.open(q)
	if err != nil {
		q.fail(openStatus(err), jsonrpc.CodeInvalidRequest, err)
		return
	}
	defer g.sessions.release(s)
	out := s.streams.add(nil)
	q.relay(s, q.body, out)
	q.w.Header().Set(streamable.HeaderSession, s.id)
	out.serve(q.Context(), q.w, delivery{statusOf: func(answer []byte) int {
		if jsonrpc.Look(answer).Top.Value("result") == nil {
			q.w.Header().Del(streamable.HeaderSession)
			g.sessions.end(s)
		}
		return http.StatusOK
	}})
	if _, answered := out.state(); !answered {
		g.sessions.end(s)
	}
}

// inSession serves a request that must name a session of its caller's.
func (g *Gateway) inSession(q *request, serve func(*request, *session)) {
	if q.version != "" && !slices.Contains(jsonrpc.Versions(), q.version) {
		q.failVersion()
		return
	}
	if q.key.id == "" {
		err := fmt.Errorf(`the %s header is missing; start with "initialize"`, streamable.HeaderSession)
		q.fail(http.StatusBadRequest, jsonrpc.CodeInvalidRequest, err)
		return
	}
	s := g.sessions.find(q.key)
	if s == nil {
		q.fail(http.StatusNotFound, jsonrpc.CodeInvalidRequest, errNoSession)
		return
	}
	defer g.sessions.release(s)
	if !s.suits(q) {
		q.fail(http.StatusNotFound, jsonrpc.CodeInvalidRequest, errOtherRights)
		return
	}
	serve(q, s)
}

func (g *Gateway) postLegacy(q *request, s *session) {
	if q.msg.IsRequest() {
		q.call(s)
	} else {
		q.notify(s)
	}
}

// postBatch passes on messages that the relay judges one by one.
func (g *Gateway) postBatch(q *request, s *session) {
	if !s.relay.TakesBatches() {
		g.turnAway(q, jsonrpc.CodeInvalidRequest, jsonrpc.ErrBatch)
		return
	}
	hasRequest := false
	for _, message := range jsonrpc.Batch(q.body) {
		e := jsonrpc.Look(message)
		if err := streamable.CheckHeaders(q.Header, e, false); err != nil {
			g.turnAway(q, jsonrpc.CodeHeaderMismatch, err)
			return
		}
		hasRequest = hasRequest || e.IsRequest()
	}
	if hasRequest {
		q.call(s)
	} else {
		q.notify(s)
	}
}

// call passes a request on. A client that hangs up has not cancelled it, and may
// come back for the answer.
func (q *request) call(s *session) {
	out := s.streams.add(q.charge.release)
	q.charge = nil // the relay keeps the request until it is answered
	q.relay(s, q.body, out)
	out.serve(q.Context(), q.w, delivery{prime: q.version >= firstPrimed})
}

// notify passes on a notification or a response.
func (q *request) notify(s *session) {
	var refusal firstMessage
	q.relay(s, q.body, &refusal)
	if refusal != nil {
		writeMessage(q.w, http.StatusBadRequest, refusal)
	} else {
		q.w.WriteHeader(http.StatusAccepted)
	}
}

type firstMessage []byte

// Send implements [jsonrpc.Sender].
func (f *firstMessage) Send(m jsonrpc.Message) error {
	if *f == nil {
		*f = bytes.Clone(m.Data)
	}
	return nil
}

// listen serves the session's own stream, or the rest of one that was cut off.
func (g *Gateway) listen(q *request, s *session) {
	if !q.accepts(streamable.TypeEvents) {
		http.Error(q.w, "Accept must have "+streamable.TypeEvents, http.StatusNotAcceptable)
		return
	}
	out := s.streams.own
	if last := q.Header.Get(streamable.HeaderLastEvent); last != "" {
		out = s.streams.resume(last)
	}
	if out == nil {
		q.fail(http.StatusBadRequest, jsonrpc.CodeInvalidRequest, errors.New("what followed that event is no longer kept"))
		return
	}
	ctx, cancel := g.streamContext(q)
	defer cancel()
	if out == s.streams.own {
		defer context.AfterFunc(out.life, cancel)()
	}
	out.serve(ctx, q.w, delivery{})
}
