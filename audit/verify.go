package audit

import (
	"cmp"
	"crypto/ed25519"
	"errors"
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
	span, err := VerifyPruned(log, nil, checkpoints...)
	return span.Last, span.Head, err
}

// Span is the records of a sound log, and the hash of the last.
type Span struct {
	First, Last uint64
	Head        string
}

// VerifyPruned is [Verify] for a log that may start after record 1. A base record
// in it, signed by a trusted key, must account for the missing records.
// Checkpoints that end earlier than the last of those cannot be checked, and are
// passed over.
func VerifyPruned(log io.Reader, trusted []ed25519.PublicKey, checkpoints ...Checkpoint) (Span, error) {
	v := verifier{first: 1, head: chain.Digest([]byte(chain.Start)), trusted: trusted}
	v.due = slices.DeleteFunc(slices.Clone(checkpoints), func(c Checkpoint) bool { return c.Size == 0 })
	slices.SortFunc(v.due, func(a, b Checkpoint) int { return cmp.Compare(a.Size, b.Size) })
	var broken error
	for l, err := range links(log) {
		if err != nil {
			return Span{}, cmp.Or(broken, err)
		}
		if broken == nil {
			broken = v.add(l)
		}
		v.weighBase(l)
		// Past a break, only a base record matters: without one, the start is the first fault.
		if broken != nil && v.cut == nil {
			break
		}
	}
	if err := v.verdict(broken); err != nil {
		return Span{}, err
	}
	return Span{First: v.first, Last: v.size, Head: v.head.String()}, nil
}

type verifier struct {
	first, size uint64
	head        chain.Digest
	// due holds the checkpoints still ahead; fixed is the size of the last one met.
	due   []Checkpoint
	fixed uint64
	// unlinked is a record whose prev is not head. What follows shows which was altered.
	unlinked *link

	trusted []ed25519.PublicKey
	// cut says why the records before first should be there, until a base accounts for them.
	cut     error
	sawBase bool
}

func (v *verifier) verdict(broken error) error {
	_, later := errors.AsType[*chain.VersionError](broken)
	switch {
	case broken != nil && (v.cut == nil || v.sawBase || later):
		return broken
	case v.unlinked != nil && (v.cut == nil || v.sawBase):
		return v.blame(nil)
	case v.cut != nil:
		return bad(1, "record %d stands in its place, and %w", v.first, v.cut)
	case len(v.due) > 0:
		fixed := v.due[len(v.due)-1].Size
		return bad(v.size+1, "it is missing: the log was shortened to %d records, and a checkpoint fixed %d", v.size, fixed)
	}
	return nil
}

func (v *verifier) add(l *link) error {
	if v.size == 0 && v.unlinked == nil && l.err == nil && l.seq > 1 {
		if err := v.startAt(l); err != nil {
			return err
		}
	}
	switch seq := v.size + 1; {
	case v.unlinked != nil:
		return v.blame(l)
	case l.err != nil:
		return &RecordError{Seq: seq, Err: l.err}
	case l.seq != seq:
		return bad(seq, "record %d stands in its place", l.seq)
	case l.prev != v.head:
		v.unlinked = new(*l)
		return nil
	}
	v.size = l.seq
	v.head = l.hash
	return v.meetCheckpoints()
}

// startAt takes the first record's word for what came before it.
func (v *verifier) startAt(l *link) error {
	v.first = l.seq
	v.size = l.seq - 1
	v.head = l.prev
	v.fixed = v.size
	v.cut = errors.New("no base record accounts for the cut")
	v.due = slices.DeleteFunc(v.due, func(c Checkpoint) bool { return c.Size < v.size })
	return v.meetCheckpoints()
}

func (v *verifier) meetCheckpoints() error {
	for ; len(v.due) > 0 && v.due[0].Size == v.size; v.due = v.due[1:] {
		if v.due[0].Head != v.head.String() {
			const text = "it is not the record that a checkpoint fixed: the log was rewritten here, or earlier (from record %d on)"
			return bad(v.size, text, min(v.fixed+1, v.size))
		}
		v.fixed = v.size
	}
	return nil
}

// weighBase lets a base record account for the cut.
func (v *verifier) weighBase(l *link) {
	if v.cut == nil || l.baseToken == "" {
		return
	}
	v.sawBase = true
	base, err := chain.OpenBase(l.baseToken, l.prev.String(), v.trusted...)
	switch {
	case err != nil:
		v.cut = fmt.Errorf("the base record %d is refused: %w", l.seq, err)
	case base.Size < v.first-1:
		v.cut = fmt.Errorf("the base record %d accounts only for records 1 to %d", l.seq, base.Size)
	default:
		v.cut = nil
	}
}

func (v *verifier) blame(next *link) error {
	l := v.unlinked
	// vouched says whether l is as it was written, if that is known.
	var vouched, known bool
	if next != nil && next.err == nil && next.seq == l.seq+1 {
		known = true
		vouched = next.prev == l.hash
	} else if len(v.due) > 0 && v.due[0].Size == l.seq {
		known = true
		vouched = v.due[0].Head == l.hash.String()
	}
	switch {
	case v.size == v.fixed || known && !vouched:
		return bad(l.seq, "it was altered: its prev is not the hash of what comes before")
	case known:
		return bad(v.size, "it was altered: its hash is not the prev of record %d", l.seq)
	}
	return bad(v.size, "its hash is not the prev of record %d: one of the two was altered", l.seq)
}
