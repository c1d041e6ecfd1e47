package audit

import (
	"crypto"
	"crypto/ed25519"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/knotrust/knotrust/internal/keys"
)

const (
	checkpointType    = "knotrust-checkpoint+jwt"
	checkpointVersion = 1
)

// Checkpoint says that a project's log once had Size records, and that the last
// of them had the hash Head. It thereby fixes all of those records.
type Checkpoint struct {
	Project string    `json:"project"`
	Size    uint64    `json:"size"`
	Head    string    `json:"head"`
	Time    time.Time `json:"time"`
}

type signedCheckpoint struct {
	V int `json:"v"`
	Checkpoint
}

// Sign returns the checkpoint as a token. The key must be Ed25519.
func (c Checkpoint) Sign(key crypto.Signer) (string, error) {
	payload, err := json.Marshal(signedCheckpoint{checkpointVersion, c})
	if err != nil {
		return "", err
	}
	return keys.Sign(key, checkpointType, payload)
}

// OpenCheckpoint returns the checkpoint in token if a trusted key signed it.
func OpenCheckpoint(token string, trusted ...ed25519.PublicKey) (Checkpoint, error) {
	var c signedCheckpoint
	payload, _, err := keys.Verify(token, checkpointType, trusted...)
	if err == nil {
		err = json.Unmarshal(payload, &c)
	}
	if err == nil && c.V != checkpointVersion {
		err = fmt.Errorf("it has version %d, and this knotrust reads version %d", c.V, checkpointVersion)
	}
	if err != nil {
		return Checkpoint{}, fmt.Errorf("checkpoint refused: %w", err)
	}
	return c.Checkpoint, nil
}
