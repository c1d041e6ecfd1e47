// Package chain holds what writers and verifiers of the audit log share: the
// hash of a line, the fixed start that links it to the line before, and the
// signed base that stands for pruned lines.
package chain

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
)

const (
	// Start is the prev of the first record.
	Start = "sha256:0000000000000000000000000000000000000000000000000000000000000000"
	// MaxLine bounds a record, in bytes.
	MaxLine = 64 << 20
	// LinkSize is enough of a line for [Link].
	LinkSize = 128
)

// Digest is a hash as records spell it: "sha256:" and 64 hex digits.
type Digest [len(Start)]byte

func (d Digest) String() string { return string(d[:]) }

// Hash returns the digest of a line without its newline.
func Hash(line []byte) (d Digest) {
	sum := sha256.Sum256(line)
	hex.Encode(d[copy(d[:], "sha256:"):], sum[:])
	return d
}

var errForm = errors.New(`it does not start with {"v":…,"seq":…,"prev":…, as a record does`)

// Link reads the first three members of a record, which have one spelling.
func Link(line []byte) (seq uint64, prev Digest, err error) {
	v, rest := number(line, `{"v":`)
	if v > 1 {
		return 0, prev, &VersionError{v}
	}
	seq, rest = number(rest, `,"seq":`)
	rest, ok := bytes.CutPrefix(rest, []byte(`,"prev":"`))
	if !ok || len(rest) <= len(prev) || rest[len(prev)] != '"' {
		return 0, prev, errForm
	}
	return seq, Digest(rest), nil
}

// number reads prefix and a positive number. On failure it returns no rest.
func number(text []byte, prefix string) (n uint64, rest []byte) {
	rest, ok := bytes.CutPrefix(text, []byte(prefix))
	if !ok || len(rest) == 0 || rest[0] < '1' || rest[0] > '9' {
		return 0, nil
	}
	for digits := 0; digits < 18 && len(rest) > 0 && '0' <= rest[0] && rest[0] <= '9'; digits++ {
		n = n*10 + uint64(rest[0]-'0')
		rest = rest[1:]
	}
	return n, rest
}

// VersionError is a record in a later format.
type VersionError struct{ Version uint64 }

func (e *VersionError) Error() string {
	return fmt.Sprintf("it has version %d, from a later knotrust; upgrade this one", e.Version)
}
