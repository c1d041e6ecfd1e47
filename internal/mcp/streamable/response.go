package streamable

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"time"

	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
)

const (
	// firstRetry is the wait before a stream is opened again, unless the server names one.
	firstRetry = time.Second
	maxRetry   = 30 * time.Second
	// maxFailures is how often in a row resuming a call's stream may fail.
	maxFailures = 3
)

var (
	errUnanswered = errors.New("the server ended its response without an answer")
	errNotMCP     = errors.New("the server's answer is not a JSON-RPC response; check that the URL is its Streamable HTTP endpoint")
	errNoStream   = errors.New("the server offers no stream")
)

// exchange posts a request once, and follows its response to the answer.
func (r *remote) exchange(ctx context.Context, c *call) (*jsonrpc.Envelope, error) {
	// The connection can be used again only if its response is read to the end,
	// which the answer need not wait for.
	life, hangUp := context.WithCancel(r.ctx)
	defer context.AfterFunc(ctx, hangUp)()
	header := r.headers(c)
	response, err := r.post(life, header, c.Raw) //nolint:bodyclose // by discard
	if err != nil {
		hangUp()
		return nil, err
	}
	defer func() { go discard(response.Body, hangUp) }()
	if c.session != nil && c.Method == jsonrpc.Initialize {
		c.session.setID(response.Header.Get(HeaderSession))
	}
	body, inSession := c.turn.Reader(ctx, response.Body), header.Get(HeaderSession) != ""
	switch status := response.StatusCode; {
	case status == http.StatusNotFound && inSession:
		return nil, errExpired
	case status == http.StatusBadRequest && inSession && r.sessionLost(ctx, c):
		return nil, errExpired
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return nil, statusError(status)
	case isEvents(response):
		return r.follow(ctx, c, body)
	}
	return readAnswer(c, body, response.StatusCode)
}

// sessionLost tells whether a 400 was about the session: many servers answer that,
// and not 404, to an id from before they were restarted.
func (r *remote) sessionLost(ctx context.Context, c *call) bool {
	if c.Method == jsonrpc.Ping {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, promptLimit)
	defer cancel()
	_, err := r.exchange(ctx, ownCall(jsonrpc.Request(jsonrpc.NewID(), jsonrpc.Ping, []byte("{}")), c.session))
	return errors.Is(err, errExpired)
}

func readAnswer(c *call, body io.Reader, status int) (*jsonrpc.Envelope, error) {
	text, err := io.ReadAll(io.LimitReader(body, jsonrpc.MaxMessage+1))
	if err != nil {
		return nil, fmt.Errorf("reading the server's answer: %w", err)
	}
	if len(text) > jsonrpc.MaxMessage {
		return nil, errTooLong
	}
	for _, message := range unbatch(bytes.TrimSpace(text)) {
		if e := jsonrpc.Look(message); c.answeredBy(e) {
			return e, nil
		}
	}
	if status/100 != 2 {
		return nil, statusError(status)
	}
	return nil, errNotMCP
}

func unbatch(text []byte) [][]byte {
	if batch := jsonrpc.Batch(text); batch != nil {
		return batch
	}
	return [][]byte{text}
}

// answeredBy reports the call's response, or an error that names no request.
func (c *call) answeredBy(e *jsonrpc.Envelope) bool {
	if e.Method != "" || e.Top.Value("jsonrpc") == nil {
		return false
	}
	return jsonrpc.SameID(e.ID, c.ID) || e.ID == nil && e.Failed()
}

// endedBy reports the notification with which a server ends a subscription.
func (c *call) endedBy(e *jsonrpc.Envelope) bool {
	return c.Method == jsonrpc.Listen && e.Method == jsonrpc.Cancelled && jsonrpc.SameID(e.Params.Value("requestId"), c.ID)
}

func discard(body io.ReadCloser, hangUp func()) {
	defer hangUp()
	defer body.Close()
	defer time.AfterFunc(goodbyeLimit, hangUp).Stop()
	_, _ = io.Copy(io.Discard, body)
}

func isEvents(response *http.Response) bool {
	kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return response.StatusCode == http.StatusOK && kind == TypeEvents
}

// follow reads a call's events up to its last. A legacy server may end the
// stream early, and replays the rest on request.
func (r *remote) follow(ctx context.Context, c *call, body io.Reader) (*jsonrpc.Envelope, error) {
	var last *jsonrpc.Envelope
	handle := func(text []byte) bool {
		for _, message := range unbatch(text) {
			e := jsonrpc.Look(message)
			if c.answeredBy(e) || c.endedBy(e) {
				last = e
			} else {
				r.to.FromServer(jsonrpc.Message{Data: message, For: c.ID})
			}
		}
		if last == nil {
			c.turn.End()
		}
		return last == nil
	}
	at := &cursor{retry: firstRetry}
	err := at.read(body, jsonrpc.MaxMessage, handle)
	for failures := 0; last == nil && failures < maxFailures; {
		c.turn.End()
		if c.session == nil || at.lastID == "" || errors.Is(err, errTooLong) || !pause(ctx, at.retry) {
			break
		}
		var opened bool
		opened, err = r.resume(ctx, c.session, at, c.turn, handle)
		failures++
		if opened {
			failures = 0
		}
	}
	switch {
	case last != nil:
		return last, nil
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errUnanswered, err)
	}
	return nil, errUnanswered
}

// resume reads a stream from where it got to, or the session's own from its start.
// It reports whether the stream opened.
func (r *remote) resume(ctx context.Context, s *session, at *cursor, turn *jsonrpc.Turn, handle func([]byte) bool) (bool, error) {
	h := s.headers()
	if at.lastID != "" {
		h.Set(HeaderLastEvent, at.lastID)
	}
	token, err := r.token(ctx)
	if err != nil {
		return false, err
	}
	response, err := r.send(ctx, http.MethodGet, h, nil, token)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case isEvents(response):
		return true, at.read(turn.Reader(ctx, response.Body), jsonrpc.MaxMessage, handle)
	case status >= 500 || status == http.StatusConflict || status == http.StatusTooManyRequests,
		status == http.StatusUnauthorized && r.Account != nil:
		return false, statusError(status)
	}
	return false, errNoStream
}

// listen passes on what the server says outside any call, while the session lasts.
func (r *remote) listen(s *session) {
	at, turn := &cursor{retry: firstRetry}, r.Throttle.Turn()
	for wait := time.Duration(0); pause(s.ctx, wait); {
		opened, err := r.resume(s.ctx, s, at, turn, func(message []byte) bool {
			r.to.FromServer(jsonrpc.Message{Data: message})
			turn.End()
			return true
		})
		turn.End()
		if errors.Is(err, errNoStream) && at.lastID == "" {
			return
		}
		if errors.Is(err, errNoStream) || errors.Is(err, errTooLong) {
			at.lastID = ""
		}
		wait = min(max(2*wait, firstRetry), maxRetry)
		if opened {
			wait = max(at.retry, time.Millisecond)
		}
	}
}

// pause reports whether ctx outlasted the wait.
func pause(ctx context.Context, wait time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(min(wait, maxRetry)):
	}
	return ctx.Err() == nil
}
