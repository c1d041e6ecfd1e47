package gitrepo

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"strings"
)

// HashFor returns the hash function that made an id.
func HashFor(id string) hash.Hash {
	if len(id) == 2*sha256.Size {
		return sha256.New()
	}
	return sha1.New()
}

// BlobHeader returns what precedes the text of a blob when it is hashed or stored.
func BlobHeader(text []byte) []byte { return fmt.Appendf(nil, "blob %d\x00", len(text)) }

// IsTextOf reports whether a text is that of the blob with an id.
func IsTextOf(id string, text []byte) bool {
	h := HashFor(id)
	h.Write(BlobHeader(text))
	h.Write(text)
	return hex.EncodeToString(h.Sum(nil)) == id
}

func isID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}
