package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
)

// The error codes that the relay sends. codeRefused is outside the range that
// JSON-RPC and MCP reserve.
const (
	codeParse          = -32700
	codeInvalidRequest = -32600
	codeNoMethod       = -32601
	codeInvalidParams  = -32602
	codeInternal       = -32603
	codeRefused        = -31001
)

var (
	errTooLong = fmt.Errorf("the message is over the limit of %d MiB", MaxMessage>>20)
	errTooDeep = fmt.Errorf("the message is nested more than %d levels deep", maxDepth)
	errBatch   = errors.New("batches are not relayed; send each message by itself")
	errSyntax  = errors.New("the message is not valid JSON")
	errNotRPC  = errors.New(`the message lacks "jsonrpc":"2.0"`)
)

// envelope is a JSON-RPC message, split two levels deep.
type envelope struct {
	raw                 []byte
	top, params, result object
	// id is as written, and nil if it is missing or null. method is "" in a response.
	id     []byte
	method string
}

// parseEnvelope returns an envelope even with an error: it then holds the id
// and the method if they could be made out, so that someone can be told.
func parseEnvelope(m Message) (*envelope, error) {
	e, err := split(m.Data)
	switch {
	case m.TooLong:
		return e, errTooLong
	case err == nil:
		return e, e.check()
	case bytes.HasPrefix(bytes.TrimSpace(m.Data), []byte("[")):
		return e, errBatch
	}
	var o outline
	o.add(m.Data)
	e, _ = split(o.text)
	return e, fmt.Errorf("%w: %w", errSyntax, err)
}

func split(data []byte) (*envelope, error) {
	e := &envelope{raw: data}
	s := newScanner(data)
	defer s.release()
	var err error
	e.top, err = s.whole(func(name []byte) *object {
		switch string(name) {
		case "params":
			return &e.params
		case "result":
			return &e.result
		}
		return nil
	})
	if id := e.top.get("id"); validID(id) {
		e.id = id
	}
	e.method = e.top.text("method")
	return e, err
}

func (e *envelope) check() error {
	if string(unquote(e.top.get("jsonrpc"))) != "2.0" {
		return errNotRPC
	}
	if err := e.top.unambiguous("jsonrpc", "id", "method", "params", "result", "error"); err != nil {
		return err
	}
	id, result, failure := e.top.get("id"), e.top.get("result") != nil, !absent(e.top.get("error"))
	switch {
	case e.top.get("method") == nil:
		if !result && !failure || failure && !absent(e.top.get("result")) {
			return errors.New("a message needs a method, or else either a result or an error")
		}
	case e.method == "" || result || failure:
		return errors.New("a request needs a method that is a string, and no result or error")
	case id != nil && e.id == nil:
		return errors.New("a request's id must be a string or a number")
	}
	return nil
}

// withParams returns the message with other parameters.
func (e *envelope) withParams(params object) []byte {
	return e.top.with("params", params.bytes()).bytes()
}

func validID(id []byte) bool {
	return len(id) > 0 && (id[0] == '"' || id[0] == '-' || '0' <= id[0] && id[0] <= '9')
}

// idKey is the same for two spellings of a string, and differs for 7 and "7".
func idKey(id []byte) string {
	if len(id) > 0 && id[0] == '"' {
		return `"` + string(unquote(id))
	}
	return string(id)
}

// survives reports an id that every server sends back as it came. JavaScript
// rounds a large number, and respells 1.0.
func survives(id []byte) bool {
	if id[0] == '"' {
		return true
	}
	n, err := strconv.ParseInt(string(id), 10, 54)
	return err == nil && n > -1<<53 && string(id) != "-0"
}

func request(id []byte, method string, params []byte) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"method":%s,"params":%s}`, id, quote(method), params)
}

func notification(method string, params []byte) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","method":%s,"params":%s}`, quote(method), params)
}

func response(id, result []byte) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":%s}`, id, result)
}

// failure is an error response. id and data may be nil.
func failure(id []byte, code int, text string, data []byte) []byte {
	if id == nil {
		id = []byte("null")
	}
	out := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s`, id, code, quote(text))
	if data != nil {
		out = append(append(out, `,"data":`...), data...)
	}
	return append(out, "}}"...)
}

// Failure is an error response to the request id, for a transport that could
// not get the server's own.
func Failure(id []byte, err error) []byte {
	return failure(id, codeInternal, "knotrust: "+err.Error(), nil)
}
