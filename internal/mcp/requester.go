package mcp

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
)

const idPrefix = "knotrust-"

// newID returns an id that no peer uses or can guess.
func newID() []byte { return quote(idPrefix + rand.Text()) }

// requester makes the relay's own requests to one side, and catches the answers.
type requester struct {
	waiting sync.Map // idKey → chan answer
}

type answer struct {
	result object
	err    error
}

// call returns a request's result. If ctx ends first, it cancels the request.
func (r *requester) call(ctx context.Context, to Sender, from *Caller, method string, params []byte) (object, error) {
	id, got := newID(), make(chan answer, 1)
	r.waiting.Store(idKey(id), got)
	defer r.waiting.Delete(idKey(id))
	if err := to.Send(Message{Data: request(id, method, params), Caller: from, For: id}); err != nil {
		return nil, fmt.Errorf("%s: %w", method, err)
	}
	select {
	case a := <-got:
		if a.err != nil {
			return nil, fmt.Errorf("%s: %w", method, a.err)
		}
		return a.result, nil
	case <-ctx.Done():
		tell(to, Message{Data: notification(methodCancelled, object{}.with("requestId", id).bytes()), Caller: from})
		return nil, fmt.Errorf("%s: %w", method, context.Cause(ctx))
	}
}

// deliver reports whether a response was to one of these requests. err is what
// is wrong with the response.
func (r *requester) deliver(e *envelope, err error) bool {
	if !strings.HasPrefix(string(unquote(e.id)), idPrefix) {
		return false
	}
	got, ok := r.waiting.LoadAndDelete(idKey(e.id))
	if !ok {
		return false
	}
	a := answer{err: err}
	if failure := e.failure(); err == nil && failure != nil {
		a.err = fmt.Errorf("%w: %s", failure, excerpt(unquote(e.top.child("error").get("message"))))
	} else if err == nil {
		a.result, a.err = parseObject(bytes.Clone(e.top.get("result")))
	}
	got.(chan answer) <- a
	return true
}
