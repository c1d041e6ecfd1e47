package gate

import (
	"crypto"
	"crypto/ed25519"
	"errors"
	"io/fs"
	"sync"

	"github.com/knotrust/knotrust/internal/keys"
)

// PublicKey returns the public half of the local key, and makes that on first use.
func (g *Gate) PublicKey() (ed25519.PublicKey, error) {
	key, err := g.key.signer()
	if err != nil {
		return nil, err
	}
	return keys.Public(key), nil
}

// localKey is this machine's key, read once.
type localKey struct {
	folder  string
	mu      sync.Mutex
	private ed25519.PrivateKey
}

// signer makes the key if there is none.
func (k *localKey) signer() (crypto.Signer, error) { return k.load(keys.Local) }

// public returns nil if the key has not been made.
func (k *localKey) public() (ed25519.PublicKey, error) {
	key, err := k.load(keys.LoadLocal)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return keys.Public(key), nil
}

func (k *localKey) load(read func(folder string) (ed25519.PrivateKey, error)) (key ed25519.PrivateKey, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.private == nil {
		k.private, err = read(k.folder)
	}
	return k.private, err
}
