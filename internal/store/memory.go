package store

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/knotrust/knotrust/internal/store/backend"
)

// memoryKeeps is how many bytes of the latest records a memory store has at
// least. It has at most twice as many.
const memoryKeeps = 4 << 20

// memory is the backend of dry runs and of hosts that keep no log.
type memory struct {
	mu  sync.Mutex
	end backend.Mark
	// lines are the latest records, each with its newline, in size bytes.
	lines [][]byte
	size  int
	blobs map[string][]byte
}

func newMemory(at backend.Mark) *memory { return &memory{end: at, blobs: map[string][]byte{}} }

func (m *memory) Lock(ctx context.Context) (backend.Tip, error) { return m.End(ctx) }
func (m *memory) Unlock(context.Context)                        {}
func (m *memory) Sync() error                                   { return nil }
func (m *memory) Close() error                                  { return nil }

func (m *memory) Commit(_ context.Context, lines []byte, _ uint64, end backend.Mark) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lines = slices.AppendSeq(m.lines, bytes.Lines(bytes.Clone(lines)))
	m.size += len(lines)
	m.end = end
	if m.size > 2*memoryKeeps {
		m.forgetOldest()
	}
	return nil
}

func (m *memory) forgetOldest() {
	for m.size-len(m.lines[0]) >= memoryKeeps {
		m.size -= len(m.lines[0])
		m.lines = m.lines[1:]
	}
	m.lines = slices.Clone(m.lines)
}

// Cut is never needed: nothing can damage the log.
func (m *memory) Cut(context.Context, uint64, string, []byte, backend.Mark) error {
	return errors.ErrUnsupported
}

// Drop is never needed: the log drops its own records.
func (m *memory) Drop(context.Context, uint64) error { return errors.ErrUnsupported }

func (m *memory) Read(_ context.Context, from uint64) (io.ReadCloser, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	skipped := min(max(from, m.first())-m.first(), uint64(len(m.lines)))
	return io.NopCloser(&linesReader{rest: m.lines[skipped:]}), nil
}

// linesReader joins lines, and leaves them as they are.
type linesReader struct {
	line []byte
	rest [][]byte
}

func (r *linesReader) Read(p []byte) (int, error) {
	if len(r.line) == 0 {
		if len(r.rest) == 0 {
			return 0, io.EOF
		}
		r.line = r.rest[0]
		r.rest = r.rest[1:]
	}
	n := copy(p, r.line)
	r.line = r.line[n:]
	return n, nil
}

func (m *memory) first() uint64 { return m.end.Seq + 1 - uint64(len(m.lines)) }

func (m *memory) First(context.Context) (uint64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.first(), nil
}

func (m *memory) End(context.Context) (backend.Tip, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return backend.Tip{Mark: m.end}, nil
}

func (m *memory) Put(_ context.Context, name string, data []byte, _ time.Time) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.blobs[name] = data
	return nil
}

func (m *memory) Get(_ context.Context, name string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	data, ok := m.blobs[name]
	if !ok {
		return nil, fs.ErrNotExist
	}
	return bytes.Clone(data), nil
}

func (m *memory) List(_ context.Context, folder string) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	names := slices.Sorted(maps.Keys(m.blobs))
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, folder+"/") }), nil
}

func (m *memory) Remove(_ context.Context, name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.blobs, name)
	return nil
}

func (m *memory) Sweep(_ context.Context, now time.Time) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.blobs, func(_ string, blob []byte) bool { return keptExpired(blob, now) })
	return nil
}
