package jsonrpc

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/knotrust/knotrust/internal/text/rawjson"
)

// What can be wrong with a message as a whole.
var (
	ErrTooLong = fmt.Errorf("the message is over the limit of %d MiB", MaxMessage>>20)
	ErrBatch   = errors.New("only MCP " + Batching + " has batches; send each message by itself")
	ErrSyntax  = errors.New("the message is not valid JSON")
)

// Envelope is a message, split two levels deep. It points into the text that it came from.
type Envelope struct {
	Raw                 []byte
	Top, Params, Result rawjson.Object
	// ID is as written, and nil if it is missing or null. Method is "" in a response.
	ID     []byte
	Method string
}

// Parse returns an envelope even with an error: it then holds the id and the
// method if they could be made out, so that someone can be told.
func Parse(m Message) (*Envelope, error) {
	e, err := split(m.Data)
	switch {
	case m.TooLong:
		return e, ErrTooLong
	case err == nil:
		return e, e.check()
	case isArray(m.Data):
		return e, ErrBatch
	}
	var o Outline
	o.Add(m.Data)
	e, _ = split(o.Text)
	return e, fmt.Errorf("%w: %w", ErrSyntax, err)
}

// Look is [Parse] for a text whose mistakes are another's to report.
func Look(data []byte) *Envelope {
	e, _ := Parse(Message{Data: data})
	return e
}

// Batch returns the messages of a batch, or nil if the text is not one.
func Batch(data []byte) [][]byte {
	if !isArray(data) {
		return nil
	}
	items, _ := rawjson.Items(data) // Parse says what is wrong with it
	var messages [][]byte
	for _, item := range items {
		messages = append(messages, item)
	}
	return messages
}

func isArray(data []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) }

func split(data []byte) (*Envelope, error) {
	e := &Envelope{Raw: data}
	var err error
	e.Top, err = rawjson.Split(data, e.part)
	if id := e.Top.Value("id"); ValidID(id) {
		e.ID = id
	}
	e.Method = e.Top.Text("method")
	return e, err
}

// part returns the place for a member that is split too, or nil.
func (e *Envelope) part(name string) *rawjson.Object {
	switch name {
	case "params":
		return &e.Params
	case "result":
		return &e.Result
	}
	return nil
}

func (e *Envelope) check() error {
	if e.Top.Text("jsonrpc") != "2.0" {
		return errors.New(`the message lacks "jsonrpc":"2.0"`)
	}
	if err := e.Top.Unambiguous("jsonrpc", "id", "method", "params", "result", "error"); err != nil {
		return err
	}
	result := e.Top.Value("result")
	switch {
	case e.Top.Value("method") == nil:
		if result == nil && !e.Failed() || e.Failed() && !rawjson.Absent(result) {
			return errors.New("a message needs a method, or else either a result or an error")
		}
	case e.Method == "" || result != nil || e.Failed():
		return errors.New("a request needs a method that is a string, and no result or error")
	case e.Top.Value("id") != nil && e.ID == nil:
		return errors.New("a request's id must be a string or a number")
	}
	return nil
}

// IsRequest reports a message that needs a response.
func (e *Envelope) IsRequest() bool { return e.ID != nil && e.Method != "" }

// Failed reports an error response.
func (e *Envelope) Failed() bool { return !rawjson.Absent(e.Top.Value("error")) }

// Code returns the code of an error response, or 0.
func (e *Envelope) Code() int {
	code, _ := strconv.Atoi(string(e.Get("error", "code")))
	return code
}

// Version returns the protocol version that a modern request names, or "".
func (e *Envelope) Version() string { return e.Text("params", "_meta", MetaVersion) }

// Get returns the value at a path of member names, as written, or nil.
func (e *Envelope) Get(path ...string) []byte {
	o := e.Top
	if part := e.part(path[0]); part != nil && len(path) > 1 {
		o, path = *part, path[1:]
	}
	for _, name := range path[:len(path)-1] {
		o = o.Child(name)
	}
	return o.Value(path[len(path)-1])
}

// Text returns the string at a path, or "".
func (e *Envelope) Text(path ...string) string { return rawjson.Unquote(e.Get(path...)) }

// With returns the text of the message with a value at a path.
func (e *Envelope) With(value []byte, path ...string) []byte {
	return Set(e.Top, value, path...).JSON()
}

// Set returns a copy of an object with a value at a path.
func Set(o rawjson.Object, value []byte, path ...string) rawjson.Object {
	if len(path) > 1 {
		value = Set(o.Child(path[0]), value, path[1:]...).JSON()
	}
	return o.With(path[0], value)
}

// ValidID reports a string or a number.
func ValidID(id []byte) bool {
	return len(id) > 0 && (id[0] == '"' || id[0] == '-' || '0' <= id[0] && id[0] <= '9')
}

// Key is the same for two spellings of an id that is a string, and differs for 7 and "7".
func Key(id []byte) string {
	if len(id) > 0 && id[0] == '"' {
		return `"` + rawjson.Unquote(id)
	}
	return string(id)
}

// SameID reports whether two ids, as written, name the same request.
func SameID(a, b []byte) bool { return Key(a) == Key(b) }
