package streamable

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/knotrust/knotrust/internal/mcp"
)

var errTooLong = fmt.Errorf("the server's message is over the limit of %d MiB", mcp.MaxMessage>>20)

// AppendEvent appends a server-sent event that carries a JSON message. id and
// message may be empty.
func AppendEvent(out []byte, id string, message []byte) []byte {
	if id != "" {
		out = append(append(append(out, "id: "...), id...), '\n')
	}
	if len(message) > 0 {
		out = append(out, "event: message\n"...)
	}
	out = append(out, "data: "...)
	// In JSON a line end is only white space, but here it would start a field.
	for _, c := range message {
		if c == '\n' || c == '\r' {
			c = ' '
		}
		out = append(out, c)
	}
	return append(out, "\n\n"...)
}

// cursor is where a stream of events got to, and when to come back for more.
type cursor struct {
	lastID string
	retry  time.Duration
}

// read hands each message in a stream of events to handle, until that returns
// false or the stream ends. An unfinished event is dropped.
func (c *cursor) read(r io.Reader, limit int, handle func(message []byte) (more bool)) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, limit+len("data: \r\n"))
	lines.Split(eventLines())
	var data []byte
	id, isMessage := c.lastID, true
	for lines.Scan() {
		line := bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff"))
		if len(line) == 0 {
			c.lastID = id
			if data = bytes.TrimSpace(data); isMessage && len(data) > 0 && !handle(data) {
				return nil
			}
			data, isMessage = nil, true
			continue
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		switch value = bytes.TrimPrefix(value, []byte(" ")); string(field) {
		case "data":
			if len(data)+len(value) > limit {
				return errTooLong
			}
			data = append(append(data, value...), '\n')
		case "event":
			isMessage = len(value) == 0 || string(value) == "message"
		case "id":
			id = string(value)
		case "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 31); err == nil {
				c.retry = time.Duration(ms) * time.Millisecond
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errTooLong
	}
	return lines.Err()
}

// eventLines splits at CR, LF or CRLF, without waiting to see what follows a CR
// and without searching a long line twice.
func eventLines() bufio.SplitFunc {
	afterCR, searched := false, 0
	return func(data []byte, _ bool) (int, []byte, error) {
		start := 0
		if afterCR && len(data) > 0 && data[0] == '\n' {
			start = 1
		}
		from := max(start, searched)
		i := bytes.IndexAny(data[from:], "\r\n")
		if i < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		end := from + i
		afterCR, searched = data[end] == '\r', 0
		return end + 1, data[start:end], nil
	}
}
