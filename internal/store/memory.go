package store

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"sync"
	"time"
)

// memory is the backend of dry runs and of hosts that keep no log.
type memory struct {
	mu  sync.Mutex
	end mark
	// text holds the records after base, and starts the offset of each.
	base   uint64
	text   []byte
	starts []int
	blobs  map[string][]byte
}

func newMemory(at mark) *memory { return &memory{end: at, base: at.Seq, blobs: map[string][]byte{}} }

func (m *memory) lock(context.Context) (tip, error) { return tip{mark: m.end}, nil }
func (m *memory) unlock(context.Context)            {}
func (m *memory) sync() error                       { return nil }
func (m *memory) close() error                      { return nil }

func (m *memory) commit(_ context.Context, lines []byte, _ uint64, end mark) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for line := range bytes.Lines(lines) {
		m.starts, m.text = append(m.starts, len(m.text)), append(m.text, line...)
	}
	m.end = end
	return nil
}

func (m *memory) cut(context.Context, uint64, string, []byte, mark) error {
	return errors.ErrUnsupported // nothing can damage it
}

func (m *memory) read(_ context.Context, from uint64) (io.ReadCloser, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	start := len(m.text)
	if i := max(from, m.base+1) - m.base - 1; i < uint64(len(m.starts)) {
		start = m.starts[i]
	}
	return io.NopCloser(bytes.NewReader(m.text[start:])), nil
}

func (m *memory) size(context.Context) (uint64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.end.Seq, nil
}

func (m *memory) put(_ context.Context, name string, data []byte, _ time.Time) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.blobs[name] = data
	return nil
}

func (m *memory) get(_ context.Context, name string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	data, ok := m.blobs[name]
	if !ok {
		return nil, fs.ErrNotExist
	}
	return bytes.Clone(data), nil
}

func (m *memory) remove(_ context.Context, name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.blobs, name)
	return nil
}

func (m *memory) sweep(_ context.Context, now time.Time) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.blobs, func(_ string, blob []byte) bool { return keptExpired(blob, now) })
	return nil
}
