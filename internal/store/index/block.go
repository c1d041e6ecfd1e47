package index

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/chain"
)

// Query says what a record must have. Its zero value asks for nothing.
type Query struct {
	// Since is included and Until is not.
	Since, Until time.Time
	// ID is the start of the record's id, approval or decision.
	ID   string
	Kind audit.Kind
	// Refused asks for the outcome ask or deny.
	Refused bool
}

// summary outlines some records. It may claim more than they hold, never less.
type summary struct {
	// Earliest and Latest are Unix seconds.
	Earliest, Latest int64
	Tags             tags
}

// tags has a bit for each kind of record, and one for refusals.
type tags uint32

const (
	refusedTag tags = 1 << iota
	otherKindTag
	firstKindTag
)

// taggedKinds is part of the format: a change needs a new version.
var taggedKinds = []audit.Kind{
	audit.KindDecision, audit.KindResult, audit.KindRedeem, audit.KindGrant, audit.KindRevoke,
	audit.KindApproval, audit.KindTask, audit.KindTrust, audit.KindRecovery, audit.KindBase,
}

func kindTag(kind audit.Kind) tags {
	if i := slices.Index(taggedKinds, kind); i >= 0 {
		return firstKindTag << i
	}
	return otherKindTag
}

var (
	nothing  = summary{Earliest: math.MaxInt64, Latest: math.MinInt64}
	anything = summary{Earliest: math.MinInt64, Latest: math.MaxInt64, Tags: math.MaxUint32}
)

// summarize reads a line as knotrust spells it, without parsing it. A member of
// the arguments may be taken for the record's own, which only claims more.
func summarize(line []byte) summary {
	header := chain.Header(line)
	stamp, _ := member(header, `,"time":"`)
	kind, _ := member(header, `,"kind":"`)
	var at time.Time
	if kind == nil || at.UnmarshalText(stamp) != nil {
		return anything
	}
	s := summary{Earliest: at.Unix(), Latest: at.Unix(), Tags: kindTag(audit.Kind(kind))}
	for outcome, rest := member(line, `outcome":"`); outcome != nil; outcome, rest = member(rest, `outcome":"`) {
		if audit.Outcome(outcome) != audit.Allow {
			s.Tags |= refusedTag
		}
	}
	return s
}

// member returns the string after the first lead in text, and what follows it.
func member(text []byte, lead string) (value, rest []byte) {
	_, rest, found := bytes.Cut(text, []byte(lead))
	if !found {
		return nil, nil
	}
	value, rest, _ = bytes.Cut(rest, []byte(`"`))
	return value, rest
}

func (s *summary) include(other summary) {
	s.Earliest = min(s.Earliest, other.Earliest)
	s.Latest = max(s.Latest, other.Latest)
	s.Tags |= other.Tags
}

func (q *Query) admits(s summary) bool {
	switch {
	case !q.Since.IsZero() && s.Latest < q.Since.Unix():
		return false
	case !q.Until.IsZero() && s.Earliest > q.Until.Unix():
		return false
	case q.Kind != "" && s.Tags&kindTag(q.Kind) == 0:
		return false
	}
	return !q.Refused || s.Tags&refusedTag != 0
}

// MayMatch is false only for a line whose record the query does not want.
func (q *Query) MayMatch(line []byte) bool {
	return *q == Query{} || bytes.Contains(line, []byte(q.ID)) && q.admits(summarize(line))
}

// A key is the first bytes of an id, for a search by its start, and then a
// checksum of the whole, for ids that start alike.
const (
	keySize   = 8
	keyPrefix = 6
)

func keyOf(id []byte) uint64 {
	var key [keySize]byte
	copy(key[:keyPrefix], id)
	return binary.BigEndian.Uint64(key[:]) | uint64(crc32.ChecksumIEEE(id)&math.MaxUint16)
}

// block is an entry of the table: a summary of [BlockSize] records.
type block struct {
	Summary summary
	// Seal is the start of the last line's hash, and so ties the block to the chain.
	Seal uint64
	// LongestID tells when a query cannot be the start of a longer id.
	LongestID uint32
}

func sealOf(line []byte) uint64 {
	sum := sha256.Sum256(line)
	return binary.BigEndian.Uint64(sum[:])
}

// blockBuilder collects a block and its keys.
type blockBuilder struct {
	block
	keys []uint64
}

func (b *blockBuilder) add(line []byte) {
	b.Summary.include(summarize(line))
	// A record's own id comes before those of its resources.
	if id, _ := member(line, `id":"`); id != nil {
		b.addID(id)
	}
	for _, lead := range [...]string{`approval":"`, `decision":"`} {
		for id, rest := member(line, lead); id != nil; id, rest = member(rest, lead) {
			b.addID(id)
		}
	}
}

func (b *blockBuilder) addID(id []byte) {
	b.keys = append(b.keys, keyOf(id))
	b.LongestID = max(b.LongestID, uint32(len(id)))
}

// sortedKeys returns the keys as a volume stores them.
func (b *blockBuilder) sortedKeys() []byte {
	slices.Sort(b.keys)
	var data []byte
	for _, key := range slices.Compact(b.keys) {
		data = binary.BigEndian.AppendUint64(data, key)
	}
	return data
}

// mayHave reports whether an id with this start may be among the block's sorted keys.
func (b *block) mayHave(keys []byte, start string) bool {
	want := binary.BigEndian.AppendUint64(nil, keyOf([]byte(start)))
	if len(start) < int(b.LongestID) {
		want = want[:min(len(start), keyPrefix)]
	}
	_, found := sort.Find(len(keys)/keySize, func(i int) int { return bytes.Compare(want, keys[i*keySize:][:len(want)]) })
	return found
}
