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
		if first, err := strconv.ParseUint(digits, 10, 64); ok && err == nil && len(digits) == 20 {
			segments = append(segments, f.segment(first))
		}
	}
	return segments, nil
}

// tail is how a segment ends.
type tail struct {
	tip
	segment segment
	info    fs.FileInfo
	// end is the offset of the torn bytes, or else the size.
	end int64
	// unended is set if the last record lacks only its newline. It still counts.
	unended bool
}

// findTail returns the end of the log. With no segment, its info is nil.
func (f *files) findTail() (*tail, error) {
	segments, err := f.segments()
	if err != nil || len(segments) == 0 {
		return &tail{tip: tip{mark: emptyLog}}, err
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
		t.mark = before.mark
	}
	if t.Seq+1 != t.segment.first {
		return nil, damaged("records %d to %d are missing", t.Seq+1, t.segment.first-1)
	}
	return t, nil
}

// readTail returns a tail with the error too, if only the last line is at fault.
func readTail(seg segment) (*tail, error) {
	file, err := os.Open(seg.path)
	if err != nil {
		return nil, fmt.Errorf("reading the audit log: %w", err)
	}
	defer file.Close()
	t := &tail{tip: tip{mark: emptyLog}, segment: seg}
	if t.info, err = file.Stat(); err != nil {
		return nil, err
	}
	size := t.info.Size()
	for n := min(probeSize, size); ; n = min(4*n, size) {
		text := make([]byte, n)
		read, err := file.ReadAt(text, size-n)
		if err != nil && !errors.Is(err, io.EOF) { // a writer may be removing torn bytes
			return nil, fmt.Errorf("reading the audit log: %w", err)
		}
		text = text[:read]
		whole := bytes.LastIndexByte(text, '\n') + 1
		if t.unended = jsontext.Value(text[whole:]).IsValid(jsontext.AllowDuplicateNames(true)); t.unended {
			_, _, err := chain.Link(text[whole:])
			if t.unended = err == nil; t.unended {
				whole = len(text)
			}
		}
		t.end, t.torn = size-n+int64(whole), text[whole:]
		lines := bytes.TrimRight(text[:whole], "\r\n")
		start := bytes.LastIndexByte(lines, '\n') + 1
		if start == 0 && n < size {
			if n > 2*chain.MaxLine {
				t.end, t.torn = size, nil
				return t, damaged("it ends with a line longer than 64 MiB")
			}
			continue
		}
		if len(lines) == 0 {
			return t, nil
		}
		if t.Seq, _, err = chain.Link(lines[start:]); err != nil {
			return t, unreadable("last record", err)
		}
		t.Head = chain.Hash(lines[start:]).String()
		return t, nil
	}
}

// seek returns the offset of a record in a segment's first size bytes, or of
// whatever stands where it should. It halves the range, then reads on.
func seek(file io.ReaderAt, seg segment, size int64, seq uint64) (int64, error) {
	if seq <= seg.first {
		return 0, nil
	}
	r := bufio.NewReaderSize(nil, probeSize)
	// next passes a line, and returns its length and the seq of the one after, or 0.
	next := func() (n int64, seq uint64, err error) {
		for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
			var part []byte
			part, err = r.ReadSlice('\n')
			n += int64(len(part))
		}
		start, _ := r.Peek(chain.LinkSize)
		seq, _, _ = chain.Link(start)
		return n, seq, err
	}
	low, lowSeq := int64(0), seg.first // a line that comes before the record
	for high := size; high-low > probeSize; {
		middle := low + (high-low)/2
		r.Reset(io.NewSectionReader(file, middle, size-middle))
		n, found, err := next()
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		if found == 0 || found >= seq {
			high = middle
		} else {
			low, lowSeq = middle+n, found
		}
	}
	r.Reset(io.NewSectionReader(file, low, size-low))
	for {
		n, found, err := next()
		if low += n; errors.Is(err, io.EOF) {
			return low, nil
		} else if err != nil || found >= seq || lowSeq == seq-1 {
			return low, err
		}
		lowSeq = found
	}
}
