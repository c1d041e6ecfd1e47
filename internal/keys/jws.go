package keys

import (
	"crypto"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/cryptosigner"
)

// Sign returns payload as a compact EdDSA JWS with the given typ and the
// signer's fingerprint as kid.
func Sign(signer crypto.Signer, typ string, payload []byte) (string, error) {
	key := Public(signer)
	if key == nil {
		return "", errors.New("the signing key is not Ed25519")
	}
	options := new(jose.SignerOptions).WithType(jose.ContentType(typ)).WithHeader("kid", ID(key))
	s, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: cryptosigner.Opaque(signer)}, options)
	if err != nil {
		return "", err
	}
	signed, err := s.Sign(payload)
	if err != nil {
		return "", err
	}
	return signed.CompactSerialize()
}

// Verify returns the payload of a token of the given typ, and the index of the
// trusted key that signed it.
func Verify(token, typ string, trusted ...ed25519.PublicKey) (payload []byte, signer int, err error) {
	signed, err := jose.ParseSignedCompact(token, []jose.SignatureAlgorithm{jose.EdDSA})
	if alg, ok := errors.AsType[*jose.ErrUnexpectedSignatureAlgorithm](err); ok {
		return nil, 0, fmt.Errorf("wrong algorithm %q: only EdDSA is accepted", alg.Got)
	} else if err != nil {
		return nil, 0, errors.New("not a compact JWS: it is cut short, altered, or something else")
	}
	header := signed.Signatures[0].Protected
	if got, _ := header.ExtraHeaders[jose.HeaderType].(string); got != typ {
		return nil, 0, fmt.Errorf("wrong typ %q: want %q", got, typ)
	}
	for i, key := range trusted {
		if ID(key) != header.KeyID {
			continue
		}
		// A token has one spelling: base64 would let spare bits and line breaks vary.
		again, _ := signed.CompactSerialize()
		if payload, err = signed.Verify(key); err != nil || again != token {
			return nil, 0, errors.New("bad signature: the token was altered")
		}
		return payload, i, nil
	}
	return nil, 0, fmt.Errorf("signed by a key that is not trusted (%q)", header.KeyID)
}

// UnverifiedPayload returns what a token claims, or nil if it is malformed.
func UnverifiedPayload(token string) []byte {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return nil
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil {
		return nil
	}
	return payload
}
