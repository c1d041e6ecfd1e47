package streamable

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
)

var errTooLong = fmt.Errorf("the server's message is over the limit of %d MiB", jsonrpc.MaxMessage>>20)

// Event returns the parts of a server-sent event that carries a JSON message,
// which must have no line ends. id and message may be empty.
func Event(id string, message []byte) [][]byte {
	var head []byte
	if id != "" {
		head = fmt.Appendf(head, "id: %s\n", id)
	}
	if len(message) > 0 {
		head = append(head, "event: message\n"...)
	}
	return [][]byte{append(head, "data: "...), message, []byte("\n\n")}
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
			data = bytes.TrimSpace(data)
			if isMessage && len(data) > 0 && !handle(data) {
				return nil
			}
			data, isMessage = nil, true
			continue
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "data":
			if len(data)+len(value) > limit {
				return errTooLong
			}
			data = slices.Grow(data, len(value)+1)
			data = append(data, value...)
			data = append(data, '\n')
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
		afterCR = data[end] == '\r'
		searched = 0
		return end + 1, data[start:end], nil
	}
}
