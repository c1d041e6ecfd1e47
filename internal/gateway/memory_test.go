package gateway

import (
	"context"
	"fmt"
	"io"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

const (
	shareSize  = 1 << 20
	resultSize = 400 << 10
)

var (
	smallShare = fmt.Sprintf("max_caller_memory = %d", shareSize)
	fill       = fmt.Sprintf(`{"n":%d}`, resultSize)
)

// stalled is a client that reads nothing until it is told to.
type stalled struct {
	*httptest.ResponseRecorder
	read <-chan struct{}
}

func (s stalled) Write(p []byte) (int, error) {
	<-s.read
	return s.ResponseRecorder.Write(p)
}

func (r *rig) shareOf(person string) *share { return r.shares.of(owner{person, person}) }

func (s *share) used() (requests, results int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests, s.results
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func TestUnreadResultsWaitAtTheServerAndHoldUpNobodyElse(t *testing.T) {
	const calls = 12
	r := newRig(t, smallShare)
	share, read := r.shareOf("first"), make(chan struct{})
	var clients sync.WaitGroup
	for range calls {
		clients.Go(func() {
			w := stalled{httptest.NewRecorder(), read}
			r.ServeHTTP(w, r.modernCall("first", jsonrpc.Modern, "fill", fill))
			expect.Same(t, "the result's size", true, strings.Count(w.Body.String(), "x") >= resultSize)
		})
	}
	eventually(t, "the share is used up", func() bool {
		_, results := share.used()
		return r.ran.Load() == calls && len(share.throttle) == largeReaders && results+resultSize > shareSize
	})
	r.want(r.modernCall("second", jsonrpc.Modern, "fill", fill), 200, "filled")
	r.want(r.modernCall("first", jsonrpc.Modern, "fill", `{"n":3}`), 200, "filled")
	if _, results := share.used(); results > shareSize {
		t.Errorf("%d bytes are kept", results)
	}
	close(read)
	clients.Wait()
	requests, results := share.used()
	expect.Same(t, "bytes kept afterwards", 0, requests+results)
}

func TestResultsThatNobodyCameForMakeRoom(t *testing.T) {
	r := newRig(t, smallShare)
	share, session := r.shareOf("first"), r.session(jsonrpc.Legacy)
	gone, hangUp := context.WithCancel(t.Context())
	hangUp()
	for id := 1; id <= 8; id++ {
		r.want(r.request("first", "/mcp/db", legacyCall(id, "fill", fill), session...).WithContext(gone), 200)
	}
	eventually(t, "every call is answered", func() bool {
		requests, _ := share.used()
		return requests == 0
	})
	if _, results := share.used(); results > shareSize+smallMessage {
		t.Errorf("%d bytes are kept", results)
	}
	r.want(r.request("first", "/mcp/db", legacyCall(9, "fill", `{"n":2000000}`), session...), 200, "filled")
}

func TestLargeRequestsInFlightAreEachCallersOwnLimit(t *testing.T) {
	r := newRig(t, smallShare)
	large := fmt.Sprintf(`{"pad":"%s"}`, strings.Repeat("y", shareSize*2/3))
	body, more := io.Pipe()
	unfinished := r.request("first", "/mcp/db", "")
	unfinished.Body = body
	var client sync.WaitGroup
	client.Go(func() { r.want(unfinished, 400) })
	_, _ = io.WriteString(more, large)
	r.want(r.modernCall("first", jsonrpc.Modern, "fill", large), 429, "max_caller_memory")
	r.want(r.modernCall("first", jsonrpc.Modern, "fill", "{}"), 200, "filled")
	r.want(r.modernCall("second", jsonrpc.Modern, "fill", large), 200, "filled")
	_ = more.Close()
	client.Wait()
	r.want(r.modernCall("first", jsonrpc.Modern, "fill", large), 200, "filled")
}
