package gateway

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/knotrust/knotrust/internal/mcp/streamable"
)

// keepAlive is how long a response stays silent.
const keepAlive = 15 * time.Second

// comment is an event stream's line that says nothing.
const comment = ":\n\n"

// delivery says how a stream is written.
type delivery struct {
	// statusOf, if set, gives the status for an answer that comes by itself. With any
	// but 200 it is sent as plain JSON.
	statusOf func(answer []byte) int
	// prime starts with an empty event, whose id lets the client resume.
	prime bool
}

// serve writes the stream to a response, until it or ctx ends.
func (s *stream) serve(ctx context.Context, w http.ResponseWriter, how delivery) {
	reader, at := s.attach()
	defer s.detach(reader)
	out := eventWriter{w: w, stream: s.name, at: at}
	if how.prime {
		out.write([]byte("retry: 1000\n"))
		out.write(streamable.Event(out.eventID(), nil)...)
		out.flush()
	} else if how.statusOf == nil {
		out.write([]byte(comment))
		out.flush()
	}
	silence := time.NewTicker(keepAlive)
	defer silence.Stop()
	for done := false; !done && out.err == nil; {
		select {
		case <-silence.C:
			out.write([]byte(comment))
			out.flush()
			continue
		case <-ctx.Done():
			done = true
		case <-reader:
		}
		messages, ended := s.take(reader)
		done = done || ended
		status := http.StatusOK
		if ended && len(messages) == 1 && !out.begun {
			status = how.statusOf(messages[0])
		}
		if status == http.StatusOK {
			out.writeMessages(messages, done)
		} else {
			writeMessage(w, status, messages[0])
		}
		s.written()
	}
}

type eventWriter struct {
	w http.ResponseWriter
	// stream is the stream's name, and at counts its messages so far.
	stream string
	at     int
	begun  bool
	err    error
}

// eventID names the place that the stream has got to.
func (e *eventWriter) eventID() string {
	if e.stream == "" {
		return ""
	}
	return e.stream + "-" + strconv.Itoa(e.at)
}

// writeMessages saves a flush if they are the last, since the response is about to end.
func (e *eventWriter) writeMessages(messages [][]byte, last bool) {
	for _, m := range messages {
		e.at++
		e.write(streamable.Event(e.eventID(), m)...)
	}
	if last {
		e.write()
	} else if len(messages) > 0 {
		e.flush()
	}
}

func (e *eventWriter) write(parts ...[]byte) {
	if !e.begun {
		e.begun = true
		h := e.w.Header()
		h.Set("Content-Type", streamable.TypeEvents)
		h.Set("Cache-Control", "no-cache, no-transform")
		h.Set("X-Accel-Buffering", "no")
	}
	limitWriting(e.w)
	for _, part := range parts {
		if e.err == nil {
			_, e.err = e.w.Write(part)
		}
	}
}

func (e *eventWriter) flush() {
	if e.err == nil {
		e.err = http.NewResponseController(e.w).Flush()
	}
}

func limitWriting(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(ioLimit)) // it fails only where the write will
}

func writeMessage(w http.ResponseWriter, status int, message []byte) {
	w.Header().Set("Content-Type", streamable.TypeJSON)
	limitWriting(w)
	w.WriteHeader(status)
	_, _ = w.Write(message) // it fails only when the caller has gone
}
