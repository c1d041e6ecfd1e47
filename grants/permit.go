package grants

import (
	"crypto"
	"crypto/ed25519"
	stdjson "encoding/json"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/keys"
)

const permitType = "knotrust-permit+jwt"

// Permit says that one exact call was allowed.
type Permit struct {
	// ID is the id of the decision.
	ID       string
	Expires  time.Time
	CallHash string
	Subject  Subject
	// Inert names the arguments that the call hash leaves out.
	Inert []string
}

type permitPayload struct {
	V        int      `json:"v"`
	ID       string   `json:"jti"`
	Expires  int64    `json:"exp"`
	CallHash string   `json:"call_hash"`
	Subject  Subject  `json:"call"`
	Inert    []string `json:"inert,omitempty"`
}

// Sign returns the permit as a token.
func (p *Permit) Sign(key crypto.Signer) (string, error) {
	data, err := json.Marshal(permitPayload{version, p.ID, p.Expires.Unix(), p.CallHash, p.Subject, p.Inert})
	if err != nil {
		return "", err
	}
	return keys.Sign(key, permitType, data)
}

// openPermit returns the permit in token if key signed it and it is valid at
// now. It does not check the call or the single use: [Redeemer] does.
func openPermit(token string, key ed25519.PublicKey, now time.Time) (*Permit, error) {
	data, _, err := keys.Verify(token, permitType, key)
	var p permitPayload
	if err == nil {
		err = decodeVersioned(data, &p)
	}
	if err != nil {
		return nil, fmt.Errorf("permit %w: %w", ErrRefused, err)
	}
	expires := time.Unix(p.Expires, 0).UTC()
	if !now.Before(expires) {
		return nil, fmt.Errorf("permit %w: %w at %s", ErrRefused, ErrExpired, expires.Format(time.RFC3339))
	}
	if expires.After(now.Add(clockSkew)) {
		return nil, fmt.Errorf("permit %w: it was issued in the future; check the clock", ErrRefused)
	}
	return &Permit{p.ID, expires, p.CallHash, p.Subject, p.Inert}, nil
}

// Redeemer checks permits for a driver in another process than the gate. It
// remembers uses in memory, so one Redeemer must see all of a tool's permits.
// It is safe for concurrent use.
type Redeemer struct {
	// Key is the gate's public key, and Project its project id.
	Key     ed25519.PublicKey
	Project string

	mu      sync.Mutex
	used    map[string]time.Time
	horizon time.Time // permits that expired before it have been forgotten
}

// Redeem returns the permit if it is for exactly this call and was not used
// before. The driver then runs the call in the permit's Subject.Dir.
func (r *Redeemer) Redeem(token, server, tool string, arguments stdjson.RawMessage, now time.Time) (*Permit, error) {
	p, err := openPermit(token, r.Key, now)
	if err != nil {
		return nil, err
	}
	subject := p.Subject
	subject.Project, subject.Server, subject.Tool = r.Project, server, tool
	if arguments, err = without(arguments, p.Inert); err != nil {
		return nil, err
	}
	if hash, err := subject.Hash(arguments); err != nil {
		return nil, err
	} else if hash != p.CallHash {
		return nil, ErrWrongCall
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.used == nil {
		r.used = map[string]time.Time{}
	}
	if now.Sub(r.horizon) > time.Minute {
		r.horizon = now
		maps.DeleteFunc(r.used, func(_ string, expires time.Time) bool { return expires.Before(now) })
	}
	if _, used := r.used[p.ID]; used || p.Expires.Before(r.horizon) {
		return nil, ErrUsed
	}
	r.used[p.ID] = p.Expires
	return p, nil
}

func without(arguments stdjson.RawMessage, names []string) (stdjson.RawMessage, error) {
	if len(names) == 0 {
		return arguments, nil
	}
	var members map[string]jsontext.Value
	if err := json.Unmarshal(arguments, &members); err != nil {
		return nil, fmt.Errorf("the arguments are not a JSON object: %w", err)
	}
	for _, name := range names {
		delete(members, name)
	}
	return json.Marshal(members)
}
