// Package keys holds the Ed25519 keys that sign grants, permits and
// checkpoints, and the one JWS form that all three share.
//
// Keys are stored as OpenSSH stores them, and a key's id is its OpenSSH
// fingerprint, so ssh-keygen can make and inspect them.
package keys

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/knotrust/knotrust/internal/text/textfile"
)

// localName is the local key's file in the state folder.
const localName = "local_ed25519"

// ID returns the key's OpenSSH fingerprint, which tokens carry as kid.
func ID(key ed25519.PublicKey) string {
	pub, err := ssh.NewPublicKey(key)
	if err != nil {
		return ""
	}
	return ssh.FingerprintSHA256(pub)
}

// Public returns the public half of an Ed25519 signer, or nil for any other.
func Public(s crypto.Signer) ed25519.PublicKey {
	key, _ := s.Public().(ed25519.PublicKey)
	return key
}

// FormatPublic returns the key as a line of authorized_keys, without a newline.
func FormatPublic(key ed25519.PublicKey) string {
	pub, err := ssh.NewPublicKey(key)
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(pub)))
}

// ParsePublic reads a key written as "ssh-ed25519 AAAA… comment".
func ParsePublic(line string) (ed25519.PublicKey, error) {
	pub, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return nil, errors.New(`not an OpenSSH public key; it should look like "ssh-ed25519 AAAA…"`)
	}
	return fromSSH(pub)
}

func fromSSH(pub ssh.PublicKey) (ed25519.PublicKey, error) {
	if c, ok := pub.(ssh.CryptoPublicKey); ok && pub.Type() == ssh.KeyAlgoED25519 {
		if key, ok := c.CryptoPublicKey().(ed25519.PublicKey); ok {
			return key, nil
		}
	}
	return nil, fmt.Errorf("the key is %s; make an Ed25519 one with: ssh-keygen -t ed25519", pub.Type())
}

// Load reads an OpenSSH private key file. passphrase is called if the key is
// encrypted, and may be nil.
func Load(path string, passphrase func() ([]byte, error)) (ed25519.PrivateKey, error) {
	data, err := textfile.Read(path, 1<<20)
	if err != nil {
		return nil, err
	}
	raw, err := ssh.ParseRawPrivateKey(data)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked && passphrase != nil {
		var phrase []byte
		if phrase, err = passphrase(); err == nil {
			raw, err = ssh.ParseRawPrivateKeyWithPassphrase(data, phrase)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("reading the private key %s: %w", path, err)
	}
	switch key := raw.(type) {
	case *ed25519.PrivateKey:
		return *key, nil
	case ed25519.PrivateKey:
		return key, nil
	}
	return nil, fmt.Errorf("%s is not an Ed25519 key; make one with: ssh-keygen -t ed25519", path)
}

// LoadLocal reads the local key from the state folder. The error is
// [fs.ErrNotExist] if none has been made.
func LoadLocal(home string) (ed25519.PrivateKey, error) {
	return Load(filepath.Join(home, localName), nil)
}

// Local returns the local key, and makes it on first use. Processes that race
// to make it end up with the same one.
func Local(home string) (ed25519.PrivateKey, error) {
	key, err := LoadLocal(home)
	if !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if err := createLocal(home); err != nil {
		return nil, fmt.Errorf("making the local key: %w", err)
	}
	return LoadLocal(home)
}

func createLocal(home string) error {
	pub, key, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return err
	}
	block, err := ssh.MarshalPrivateKey(key, "knotrust local")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	tmp, err := os.CreateTemp(home, localName+".new*")
	if err != nil {
		return err
	}
	defer os.Remove(tmp.Name())
	if err := errors.Join(pem.Encode(tmp, block), tmp.Sync(), tmp.Close()); err != nil {
		return err
	}
	// Unlike a rename, a link fails when another process got there first.
	path := filepath.Join(home, localName)
	if err := os.Link(tmp.Name(), path); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.WriteFile(path+".pub", []byte(FormatPublic(pub)+" knotrust local\n"), 0o600)
}
