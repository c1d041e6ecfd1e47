// Package mcp relays the Model Context Protocol between a client and a server,
// and puts each call before the gate on the way.
//
// A [Session] knows no transport. One side hands it the client's messages and
// an [Upstream] hands it the server's; it runs on their goroutines, so a call
// that is allowed crosses no channel. What it has no reason to change goes
// through byte for byte. [ServeStdio] and [Command] are the stdio transports.
package mcp

import (
	"context"

	"github.com/knotrust/knotrust/internal/gate"
)

// MaxMessage is the size in bytes past which a message is refused.
const MaxMessage = 64 << 20

// maxDepth is the nesting past which a client's message is refused.
const maxDepth = 200

// Message is one JSON-RPC message on its way. Whoever is handed one must copy
// Data to keep it after returning, and must not change it.
type Message struct {
	Data []byte
	// TooLong says that the message was over [MaxMessage]. Data is then only its
	// outline, with nested values emptied.
	TooLong bool
	// Caller is set on a client's message, and stays on it to the server. It may be nil.
	Caller *Caller
	// For is the id of the request to the server that the message belongs to. The
	// session sets it on a request; an upstream with a stream for each request
	// sets it on what arrives there.
	For []byte
	// Last marks the end of what [Caller.Reply] gets for a request: the response,
	// or no Data at all if the request was cancelled.
	Last bool
}

// Caller is what a transport knows about the sender of a message.
type Caller struct {
	// Identity is nil for the gate's own.
	Identity    *gate.Identity
	Traceparent string
	// Mirrors holds the Mcp-Param headers of a message that came over HTTP, and is
	// nil for any other.
	Mirrors map[string][]string
	// Reply, if not nil, gets what belongs to this request instead of [Options.Client].
	Reply Sender
}

// Sender takes messages for one side. Send is called from several goroutines.
type Sender interface {
	Send(Message) error
}

// Upstream is a connection to a server. An error from Send fails that one
// request. Close returns within about two seconds.
type Upstream interface {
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
type Dial func(ctx context.Context, to Receiver) (Upstream, error)
