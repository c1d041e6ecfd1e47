package stdio

import (
	"bytes"
	"io"
	"sync/atomic"
	"time"
)

// Stderr passes text on to a standard error that the client may never read.
// When it is full for a second, text is dropped rather than the relay stopped.
type Stderr struct {
	queue chan stderrItem
	stuck atomic.Bool
}

type stderrItem struct {
	text    []byte
	written chan struct{}
}

// NewStderr starts writing to w, for the life of the process.
func NewStderr(w io.Writer) *Stderr {
	s := &Stderr{queue: make(chan stderrItem, 64)}
	go func() {
		for item := range s.queue {
			if item.written != nil {
				close(item.written)
				continue
			}
			_, _ = w.Write(item.text) // there is nowhere else to report it
			s.stuck.Store(false)
		}
	}()
	return s
}

func (s *Stderr) Write(text []byte) (int, error) {
	s.put(stderrItem{text: bytes.Clone(text)})
	return len(text), nil
}

// Flush waits a short while for the text so far to be written.
func (s *Stderr) Flush() {
	written := make(chan struct{})
	if s.put(stderrItem{written: written}) {
		closedWithin(written, time.Second)
	}
}

func (s *Stderr) put(item stderrItem) bool {
	if s.stuck.Load() && len(s.queue) > 0 {
		return false
	}
	select {
	case s.queue <- item:
		return true
	case <-time.After(time.Second):
		s.stuck.Store(true)
		return false
	}
}
