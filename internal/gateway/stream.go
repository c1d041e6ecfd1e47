package gateway

import (
	"bytes"
	"context"
	"errors"
	"sync"

	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
)

// A stream keeps up to maxReplay bytes that it has sent, and takes no more while
// maxBacklog bytes are unsent.
const (
	maxReplay  = 256 << 10
	maxBacklog = 8 << 20
)

var errBacklog = errors.New("the client is not taking its messages")

// stream holds the messages for one HTTP response, after the relay has filtered
// them. Sending waits only for its own caller's share, so a slow client holds up
// nobody else.
type stream struct {
	// name starts the id of each event, and is empty if they cannot be replayed.
	name  string
	share *share
	// life ends when no client can come for the messages any more.
	life context.Context
	// onEnd, if set, is called with the last message.
	onEnd func()

	mu sync.Mutex
	// kept starts at message number first; those before number sent have gone out.
	kept            [][]byte
	first, sent     int
	replay, backlog int
	// writing is true while a response is busy with what it took.
	writing, ended, discarded bool
	// reader wakes the one response that is attached, or is nil.
	reader chan struct{}
}

// Send implements [jsonrpc.Sender].
func (s *stream) Send(m jsonrpc.Message) error {
	if m.Last && s.onEnd != nil {
		s.onEnd()
	}
	isAnswer := m.Last || m.Answer
	if !isAnswer && (s.isBacklogged() || s.share.isFull()) {
		return errBacklog
	}
	if len(m.Data) > 0 {
		err := s.share.reserve(s.life, s, len(m.Data))
		if err != nil && isAnswer {
			m.Data = jsonrpc.Failure(jsonrpc.Look(m.Data).ID, jsonrpc.CodeInternal, err)
			s.share.take(s, len(m.Data), true)
		} else if err != nil {
			return err
		}
	}
	if !s.add(m) {
		s.share.release(s, len(m.Data))
		return errBacklog
	}
	return nil
}

func (s *stream) add(m jsonrpc.Message) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended || s.discarded {
		return false
	}
	if len(m.Data) > 0 {
		data := bytes.Clone(m.Data)
		jsonrpc.BlankLineEnds(data)
		s.kept = append(s.kept, data)
		s.backlog += len(data)
	}
	s.ended = m.Last
	s.wake()
	return true
}

func (s *stream) wake() {
	select {
	case s.reader <- struct{}{}:
	default:
	}
}

func (s *stream) isBacklogged() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.backlog > maxBacklog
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
		s.replay -= len(m)
		s.backlog += len(m)
	}
	s.sent = n
	s.replaceReader()
	return true
}

// attach makes a response the stream's reader, in place of any other. A handler
// also calls it ahead of its response, so that what comes meanwhile is kept.
func (s *stream) attach() (reader chan struct{}, at int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replaceReader()
	return s.reader, s.sent
}

func (s *stream) replaceReader() {
	s.wake()
	s.reader = make(chan struct{}, 1)
	s.wake()
}

func (s *stream) detach(reader chan struct{}) {
	s.mu.Lock()
	if s.reader == reader {
		s.reader = nil
	}
	s.mu.Unlock()
	s.share.release(s, 0) // what it keeps can now be shed
}

// take returns the messages that have not gone out, and whether the reader is
// done after them. [stream.written] must follow.
func (s *stream) take(reader chan struct{}) (messages [][]byte, done bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reader != reader {
		return nil, true
	}
	messages = append(messages, s.kept[s.sent-s.first:]...)
	s.markSent()
	s.writing = true
	return messages, s.ended
}

func (s *stream) markSent() {
	s.sent = s.first + len(s.kept)
	s.replay += s.backlog
	s.backlog = 0
}

// written lets go of the messages that went out, but for those that may be replayed.
func (s *stream) written() {
	s.mu.Lock()
	s.writing = false
	limit := maxReplay
	if s.name == "" {
		limit = 0
	}
	freed := s.trim(limit)
	s.mu.Unlock()
	s.share.release(s, freed)
}

// trim drops sent messages down to limit bytes, and returns how many that freed.
func (s *stream) trim(limit int) int {
	before := s.replay
	for s.replay > limit {
		s.replay -= len(s.kept[0])
		s.kept[0] = nil
		s.kept = s.kept[1:]
		s.first++
	}
	return before - s.replay
}

// shed drops what is kept only in case a client comes back, and reports whether there was any.
func (s *stream) shed() bool {
	s.mu.Lock()
	freed := 0
	if s.reader == nil || s.discarded {
		s.markSent()
	}
	if !s.writing || s.discarded {
		freed = s.trim(0)
	}
	s.mu.Unlock()
	if freed > 0 {
		s.share.release(s, freed)
	}
	return freed > 0
}

// discard drops all that the stream keeps or is yet sent.
func (s *stream) discard() {
	s.mu.Lock()
	s.discarded = true
	s.mu.Unlock()
	s.shed()
}
