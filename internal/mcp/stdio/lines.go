// Package stdio speaks MCP as lines of text: to a client on this process's own
// streams, and to a server that it starts.
package stdio

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
)

// chunk is the size of a pipe's buffer, and of ours.
const chunk = 64 << 10

// readLines hands each line that is not blank to handle, until r ends or fails.
// A line over limit is read to its end but not kept.
func readLines(r io.Reader, limit int, handle func(jsonrpc.Message)) error {
	in := bufio.NewReaderSize(r, chunk)
	for {
		m, err := readLine(in, limit)
		m.Data = bytes.TrimPrefix(bytes.TrimRight(m.Data, "\r\n"), []byte("\ufeff"))
		if m.TooLong || len(bytes.TrimSpace(m.Data)) > 0 {
			handle(m)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func readLine(in *bufio.Reader, limit int) (jsonrpc.Message, error) {
	var parts [][]byte
	var outline jsonrpc.Outline
	for size := 0; ; {
		part, err := in.ReadSlice('\n')
		more := errors.Is(err, bufio.ErrBufferFull)
		if !more {
			part = bytes.TrimSuffix(part, []byte("\n"))
		}
		size += len(part)
		switch {
		case size > limit:
			for _, earlier := range parts {
				outline.Add(earlier)
			}
			parts = nil
			outline.Add(part)
			if !more {
				return jsonrpc.Message{Data: outline.Text, TooLong: true}, err
			}
		case more:
			parts = append(parts, bytes.Clone(part))
		case parts == nil:
			return jsonrpc.Message{Data: part}, err
		default:
			return jsonrpc.Message{Data: bytes.Join(append(parts, part), nil)}, err
		}
	}
}

// lineWriter sends each message as one line, and a short one in one write.
type lineWriter struct {
	w   io.Writer
	mu  sync.Mutex
	buf []byte
	err error
	// steps counts the starts and ends of writes, so it is odd during one.
	steps atomic.Uint64
}

func (l *lineWriter) Send(m jsonrpc.Message) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for rest := m.Data; len(rest) > 0 && l.err == nil; {
		n := min(len(rest), chunk)
		l.buf = append(l.buf[:0], rest[:n]...)
		rest = rest[n:]
		jsonrpc.BlankLineEnds(l.buf)
		if len(rest) == 0 {
			l.buf = append(l.buf, '\n')
		}
		l.steps.Add(1)
		_, l.err = l.w.Write(l.buf)
		l.steps.Add(1)
	}
	return l.err
}

func closedWithin(c <-chan struct{}, limit time.Duration) bool {
	select {
	case <-c:
		return true
	case <-time.After(limit):
		return false
	}
}
