package mcp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"sync"
	"sync/atomic"
)

// chunk is the size of a pipe's buffer, and of ours.
const chunk = 64 << 10

// readLines hands each line that is not blank to handle, until r ends or fails.
// A line over limit is read to its end but not kept.
func readLines(r io.Reader, limit int, handle func(Message)) error {
	in := bufio.NewReaderSize(r, chunk)
	for {
		m, err := readLine(in, limit)
		m.Data = bytes.TrimPrefix(bytes.TrimRight(m.Data, "\r\n"), []byte("\ufeff"))
		if m.TooLong || len(bytes.TrimSpace(m.Data)) > 0 {
			handle(m)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func readLine(in *bufio.Reader, limit int) (Message, error) {
	var parts [][]byte
	var short outline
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
				short.add(earlier)
			}
			parts = nil
			if short.add(part); !more {
				return Message{Data: short.text, TooLong: true}, err
			}
		case more:
			parts = append(parts, bytes.Clone(part))
		case parts == nil:
			return Message{Data: part}, err
		default:
			return Message{Data: bytes.Join(append(parts, part), nil)}, err
		}
	}
}

// outline keeps the top level of a JSON object that streams past, with nested
// values emptied. That finds the id, which may come last, in bounded memory.
type outline struct {
	text              []byte
	depth, deepest    int
	inString, escaped bool
}

const maxOutline = 4 << 10

func (o *outline) add(data []byte) {
	for _, c := range data {
		keep := o.depth <= 1
		switch {
		case o.escaped:
			o.escaped = false
		case o.inString:
			o.escaped, o.inString = c == '\\', c != '"'
		case c == '"':
			o.inString = true
		case c == '{' || c == '[':
			o.depth++
			o.deepest = max(o.deepest, o.depth)
		case c == '}' || c == ']':
			o.depth--
			keep = o.depth <= 1
		}
		if keep && len(o.text) < maxOutline {
			o.text = append(o.text, c)
		}
	}
}

// tooDeep reports a text whose arrays and objects nest past maxDepth.
func tooDeep(text []byte) bool {
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) <= maxDepth {
		return false
	}
	var o outline
	o.add(text)
	return o.deepest > maxDepth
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

func (l *lineWriter) Send(m Message) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for rest := m.Data; len(rest) > 0 && l.err == nil; {
		n := min(len(rest), chunk)
		l.buf, rest = append(l.buf[:0], rest[:n]...), rest[n:]
		// In valid JSON these are only white space, but a peer that ends lines at
		// them would find a message that was never judged inside one that was.
		blank(l.buf, '\n')
		blank(l.buf, '\r')
		if len(rest) == 0 {
			l.buf = append(l.buf, '\n')
		}
		l.steps.Add(1)
		_, l.err = l.w.Write(l.buf)
		l.steps.Add(1)
	}
	return l.err
}

func blank(text []byte, c byte) {
	for i := bytes.IndexByte(text, c); i >= 0; i = bytes.IndexByte(text, c) {
		text[i], text = ' ', text[i+1:]
	}
}

// stall counts how many looks in a row have found a counter of steps at the same
// odd value. It counts looks, not time, so that a suspended process that wakes
// up does not blame its peer.
type stall struct {
	last  uint64
	looks int
}

func (s *stall) look(steps uint64) int {
	if steps%2 == 0 || steps != s.last {
		s.last, s.looks = steps, 0
		return 0
	}
	s.looks++
	return s.looks
}
