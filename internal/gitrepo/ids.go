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
func HashFor(id string) hash.Hash { return HashOfSize(len(id) / 2) }

// HashOfSize returns the hash function whose ids have so many bytes.
func HashOfSize(size int) hash.Hash {
	if size == sha256.Size {
		return sha256.New()
	}
	return sha1.New()
}

// BlobHeader returns what precedes the text of a blob when it is hashed or stored.
func BlobHeader(text []byte) []byte { return fmt.Appendf(nil, "blob %d\x00", len(text)) }

// BlobIDs returns the ids that the blob with a text has in each of git's object formats.
func BlobIDs(text []byte) []string {
	return []string{blobID(sha1.New(), text), blobID(sha256.New(), text)}
}

// IsTextOf reports whether a text is that of the blob with an id.
func IsTextOf(id string, text []byte) bool { return blobID(HashFor(id), text) == id }

func blobID(h hash.Hash, text []byte) string {
	h.Write(BlobHeader(text))
	h.Write(text)
	return hex.EncodeToString(h.Sum(nil))
}

func isID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

// IDSize returns how many bytes the repository's ids have.
func (r Repository) IDSize() int {
	config, _ := r.Config() // every other question reports the error
	if config.Last("extensions.objectformat") == "sha256" {
		return sha256.Size
	}
	return sha1.Size
}
