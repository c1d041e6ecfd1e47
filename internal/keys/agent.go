package keys

import (
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// FromAgent returns a signer backed by the ssh-agent on conn. which is a key's
// fingerprint or comment; it may be empty when the agent holds one Ed25519 key.
func FromAgent(conn io.ReadWriter, which string) (crypto.Signer, error) {
	client := agent.NewClient(conn)
	held, err := client.List()
	if err != nil {
		return nil, fmt.Errorf("asking ssh-agent for its keys: %w", err)
	}
	var found []agentSigner
	var names []string
	for _, k := range held {
		pub, err := ssh.ParsePublicKey(k.Blob)
		if err != nil {
			continue
		}
		key, err := fromSSH(pub)
		if err != nil {
			continue
		}
		names = append(names, ID(key)+" ("+k.Comment+")")
		if which == "" || which == ID(key) || which == k.Comment {
			found = append(found, agentSigner{client, pub, key})
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(names) == 0:
		return nil, errors.New("ssh-agent holds no Ed25519 key; add one with ssh-add")
	}
	return nil, fmt.Errorf("name one of ssh-agent's keys by fingerprint or comment: %s", strings.Join(names, ", "))
}

type agentSigner struct {
	client agent.Agent
	ssh    ssh.PublicKey
	key    ed25519.PublicKey
}

func (s agentSigner) Public() crypto.PublicKey { return s.key }

func (s agentSigner) Sign(_ io.Reader, message []byte, _ crypto.SignerOpts) ([]byte, error) {
	sig, err := s.client.Sign(s.ssh, message)
	if err != nil {
		return nil, fmt.Errorf("ssh-agent did not sign: %w", err)
	}
	return sig.Blob, nil
}
