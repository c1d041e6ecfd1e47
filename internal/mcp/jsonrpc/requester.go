package jsonrpc

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"

	"github.com/knotrust/knotrust/internal/text/rawjson"
)

const idPrefix = "knotrust-"

// NewID returns an id that no peer uses or can guess.
func NewID() []byte { return rawjson.Quote(idPrefix + rand.Text()) }

// Error is an error response to a request of knotrust's own.
type Error struct {
	Code    int
	Message string
}

func (e *Error) Error() string {
	if ours, ok := strings.CutPrefix(e.Message, "knotrust: "); ok {
		return ours
	}
	return fmt.Sprintf("error %d: %s", e.Code, e.Message)
}

// Requester makes knotrust's own requests to one side, and catches the answers.
// The zero value is ready.
type Requester struct {
	waiting sync.Map // Key → chan answer
}

type answer struct {
	result rawjson.Object
	err    error
}

// Call returns a request's result. If ctx ends first, it cancels the request.
func (r *Requester) Call(ctx context.Context, to Sender, method string, params rawjson.Object) (rawjson.Object, error) {
	id := NewID()
	got := make(chan answer, 1)
	r.waiting.Store(Key(id), got)
	defer r.waiting.Delete(Key(id))
	if err := to.Send(Message{Data: Request(id, method, params.JSON()), For: id}); err != nil {
		return nil, fmt.Errorf("%s: %w", method, err)
	}
	select {
	case a := <-got:
		if a.err != nil {
			return nil, fmt.Errorf("%s: %w", method, a.err)
		}
		return a.result, nil
	case <-ctx.Done():
		Tell(to, Message{Data: Cancellation(id)})
		return nil, fmt.Errorf("%s: %w", method, context.Cause(ctx))
	}
}

// Deliver reports whether a response was to one of these requests. flaw is what
// is wrong with the response.
func (r *Requester) Deliver(e *Envelope, flaw error) bool {
	if !strings.HasPrefix(rawjson.Unquote(e.ID), idPrefix) {
		return false
	}
	got, ok := r.waiting.LoadAndDelete(Key(e.ID))
	if !ok {
		return false
	}
	a := answer{err: flaw}
	switch {
	case flaw != nil:
	case e.Failed():
		a.err = &Error{e.Code(), Excerpt(e.Text("error", "message"))}
	default:
		a.result, a.err = rawjson.Parse(bytes.Clone(e.Top.Value("result")))
	}
	got.(chan answer) <- a
	return true
}
