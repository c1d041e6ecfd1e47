package store

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/chain"
	"github.com/knotrust/knotrust/internal/store/backend"
)

const (
	logFolder = "log"
	// probeSize is a read that mostly finds a whole line.
	probeSize = 4 << 10
)

type segment struct {
	first uint64
	path  string
}

func (f *files) segment(first uint64) segment {
	return segment{first, filepath.Join(f.dir, logFolder, fmt.Sprintf("%020d.jsonl", first))}
}

// segments lists the log's files in order.
func (f *files) segments() ([]segment, error) {
	entries, err := os.ReadDir(filepath.Join(f.dir, logFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading the audit log: %w", err)
	}
	var segments []segment
	for _, e := range entries {
		digits, ok := strings.CutSuffix(e.Name(), ".jsonl")
		first, err := strconv.ParseUint(digits, 10, 64)
		if ok && err == nil && len(digits) == 20 {
			segments = append(segments, f.segment(first))
		}
	}
	return segments, nil
}

// tail is how a segment ends.
type tail struct {
	backend.Tip
	segment segment
	info    fs.FileInfo
	// end is the offset of the torn bytes, or else the size.
	end int64
	// unended is set if the last record lacks only its newline. It still counts.
	unended bool
}

func (t *tail) unread() backend.Tip { return backend.Tip{Mark: t.Mark, Torn: t.Torn, Unread: true} }

// findTail returns the end of the log. With no segment, its info is nil.
func (f *files) findTail() (*tail, error) { return relisting(f.listedTail) }

func (f *files) listedTail() (*tail, error) {
	segments, err := f.segments()
	if err != nil || len(segments) == 0 {
		return &tail{Tip: backend.Tip{Mark: backend.Empty}}, err
	}
	n := len(segments) - 1
	t, err := readTail(segments[n])
	if err != nil || t.Seq > 0 {
		return t, err
	}
	// A writer died just after starting this segment.
	if n > 0 {
		before, err := readTail(segments[n-1])
		if err != nil {
			return nil, err
		}
		t.Mark = before.Mark
	}
	if t.Seq+1 != t.segment.first {
		return nil, damaged("records %d to %d are missing", t.Seq+1, t.segment.first-1)
	}
	return t, nil
}

func readTail(seg segment) (*tail, error) {
	file, err := os.Open(seg.path)
	if err != nil {
		return nil, fmt.Errorf("reading the audit log: %w", err)
	}
	defer file.Close()
	return tailOf(file, seg)
}

// tailOf returns a tail with the error too, if only the last line is at fault.
func tailOf(file *os.File, seg segment) (*tail, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	t := &tail{Tip: backend.Tip{Mark: backend.Empty}, segment: seg, info: info}
	size := info.Size()
	for n := min(probeSize, size); ; n = min(4*n, size) {
		text := make([]byte, n)
		read, err := file.ReadAt(text, size-n)
		if err != nil && !errors.Is(err, io.EOF) { // a writer may be removing torn bytes
			return nil, fmt.Errorf("reading the audit log: %w", err)
		}
		text = text[:read]
		whole := bytes.LastIndexByte(text, '\n') + 1
		t.unended = isRecord(text[whole:])
		if t.unended {
			whole = len(text)
		}
		t.end = size - n + int64(whole)
		t.Torn = text[whole:]
		lines := bytes.TrimRight(text[:whole], "\r\n")
		start := bytes.LastIndexByte(lines, '\n') + 1
		switch {
		case start > 0 || n == size:
			return t, t.endWith(lines[start:])
		case n > 2*chain.MaxLine:
			t.end = size
			t.Torn = nil
			return t, damaged("it ends with a line longer than 64 MiB")
		}
	}
}

func isRecord(line []byte) bool {
	_, _, err := chain.Link(line)
	return err == nil && jsontext.Value(line).IsValid(jsontext.AllowDuplicateNames(true))
}

func (t *tail) endWith(line []byte) error {
	if len(line) == 0 {
		return nil
	}
	seq, _, err := chain.Link(line)
	if err != nil {
		return unreadable("last record", err)
	}
	t.Mark = backend.Mark{Seq: seq, Head: chain.Hash(line).String()}
	return nil
}

// seqAt returns the number of the record that starts at an offset, or 0.
func seqAt(file io.ReaderAt, offset int64) uint64 {
	var start [chain.LinkSize]byte
	n, _ := file.ReadAt(start[:], offset)
	seq, _, _ := chain.Link(start[:n])
	return seq
}

// seek returns the offset of a record in a segment's first size bytes, or of
// whatever stands where it should. It halves the range, then reads on.
func seek(file io.ReaderAt, seg segment, size int64, seq uint64) (int64, error) {
	if seq <= seg.first {
		return 0, nil
	}
	// low is the offset of a line that comes before the record, and lowSeq its number.
	var low int64
	lowSeq := max(seg.first, seqAt(file, 0))
	if seq <= lowSeq {
		return 0, nil
	}
	r := bufio.NewReaderSize(nil, probeSize)
	for high := size; high-low > probeSize; {
		middle := low + (high-low)/2
		r.Reset(io.NewSectionReader(file, middle, size-middle))
		n, found, err := passLine(r)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		if found == 0 || found >= seq {
			high = middle
		} else {
			low = middle + n
			lowSeq = found
		}
	}
	r.Reset(io.NewSectionReader(file, low, size-low))
	for {
		n, found, err := passLine(r)
		low += n
		if errors.Is(err, io.EOF) {
			return low, nil
		}
		if err != nil || found >= seq || lowSeq == seq-1 {
			return low, err
		}
		lowSeq = found
	}
}

// passLine reads past a line. It returns its length, and the number of the next or 0.
func passLine(r *bufio.Reader) (n int64, next uint64, err error) {
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		part, err = r.ReadSlice('\n')
		n += int64(len(part))
	}
	start, _ := r.Peek(chain.LinkSize)
	next, _, _ = chain.Link(start)
	return n, next, err
}
