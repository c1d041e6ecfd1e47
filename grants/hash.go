// Package grants binds authority to calls: it hashes a call, and signs and
// verifies grants and permits.
//
// The call hash is "sha256:" and the hex SHA-256 of "knotrust/call/v1", a zero
// byte, and the JSON of a [Subject] with an "arguments" member added. That JSON
// is canonical as in RFC 8785, except that numbers stay as they were written.
//
// Grants and permits are compact EdDSA JWS tokens with the typ
// "knotrust-grant+jwt" or "knotrust-permit+jwt", the key's OpenSSH fingerprint
// as kid, and a version "v" in the payload. A token with a member that this
// release does not know is refused, since that member might narrow it.
package grants

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

const hashDomain = "knotrust/call/v1\x00"

// Subject is everything that the call hash covers but the arguments.
type Subject struct {
	Project string `json:"project"`
	Agent   string `json:"agent"`
	// Person is who is behind the agent, where a door knows that.
	Person string `json:"person,omitempty"`
	Task   string `json:"task"`
	Server string `json:"server"`
	Tool   string `json:"tool"`
	// Dir is the absolute working directory.
	Dir     string   `json:"dir"`
	Effects []Effect `json:"effects"`
}

// Effect is one Cedar request of a call: an action, and a resource's type and id.
type Effect struct {
	Action string `json:"action"`
	Type   string `json:"type"`
	ID     string `json:"id"`
}

// Hash returns the call hash of the subject with these arguments. Absent
// arguments count as {}.
func (s *Subject) Hash(arguments json.RawMessage) (string, error) {
	args := jsontext.Value("{}")
	if len(arguments) > 0 {
		args = jsontext.Value(arguments).Clone()
	}
	if err := args.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false)); err != nil {
		return "", fmt.Errorf("the arguments are not valid JSON: %w", err)
	}
	// Members are written in sorted order.
	c := canonical{text: append(make([]byte, 0, 512+len(args)), hashDomain...)}
	c.member(`{"agent":`, s.Agent)
	c.text = append(append(c.text, `,"arguments":`...), args...)
	c.member(`,"dir":`, s.Dir)
	c.text = append(c.text, `,"effects":[`...)
	for i, e := range s.Effects {
		if i > 0 {
			c.text = append(c.text, ',')
		}
		c.member(`{"action":`, e.Action)
		c.member(`,"id":`, e.ID)
		c.member(`,"type":`, e.Type)
		c.text = append(c.text, '}')
	}
	c.text = append(c.text, ']')
	if s.Person != "" {
		c.member(`,"person":`, s.Person)
	}
	c.member(`,"project":`, s.Project)
	c.member(`,"server":`, s.Server)
	c.member(`,"task":`, s.Task)
	c.member(`,"tool":`, s.Tool)
	if c.err != nil {
		return "", fmt.Errorf("a name in the call is not valid UTF-8: %w", c.err)
	}
	sum := sha256.Sum256(append(c.text, '}'))
	return "sha256:" + hex.EncodeToString(sum[:]), nil
}

type canonical struct {
	text []byte
	err  error
}

func (c *canonical) member(lead, value string) {
	if c.err == nil {
		c.text, c.err = jsontext.AppendQuote(append(c.text, lead...), value)
	}
}
