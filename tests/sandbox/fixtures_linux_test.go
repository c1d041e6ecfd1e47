package sandbox

import (
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("missing %q in:\n%s", part, text)
		}
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// canaryServer says a text to each client, and counts them.
type canaryServer struct {
	address, port string
	clients       atomic.Int32
}

func serve(t testing.TB, network, address, text string) *canaryServer {
	t.Helper()
	listener, err := net.Listen(network, address)
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	s := &canaryServer{address: listener.Addr().String()}
	_, s.port, _ = net.SplitHostPort(s.address)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			s.clients.Add(1)
			_, _ = io.WriteString(conn, text)
			_ = conn.Close()
		}
	}()
	return s
}

// snapshot describes each file below a folder, with its mode, time and content.
func snapshot(t testing.TB, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		files[path] = info.Mode().String()
		if info.Mode().IsRegular() {
			text, _ := os.ReadFile(path)
			files[path] += info.ModTime().String() + string(text)
		}
		return nil
	}))
	return files
}
