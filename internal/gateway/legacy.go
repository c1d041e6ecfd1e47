package gateway

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/knotrust/knotrust/internal/mcp"
	"github.com/knotrust/knotrust/internal/mcp/streamable"
)

const (
	// firstPrimed is the first version whose clients expect an event with no data.
	firstPrimed = "2025-11-25"
	// maxEnded is how many of its latest answered calls a session can replay.
	maxEnded = 16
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

func newStreams(guess bool) *streams { return &streams{guess: guess, own: &stream{name: "0"}} }

// add returns the stream for a new call.
func (t *streams) add() *stream {
	t.mu.Lock()
	defer t.mu.Unlock()
	if old := len(t.calls) - maxEnded; old > 0 {
		open := slices.DeleteFunc(t.calls[:old], func(s *stream) bool { _, ended := s.state(); return ended })
		t.calls = append(open, t.calls[old:]...)
	}
	t.made++
	s := &stream{name: strconv.Itoa(t.made)}
	t.calls = append(t.calls, s)
	return s
}

// Send implements [mcp.Sender], for messages that name no call.
func (t *streams) Send(m mcp.Message) error {
	m.Last = false
	if v, _ := mcp.Look(m.Data); t.guess && (v.IsRequest() || v.Method == "notifications/message") {
		t.mu.Lock()
		defer t.mu.Unlock()
		for _, s := range slices.Backward(t.calls) {
			if attached, _ := s.state(); attached && s.Send(m) == nil {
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
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range append([]*stream{t.own}, t.calls...) {
		if s.name == name && err == nil && s.rewind(n) {
			return s
		}
	}
	return nil
}

func (g *Gateway) initialize(q *request) {
	q.key.id = rand.Text()
	s, err := g.open(q.Context(), q.key)
	if err != nil {
		q.fail(openStatus(err), codeInvalid, err)
		return
	}
	defer g.sessions.release(s)
	out := s.streams.add()
	s.relay.FromClient(mcp.Message{Data: q.body, Caller: q.caller(out)})
	q.w.Header().Set(streamable.HeaderSession, s.id)
	out.serve(q.Context(), q.w, delivery{alone: func(answer []byte) int {
		if v, _ := mcp.Look(answer); v.Get("result") == nil {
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
	if !slices.Contains([]string{"", "2024-11-05", "2025-03-26", "2025-06-18", firstPrimed}, q.version) {
		q.fail(http.StatusBadRequest, codeInvalid, fmt.Errorf("the protocol version %.40q is unknown", q.version))
		return
	} else if q.key.id == "" {
		q.fail(http.StatusBadRequest, codeInvalid, fmt.Errorf(`the %s header is missing; start with "initialize"`, streamable.HeaderSession))
		return
	}
	s := g.sessions.find(q.key)
	if s == nil {
		q.fail(http.StatusNotFound, codeInvalid, errors.New("the session has ended, or is at another replica; start a new one"))
		return
	}
	defer g.sessions.release(s)
	serve(q, s)
}

// postLegacy passes a message on. A client that hangs up has not cancelled its
// call, and may come back for the answer.
func (g *Gateway) postLegacy(q *request, s *session) {
	if !q.msg.IsRequest() {
		q.notify(s)
		return
	}
	out := s.streams.add()
	out.attach() // the server may speak before the response has begun
	s.relay.FromClient(mcp.Message{Data: q.body, Caller: q.caller(out)})
	out.serve(q.Context(), q.w, delivery{prime: q.version >= firstPrimed})
}

// listen serves the session's own stream, or the rest of one that was cut off.
func (g *Gateway) listen(q *request, s *session) {
	if !q.accepts(streamable.TypeEvents) {
		http.Error(q.w, "Accept must have "+streamable.TypeEvents, http.StatusNotAcceptable)
		return
	}
	out := s.streams.own
	if last := q.Header.Get(streamable.HeaderLastEvent); last != "" {
		if out = s.streams.resume(last); out == nil {
			q.fail(http.StatusBadRequest, codeInvalid, errors.New("what followed that event is no longer kept"))
			return
		}
	}
	ctx, cancel := g.endless(q)
	defer cancel()
	if out == s.streams.own {
		go func() {
			select {
			case <-s.relay.Done():
				cancel()
			case <-ctx.Done():
			}
		}()
	}
	out.serve(ctx, q.w, delivery{})
}
