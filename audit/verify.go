package audit

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/knotrust/knotrust/internal/chain"
)

// RecordError names the first record of a log that is wrong or missing.
type RecordError struct {
	Seq uint64
	Err error
}

func (e *RecordError) Error() string { return fmt.Sprintf("record %d is bad: %v", e.Seq, e.Err) }
func (e *RecordError) Unwrap() error { return e.Err }

func bad(seq uint64, format string, args ...any) error {
	return &RecordError{Seq: seq, Err: fmt.Errorf(format, args...)}
}

// Verify reads a whole log, in constant memory, and returns its size and head.
// If the chain is broken, or the log does not hold what a checkpoint fixed, the
// error is a [*RecordError]. CRLF, blank lines and a byte order mark are ignored.
func Verify(log io.Reader, checkpoints ...Checkpoint) (size uint64, head string, err error) {
	v := verifier{head: chain.Digest([]byte(chain.Start))}
	v.due = slices.DeleteFunc(slices.Clone(checkpoints), func(c Checkpoint) bool { return c.Size == 0 })
	slices.SortFunc(v.due, func(a, b Checkpoint) int { return cmp.Compare(a.Size, b.Size) })
	for l, err := range links(log) {
		if err == nil {
			err = v.add(l)
		}
		if err != nil {
			return 0, "", err
		}
	}
	if v.unlinked != nil {
		return 0, "", v.blame(nil)
	}
	if len(v.due) > 0 {
		return 0, "", bad(v.size+1, "it is missing: the log was shortened to %d records, and a checkpoint fixed %d", v.size, v.due[len(v.due)-1].Size)
	}
	return v.size, v.head.String(), nil
}

type verifier struct {
	size uint64
	head chain.Digest
	// due holds the checkpoints still ahead; fixed is the size of the last one met.
	due   []Checkpoint
	fixed uint64
	// unlinked is a record whose prev is not head. What follows shows which was altered.
	unlinked *link
}

func (v *verifier) add(l *link) error {
	switch seq := v.size + 1; {
	case v.unlinked != nil:
		return v.blame(l)
	case l.err != nil:
		return &RecordError{Seq: seq, Err: l.err}
	case l.seq != seq:
		return bad(seq, "record %d stands in its place", l.seq)
	case l.prev != v.head:
		unlinked := *l
		v.unlinked = &unlinked
		return nil
	}
	v.size, v.head = l.seq, l.hash
	for ; len(v.due) > 0 && v.due[0].Size == v.size; v.due = v.due[1:] {
		if v.due[0].Head != v.head.String() {
			return bad(v.size, "it is not the record that a checkpoint fixed: the log was rewritten here, or earlier (from record %d on)", v.fixed+1)
		}
		v.fixed = v.size
	}
	return nil
}

func (v *verifier) blame(next *link) error {
	l := v.unlinked
	vouched, known := false, false // whether l is as it was written
	if next != nil && next.err == nil && next.seq == l.seq+1 {
		vouched, known = next.prev == l.hash, true
	} else if len(v.due) > 0 && v.due[0].Size == l.seq {
		vouched, known = v.due[0].Head == l.hash.String(), true
	}
	switch {
	case v.size == v.fixed || known && !vouched:
		return bad(l.seq, "it was altered: its prev is not the hash of what comes before")
	case known:
		return bad(v.size, "it was altered: its hash is not the prev of record %d", l.seq)
	}
	return bad(v.size, "its hash is not the prev of record %d: one of the two was altered", l.seq)
}
