package mcp

import (
	"context"
	"io"

	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/mcp/stdio"
)

// ServeStdio relays for the one client on in and out, in place of o.Client. It
// returns nil when the client or ctx ends the session, and else what ended it.
// The server is closed either way.
func ServeStdio(ctx context.Context, o Options, dial jsonrpc.Dial, in io.Reader, out io.Writer) error {
	client := stdio.NewClient(out)
	o.Client = client
	s, err := NewSession(ctx, o, dial)
	if err != nil {
		return err
	}
	return client.Serve(ctx, s, in)
}
