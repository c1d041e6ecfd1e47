package gateway

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/knotrust/knotrust/internal/mcp"
	"github.com/knotrust/knotrust/internal/mcp/streamable"
)

const (
	// keepAlive is how long a response stays silent.
	keepAlive = 15 * time.Second
	// A stream keeps up to maxReplay bytes that it has sent, and takes no more
	// while maxBacklog bytes are unsent.
	maxReplay  = 256 << 10
	maxBacklog = 8 << 20
)

var errBacklog = errors.New("the client is not taking its messages")

// stream holds the messages for one HTTP response, after the relay has filtered
// them. Sending never waits, so a slow client holds up nobody else.
type stream struct {
	// name starts the id of each event, and is empty if they cannot be replayed.
	name string

	mu sync.Mutex
	// kept starts at message number first; those before number sent have gone out.
	kept            [][]byte
	first, sent     int
	replay, backlog int
	ended           bool
	// reader wakes the one response that is attached, or is nil.
	reader chan struct{}
}

// Send implements [mcp.Sender].
func (s *stream) Send(m mcp.Message) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended || s.backlog > maxBacklog && !m.Last {
		return errBacklog
	}
	if len(m.Data) > 0 {
		s.kept, s.backlog = append(s.kept, bytes.Clone(m.Data)), s.backlog+len(m.Data)
	}
	s.ended = m.Last
	s.wake()
	return nil
}

func (s *stream) wake() {
	select {
	case s.reader <- struct{}{}:
	default:
	}
}

func (s *stream) state() (attached, ended bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reader != nil, s.ended
}

// rewind makes the stream go on after its first n messages, if it still can. A
// response that is attached is let go.
func (s *stream) rewind(n int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n < s.first || n > s.sent {
		return false
	}
	for _, m := range s.kept[n-s.first : s.sent-s.first] {
		s.replay, s.backlog = s.replay-len(m), s.backlog+len(m)
	}
	s.wake()
	s.sent, s.reader = n, nil
	return true
}

// attach makes a response the stream's reader, in place of any other.
func (s *stream) attach() (reader chan struct{}, at int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wake()
	s.reader = make(chan struct{}, 1)
	s.wake()
	return s.reader, s.sent
}

func (s *stream) detach(reader chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reader == reader {
		s.reader = nil
	}
}

// take returns the messages that have not gone out, and whether the reader is done after them.
func (s *stream) take(reader chan struct{}) (messages [][]byte, done bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reader != reader {
		return nil, true
	}
	messages = append(messages, s.kept[s.sent-s.first:]...)
	s.sent, s.replay, s.backlog = s.first+len(s.kept), s.replay+s.backlog, 0
	for len(s.kept) > 0 && (s.replay > maxReplay || s.name == "") {
		s.replay -= len(s.kept[0])
		s.kept[0], s.kept, s.first = nil, s.kept[1:], s.first+1
	}
	return messages, s.ended
}

// delivery says how a stream is written.
type delivery struct {
	// alone, if set, gives the status for an answer that comes by itself. With any
	// but 200 it is sent as plain JSON.
	alone func(answer []byte) int
	// prime starts with an empty event, whose id lets the client resume.
	prime bool
}

// serve writes the stream to a response, until it or ctx ends.
func (s *stream) serve(ctx context.Context, w http.ResponseWriter, how delivery) {
	reader, at := s.attach()
	defer s.detach(reader)
	out := eventWriter{w: w}
	if how.alone == nil {
		first := []byte(":\n\n")
		if how.prime {
			first = streamable.AppendEvent([]byte("retry: 1000\n"), s.eventID(at), nil)
		}
		out.write(first)
	}
	silence := time.NewTicker(keepAlive)
	defer silence.Stop()
	for done := false; !done && out.err == nil; {
		select {
		case <-silence.C:
			out.write([]byte(":\n\n"))
			continue
		case <-ctx.Done():
			done = true
		case <-reader:
		}
		messages, ended := s.take(reader)
		if ended && len(messages) == 1 && !out.begun {
			if status := how.alone(messages[0]); status != http.StatusOK {
				writeMessage(w, status, messages[0])
				return
			}
		}
		var text []byte
		for _, m := range messages {
			at++
			text = streamable.AppendEvent(text, s.eventID(at), m)
		}
		if done = done || ended; done || len(text) > 0 {
			out.last = done
			out.write(text)
		}
	}
}

// eventID names the place after the stream's first n messages.
func (s *stream) eventID(n int) string {
	if s.name == "" {
		return ""
	}
	return s.name + "-" + strconv.Itoa(n)
}

type eventWriter struct {
	w http.ResponseWriter
	// last saves a flush, since the response is about to end.
	begun, last bool
	err         error
}

func (e *eventWriter) write(text []byte) {
	if !e.begun {
		e.begun = true
		h := e.w.Header()
		h.Set("Content-Type", streamable.TypeEvents)
		h.Set("Cache-Control", "no-cache, no-transform")
		h.Set("X-Accel-Buffering", "no")
	}
	control := http.NewResponseController(e.w)
	_ = control.SetWriteDeadline(time.Now().Add(ioLimit)) // it fails only where the write will
	if _, e.err = e.w.Write(text); e.err == nil && !e.last {
		e.err = control.Flush()
	}
}

func writeMessage(w http.ResponseWriter, status int, message []byte) {
	w.Header().Set("Content-Type", streamable.TypeJSON)
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(ioLimit))
	w.WriteHeader(status)
	_, _ = w.Write(message) // it fails only when the caller has gone
}
