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
)

// echoServer answers each request at once with an empty result.
type echoServer struct{ to Receiver }

func dialEcho(_ context.Context, to Receiver) (Upstream, error) { return echoServer{to}, nil }

func (echoServer) Close() error { return nil }

func (s echoServer) Send(m Message) error {
	s.to.FromServer(Message{Data: response(m.For, []byte(`{"content":[{"type":"text","text":"hello"}]}`))})
	return nil
}

func TestAClientThatStopsReadingEndsTheSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, gate: openGate(t, setup{})}
		unread, out := io.Pipe()
		defer unread.Close()
		start := time.Now()
		err := ServeStdio(t.Context(), Options{Gate: r.gate, Server: "db"}, dialEcho, strings.NewReader(call("1", "echo", "{}")), out)
		if took := time.Since(start); !errors.Is(err, errDeaf) || took < time.Minute || took > 70*time.Second {
			t.Errorf("after %s: %v", took, err)
		}
		if got := r.records(audit.KindResult); len(got) != 1 {
			t.Errorf("results: %+v", got)
		}
	})
}

func BenchmarkRelay(b *testing.B) {
	options := Options{Gate: openGate(b, setup{}), Server: "db", Client: &lineWriter{w: io.Discard}}
	s, err := NewSession(b.Context(), options, dialEcho)
	if err != nil {
		b.Fatal(err)
	}
	defer s.Close()
	for name, text := range map[string]string{"judged": call("1", "echo", `{"message":"hello"}`), "passed": ask("1", "ping", "{}")} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for m := (Message{Data: []byte(text)}); b.Loop(); {
				s.FromClient(m)
			}
		})
	}
}
