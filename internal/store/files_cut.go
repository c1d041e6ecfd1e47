package store

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/knotrust/knotrust/internal/chain"
	"github.com/knotrust/knotrust/internal/store/backend"
)

// Cut copies each segment that it changes, whole. The log stays damaged until
// the last step, so a crash cannot leave it shortened with no record of that.
func (f *files) Cut(_ context.Context, after uint64, name string, lines []byte, _ backend.Mark) error {
	f.forgetTail()
	segments, err := f.segments()
	if err != nil {
		return err
	}
	segments = segmentsFrom(segments, after)
	for _, seg := range segments {
		if err := f.copyAside(seg, name); err != nil {
			return err
		}
	}
	home := f.segment(1)
	var kept []byte
	if after > 0 {
		home = segments[0]
		kept, err = linesThrough(home, after)
		if err != nil {
			return err
		}
	}
	// A full segment may have a successor, but the new record goes here anyway:
	// the next writer starts a new segment.
	content := io.MultiReader(bytes.NewReader(kept), bytes.NewReader(lines))
	if err := f.writeFile(filepath.Join(logFolder, filepath.Base(home.path)), content); err != nil {
		return err
	}
	for _, seg := range slices.Backward(segments) {
		if seg != home {
			if err := os.Remove(seg.path); err != nil {
				return err
			}
		}
	}
	return syncFolder(filepath.Dir(home.path))
}

func (f *files) copyAside(seg segment, name string) error {
	file, err := os.Open(seg.path)
	if err != nil {
		return err
	}
	defer file.Close()
	return f.writeFile(filepath.Join(name, filepath.Base(seg.path)), file)
}

// linesThrough returns a segment's lines up to a record, which are known to be sound.
func linesThrough(seg segment, last uint64) ([]byte, error) {
	text, err := os.ReadFile(seg.path)
	if err != nil {
		return nil, err
	}
	end := 0
	for line := range bytes.Lines(text) {
		end += len(line)
		if seq, _, _ := chain.Link(line); seq == last {
			break
		}
	}
	return append(bytes.TrimSuffix(text[:end], []byte("\n")), '\n'), nil
}
