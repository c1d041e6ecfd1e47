// Package streamable speaks MCP's Streamable HTTP: [Dial] reaches a server, and
// the rest is the headers and events that the gateway's side needs too.
//
// Up to MCP 2025-11-25, called legacy here, "initialize" starts a session that
// later requests name in a header. From 2026-07-28, called modern, each request
// stands alone, and repeats parts of its body in headers.
package streamable

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
)

// The headers of the transport, in canonical form.
const (
	HeaderSession   = "Mcp-Session-Id"
	HeaderVersion   = "Mcp-Protocol-Version"
	HeaderLastEvent = "Last-Event-Id"
	headerMethod    = "Mcp-Method"
	headerName      = "Mcp-Name"
	mirrorPrefix    = "Mcp-Param-"
)

// The media types of a response.
const (
	TypeJSON   = "application/json"
	TypeEvents = "text/event-stream"
)

// subject returns what a message's Mcp-Name must say, if its method has one.
func subject(v *jsonrpc.Envelope) (name string, has bool) {
	switch v.Method {
	case jsonrpc.CallTool, jsonrpc.GetPrompt:
		return v.Text("params", "name"), true
	case jsonrpc.Read:
		return v.Text("params", "uri"), true
	case jsonrpc.GetTask, "tasks/update", "tasks/cancel":
		return v.Text("params", "taskId"), true
	}
	return "", false
}

// describe sets the headers that repeat a modern message.
func describe(h http.Header, v *jsonrpc.Envelope, version string) {
	h.Set(HeaderVersion, version)
	h.Set(headerMethod, encode(v.Method))
	if name, has := subject(v); has {
		h.Set(headerName, encode(name))
	}
}

// CheckHeaders refuses a message whose method or name differs from its headers.
// Only a modern request must have them.
func CheckHeaders(h http.Header, v *jsonrpc.Envelope, modern bool) error {
	required := modern && v.IsRequest()
	if err := check(h, headerMethod, required, func(said string) bool { return said == v.Method }); err != nil {
		return err
	}
	name, has := subject(v)
	return check(h, headerName, required && has, func(said string) bool { return !has || said == name })
}

func check(h http.Header, name string, required bool, matches func(string) bool) error {
	values := h.Values(name)
	switch {
	case len(values) > 1:
		return fmt.Errorf("the %s header is there twice", name)
	case len(values) == 0 && required:
		return fmt.Errorf("the %s header is missing", name)
	case len(values) == 0:
		return nil
	}
	if said, ok := decode(values[0]); !ok || !matches(said) {
		return fmt.Errorf("the %s header does not match the body", name)
	}
	return nil
}

const base64Open, base64Close = "=?base64?", "?="

func encoded(value string) (inner string, is bool) {
	inner, opened := strings.CutPrefix(value, base64Open)
	inner, closed := strings.CutSuffix(inner, base64Close)
	return inner, opened && closed
}

// encode makes any text fit for a header, and leaves plain text as it is.
func encode(value string) string {
	_, ambiguous := encoded(value)
	printable := !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
	if printable && !ambiguous && value == strings.TrimSpace(value) {
		return value
	}
	return base64Open + base64.StdEncoding.EncodeToString([]byte(value)) + base64Close
}

func decode(value string) (string, bool) {
	inner, is := encoded(value)
	if !is {
		return value, true
	}
	text, err := base64.StdEncoding.DecodeString(inner)
	return string(text), err == nil
}
