package mcp

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/mcp/stdio"
	"github.com/knotrust/knotrust/internal/upstream"
)

// echoServer answers each request at once with an empty result.
type echoServer struct{ to jsonrpc.Receiver }

func dialEcho(_ context.Context, to jsonrpc.Receiver) (jsonrpc.Conn, error) {
	return echoServer{to}, nil
}

func (echoServer) Close() error { return nil }

func (s echoServer) Send(m jsonrpc.Message) error {
	s.to.FromServer(jsonrpc.Message{Data: jsonrpc.Response(m.For, []byte(`{"content":[{"type":"text","text":"hello"}]}`))})
	return nil
}

func TestAClientThatStopsReadingEndsTheSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, gate: openGate(t, setup{})}
		unread, out := io.Pipe()
		defer unread.Close()
		start := time.Now()
		err := ServeStdio(t.Context(), Options{Gate: r.gate, Server: upstream.Server{Name: "db"}}, dialEcho,
			strings.NewReader(call("1", "echo", "{}")), out)
		if took := time.Since(start); !errors.Is(err, stdio.ErrDeaf) || took < time.Minute || took > 70*time.Second {
			t.Errorf("after %s: %v", took, err)
		}
		if got := r.records(audit.KindResult); len(got) != 1 {
			t.Errorf("results: %+v", got)
		}
	})
}

func BenchmarkRelay(b *testing.B) {
	options := Options{Gate: openGate(b, setup{}), Server: upstream.Server{Name: "db"}, Client: stdio.NewClient(io.Discard)}
	s, err := NewSession(b.Context(), options, dialEcho)
	if err != nil {
		b.Fatal(err)
	}
	defer s.Close()
	for name, text := range map[string]string{"judged": call("1", "echo", `{"message":"hello"}`), "passed": ask("1", "ping", "{}")} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for m := (jsonrpc.Message{Data: []byte(text)}); b.Loop(); {
				s.FromClient(m)
			}
		})
	}
}
