// Package jsonrpc reads and writes the messages of MCP without re-encoding them,
// and says what a transport is.
//
// A relay must pass on what it has no reason to change byte for byte, and must
// refuse what two parsers would read differently. So a message is split only two
// levels deep, into parts that point into its text.
package jsonrpc

import (
	"bytes"
	"context"
)

// MaxMessage is the size in bytes past which a message is refused.
const MaxMessage = 64 << 20

// Message is one JSON-RPC message on its way. Whoever is handed one must copy
// Data to keep it after returning, and must not change it.
type Message struct {
	Data []byte
	// TooLong says that the message was over [MaxMessage]. Data is then only its
	// outline, with nested values emptied.
	TooLong bool
	// Headers are set on a client's message that came over HTTP, and stay on it to the server.
	Headers *Headers
	// For is the id of the request to the server that the message belongs to. The
	// sender sets it on a request; a transport with a stream for each request sets
	// it on what arrives there.
	For []byte
	// Pinned marks a call that was judged by what this very server listed, and so
	// must not go to one that takes its place.
	Pinned bool
	// Last marks the end of what a client gets for a request: the response, or no
	// Data at all if the request was cancelled.
	Last bool
	// Answer marks a response that is not the last, since it is one of a batch's.
	Answer bool
}

// Clone returns the message with a copy of its data.
func (m Message) Clone() Message {
	m.Data = bytes.Clone(m.Data)
	return m
}

// Headers are the only parts of a client's HTTP request that a server may see.
type Headers struct {
	Traceparent string
	// Mirrors are the Mcp-Param headers.
	Mirrors map[string][]string
}

// Traceparent returns text if it has the form of a W3C trace header, so that the
// header cannot carry other text into the log.
func Traceparent(text string) string {
	if len(text) != 55 || len(bytes.Trim([]byte(text), "0123456789abcdef-")) > 0 {
		return ""
	}
	return text
}

// Sender takes messages for one side. Send is called from several goroutines.
type Sender interface {
	Send(Message) error
}

// Tell sends what no one waits on. A side that cannot take it has gone, and its
// transport says so.
func Tell(to Sender, m Message) { _ = to.Send(m) }

// Conn is a connection to a server. An error from Send fails that one request.
// Close returns within about two seconds.
type Conn interface {
	Sender
	Close() error
}

// Receiver takes what a server sends, from any goroutine.
type Receiver interface {
	FromServer(Message)
	// ServerGone says why nothing more will come.
	ServerGone(error)
}

// Dial connects to a server. ctx covers the connecting only.
type Dial func(ctx context.Context, to Receiver) (Conn, error)
