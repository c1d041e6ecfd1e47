package identity

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/knotrust/knotrust/internal/gate"
)

// MaxName bounds the bytes of a person's, an agent's or a task's name.
const MaxName = 256

type claims map[string]json.RawMessage

// find returns the claim with exactly this name, or else reads its dots as a path.
func (c claims) find(name string) json.RawMessage {
	if value, ok := c[name]; ok || name == "" {
		return value
	}
	for i := range len(name) {
		var inner claims
		if name[i] == '.' && json.Unmarshal(c[name[:i]], &inner) == nil {
			return inner.find(name[i+1:])
		}
	}
	return nil
}

func (c claims) name(claim string, required bool) (text string, err error) {
	value := c.find(claim)
	if value != nil && (json.Unmarshal(value, &text) != nil || len(text) > MaxName) {
		return "", fmt.Errorf("its claim %q is not a string of up to %d bytes", claim, MaxName)
	}
	if text == "" && required {
		return "", fmt.Errorf("it lacks the claim %q", claim)
	}
	return text, nil
}

// list reads an array, or one string of words as OAuth writes a scope.
func (c claims) list(claim string) ([]string, error) {
	var words string
	var values []string
	switch value := c.find(claim); {
	case value == nil || json.Unmarshal(value, &values) == nil:
		return values, nil
	case json.Unmarshal(value, &words) == nil:
		return strings.Fields(words), nil
	}
	return nil, fmt.Errorf("its claim %q is neither a string nor a list of strings", claim)
}

func (v *Verifier) read(token *oidc.IDToken) (*Caller, error) {
	var all claims
	err := token.Claims(&all)
	if err != nil {
		return nil, err
	}
	delete(all, "") // a setting that is empty names no claim
	s := &v.settings
	c := &Caller{Identity: gate.Identity{Verified: true}, Audience: token.Audience, Expires: token.Expiry}
	var personErr, agentErr, taskErr error
	c.By, personErr = all.name(s.PersonClaim, true)
	c.Agent, agentErr = all.name(s.AgentClaim, true)
	c.Task, taskErr = all.name(s.TaskClaim, false)
	values, rolesErr := all.list(s.RolesClaim)
	if err := cmp.Or(personErr, agentErr, taskErr, rolesErr); err != nil {
		return nil, err
	}
	has := func(role string) bool { return role != "" && slices.Contains(values, role) }
	c.Approver = has(s.ApproverRole)
	c.Host = has(s.HostRole)
	for _, value := range values {
		if s.Roles != nil {
			c.Roles = append(c.Roles, s.Roles[value]...)
		} else if slices.Contains(v.roles, value) {
			c.Roles = append(c.Roles, value)
		}
	}
	slices.Sort(c.Roles)
	c.Roles = slices.Compact(c.Roles)
	return c, nil
}
