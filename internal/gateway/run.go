package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

// lastWords is how long responses may take once their calls have been ended.
const lastWords = 2 * time.Second

// Run serves until ctx ends, gives the calls in flight the grace to finish, and
// closes the gateway. secure is nil for plain HTTP.
func (g *Gateway) Run(ctx context.Context, listener net.Listener, secure *tls.Config, grace time.Duration) error {
	server := &http.Server{
		Handler: g, TLSConfig: secure, ErrorLog: slog.NewLogLogger(g.opts.Log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: ioLimit, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() {
		if secure != nil {
			failed <- server.ServeTLS(listener, "", "")
		} else {
			failed <- server.Serve(listener)
		}
	}()
	g.opts.Log.Info("listening", "address", listener.Addr().String(), "url", g.URL(), "identity", g.verifier != nil)
	select {
	case err := <-failed:
		return errors.Join(err, g.close())
	case <-ctx.Done():
	}
	g.opts.Log.Info("stopping", "grace", grace.String())
	g.stop()
	finishing, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	var draining sync.WaitGroup
	// Held calls are told to retry; the others go on, even if their client has hung up.
	draining.Go(func() { g.sessions.each(func(s *session) { s.relay.Drain(finishing) }) })
	late := server.Shutdown(finishing)
	draining.Wait()
	g.sessions.close()
	if late != nil {
		g.opts.Log.Warn("calls that outlasted the grace were ended")
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWords)
		defer cancel()
		_ = server.Shutdown(last) // what is left is cut off
	}
	if err := g.gate.Flush(finishing); err != nil {
		g.opts.Log.Error("some results could not be recorded within the grace", "error", err)
	}
	return g.close()
}

// close ends the sessions and their servers, and writes the last records.
func (g *Gateway) close() error {
	g.stop()
	<-g.upkeepEnded
	g.sessions.close()
	return g.gate.Close()
}

// TLS returns settings that take up a renewed certificate by themselves.
func TLS(certFile, keyFile string, log *slog.Logger) (*tls.Config, error) {
	first, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("reading the TLS certificate and key: %w", err)
	}
	var mu sync.Mutex
	current, loaded := &first, time.Now()
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(loaded) > time.Second {
			loaded = time.Now()
			next, err := tls.LoadX509KeyPair(certFile, keyFile)
			if err == nil {
				current = &next
			} else {
				log.Warn("the TLS files cannot be read, so the last certificate stays", "error", err)
			}
		}
		return current, nil
	}}, nil
}
