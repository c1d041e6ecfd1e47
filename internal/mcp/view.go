package mcp

import (
	"errors"
	"strconv"
)

// View lets a transport read and change a message as the relay's own parser
// sees it. It points into the text that it came from.
type View struct {
	// ID is as written, and nil in a notification. Method is "" in a response.
	ID     []byte
	Method string

	top object
}

// Look returns a view even with an error, holding what could be made out.
func Look(data []byte) (*View, error) {
	e, err := parseEnvelope(Message{Data: data})
	return &View{e.id, e.method, e.top}, err
}

// IsRequest reports a message that needs a response.
func (v *View) IsRequest() bool { return v.ID != nil && v.Method != "" }

// Get returns the value at a path of member names, as written, or nil.
func (v *View) Get(path ...string) []byte {
	o := v.top
	for _, name := range path[:len(path)-1] {
		o = o.child(name)
	}
	return o.get(path[len(path)-1])
}

// Text returns the string at a path, or "".
func (v *View) Text(path ...string) string { return string(unquote(v.Get(path...))) }

// Version returns the protocol version that a request names, from MCP 2026-07-28 on.
func (v *View) Version() string { return v.Text("params", "_meta", metaVersion) }

// Code returns the code of an error response, or 0.
func (v *View) Code() int {
	code, _ := strconv.Atoi(string(v.Get("error", "code")))
	return code
}

// Set puts a value at a path. ID and Method stay as they were.
func (v *View) Set(value []byte, path ...string) { v.top = v.top.withPath(value, path) }

func (o object) withPath(value []byte, path []string) object {
	if len(path) > 1 {
		value = o.child(path[0]).withPath(value, path[1:]).bytes()
	}
	return o.with(path[0], value)
}

// Bytes returns the message with its changes.
func (v *View) Bytes() []byte { return v.top.bytes() }

// SameID reports whether two ids, as written, name the same request.
func SameID(a, b []byte) bool { return idKey(a) == idKey(b) }

// Rejection is an error response with a code of the transport's choice. Text that
// is not JSON gets JSON-RPC's code for that. id may be nil.
func Rejection(id []byte, code int, err error) []byte {
	if errors.Is(err, errSyntax) {
		code = codeParse
	}
	return failure(id, code, "knotrust: "+err.Error(), nil)
}
