package chain

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/keys"
)

const (
	baseType    = "knotrust-base+jwt"
	baseVersion = 1
	// headerSize is enough of a line for its link, its time and its kind.
	headerSize = 256
)

// Base is what the token of a base record says: that a log may lack its first
// Size records, and what they added up to.
type Base struct {
	V       int    `json:"v"`
	Project string `json:"project"`
	Size    uint64 `json:"size"`
	// Head is the hash of record Size.
	Head string `json:"head"`
	// Prev is the base record's own prev. It fixes all that comes before, and ties
	// the token to one place in one log.
	Prev  string         `json:"prev"`
	State jsontext.Value `json:"state"`
}

// Sign returns the base as a token.
func (b Base) Sign(key crypto.Signer) (string, error) {
	b.V = baseVersion
	payload, err := json.Marshal(b)
	if err != nil {
		return "", err
	}
	return keys.Sign(key, baseType, payload)
}

// OpenBase returns the base in a record's token, if a trusted key signed it for
// the record whose prev this is.
func OpenBase(token, prev string, trusted ...ed25519.PublicKey) (Base, error) {
	payload, _, err := keys.Verify(token, baseType, trusted...)
	if err != nil {
		return Base{}, err
	}
	return parseBase(payload, prev)
}

// ClaimedBase is [OpenBase] without the check of the signature.
func ClaimedBase(token, prev string) (Base, error) {
	return parseBase(keys.UnverifiedPayload(token), prev)
}

func parseBase(payload []byte, prev string) (Base, error) {
	var b Base
	err := json.Unmarshal(payload, &b)
	switch {
	case b.V > baseVersion:
		return Base{}, &VersionError{uint64(b.V)}
	case err != nil || b.V != baseVersion:
		return Base{}, errors.New("its token is malformed")
	case b.Prev != prev:
		return Base{}, fmt.Errorf("its token was signed for another place, after %s", b.Prev)
	}
	return b, nil
}

// Header returns the start of a line, which holds the members that every record has.
func Header(line []byte) []byte { return line[:min(len(line), headerSize)] }

// BaseToken returns the token of a base record, and "" for any other line.
func BaseToken(line []byte) string {
	if !bytes.Contains(Header(line), []byte(`"kind":"base"`)) {
		return ""
	}
	var record struct {
		Kind  string `json:"kind"`
		Token string `json:"token"`
	}
	if json.Unmarshal(line, &record) != nil || record.Kind != "base" {
		return ""
	}
	return record.Token
}
