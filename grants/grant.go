package grants

import (
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/go-json-experiment/json"

	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/model"
)

const (
	grantType = "knotrust-grant+jwt"
	version   = 1
	// clockSkew is how far an issuer's clock may run ahead of ours.
	clockSkew = 5 * time.Minute
	maxToken  = 1 << 20
)

// Grant is authority given to one agent in one project until it expires. It
// only sets attributes of the principal: policies decide what they are worth.
type Grant struct {
	ID string `json:"id"`
	// Issuer is the name that the verifier knows the signing key by.
	Issuer   string    `json:"issuer"`
	Agent    string    `json:"agent"`
	Project  string    `json:"project"`
	IssuedAt time.Time `json:"issued_at"`
	Expires  time.Time `json:"expires"`

	// Person, Task, CallHash and Uses only narrow. A grant with a CallHash and one
	// use is an approval: it sets principal.approved.
	Person   string `json:"person,omitempty"`
	Task     string `json:"task,omitempty"`
	CallHash string `json:"call_hash,omitempty"`
	Uses     int    `json:"uses,omitempty"`
	// FileState narrows an approval to the files that its call writes, as they were shown.
	FileState string `json:"file_state,omitempty"`
	// Scopes set principal.granted, and confine all else that the grant gives.
	Scopes      []Scope             `json:"scopes,omitempty"`
	Roles       []string            `json:"roles,omitempty"`
	ApproveTask string              `json:"approve_task,omitempty"`
	Claims      map[string][]string `json:"claims,omitempty"`
}

// Scope is some actions, or groups of actions, on the resources that match a glob.
//
// For a Path, Url or Repo, "*" stops at "/" and "**" does not; for other ids
// "*" matches any text. A relative glob never matches a path outside the
// workspace. Otherwise a glob of just "*" or "**" matches every id.
type Scope struct {
	Actions  []string `json:"actions"`
	Resource string   `json:"resource"`
}

// Issuer is a trusted key and the most that it may give.
type Issuer struct {
	Name string
	Key  ed25519.PublicKey
	// Roles may be given. Actions may be listed in a scope, and are the only
	// ones for which the issuer's approvals, approved tasks and claims count.
	Roles, Actions []string
	// Unlimited lifts that ceiling.
	Unlimited bool
}

// payload is a grant as it is signed, with the registered JWT names.
type payload struct {
	V           int                 `json:"v"`
	ID          string              `json:"jti"`
	Issuer      string              `json:"iss"`
	Agent       string              `json:"sub"`
	Project     string              `json:"aud"`
	IssuedAt    int64               `json:"iat"`
	Expires     int64               `json:"exp"`
	Person      string              `json:"person,omitempty"`
	Task        string              `json:"task,omitempty"`
	CallHash    string              `json:"call_hash,omitempty"`
	Uses        int                 `json:"uses,omitzero"`
	FileState   string              `json:"file_state,omitempty"`
	Scopes      []Scope             `json:"scopes,omitempty"`
	Roles       []string            `json:"roles,omitempty"`
	ApproveTask string              `json:"approve_task,omitempty"`
	Claims      map[string][]string `json:"claims,omitempty"`
}

// Sign returns the grant as a token. The key must be Ed25519. Times are kept
// to the second.
func Sign(g Grant, key crypto.Signer) (string, error) {
	if err := g.validate(); err != nil {
		return "", err
	}
	if g.Issuer == "" {
		g.Issuer = keys.ID(keys.Public(key))
	}
	data, err := json.Marshal(payload{
		V: version, ID: g.ID, Issuer: g.Issuer, Agent: g.Agent, Project: g.Project,
		IssuedAt: g.IssuedAt.Unix(), Expires: g.Expires.Unix(),
		Person: g.Person, Task: g.Task, CallHash: g.CallHash, Uses: g.Uses, FileState: g.FileState,
		Scopes: g.Scopes, Roles: g.Roles, ApproveTask: g.ApproveTask, Claims: g.Claims,
	}, json.Deterministic(true))
	if err != nil {
		return "", err
	}
	return keys.Sign(key, grantType, data)
}

// Open returns the grant in token if one of the issuers signed it for this
// project, within its ceiling, and it is valid at now. It spends nothing.
func Open(token, project string, issuers []Issuer, now time.Time) (*Grant, error) {
	g, err := verify(token, project, issuers)
	if err == nil {
		err = g.ValidAt(now)
	}
	if err != nil {
		return nil, fmt.Errorf("grant %w: %w", ErrRefused, err)
	}
	return g, nil
}

func verify(token, project string, issuers []Issuer) (*Grant, error) {
	if len(token) > maxToken {
		return nil, errors.New("the token is larger than 1 MiB")
	}
	trusted := make([]ed25519.PublicKey, len(issuers))
	for i, issuer := range issuers {
		trusted[i] = issuer.Key
	}
	data, i, err := keys.Verify(token, grantType, trusted...)
	if err != nil {
		return nil, err
	}
	g, err := decode(data)
	if err != nil {
		return nil, err
	}
	if g.Project != project {
		return nil, fmt.Errorf("wrong project: it is for %q, and this is %q", g.Project, project)
	}
	issuer := &issuers[i]
	g.Issuer = issuer.Name
	return g, issuer.permits(g)
}

func decode(data []byte) (*Grant, error) {
	var p payload
	if err := decodeVersioned(data, &p); err != nil {
		return nil, err
	}
	g := &Grant{
		ID: p.ID, Issuer: p.Issuer, Agent: p.Agent, Project: p.Project,
		IssuedAt: time.Unix(p.IssuedAt, 0).UTC(), Expires: time.Unix(p.Expires, 0).UTC(),
		Person: p.Person, Task: p.Task, CallHash: p.CallHash, Uses: p.Uses, FileState: p.FileState,
		Scopes: p.Scopes, Roles: p.Roles, ApproveTask: p.ApproveTask, Claims: p.Claims,
	}
	return g, g.validate()
}

func decodeVersioned[T any](data []byte, into *T) error {
	var head struct {
		V int `json:"v"`
	}
	if err := json.Unmarshal(data, &head); err == nil && head.V != version {
		return fmt.Errorf("the token has version %d, and this knotrust reads version %d", head.V, version)
	}
	if err := json.Unmarshal(data, into, json.RejectUnknownMembers(true)); err != nil {
		return fmt.Errorf("malformed payload: %w", err)
	}
	return nil
}

var (
	idForm   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w.:-]{1,128}$`) })
	hashForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^sha256:[0-9a-f]{64}$`) })
)

func (g *Grant) validate() error {
	switch {
	case !idForm().MatchString(g.ID):
		return errors.New("a grant needs an id of letters, digits and _.:-")
	case g.Agent == "" || g.Project == "":
		return errors.New("a grant names its agent and project")
	case g.Expires.Unix() <= 0 || g.Expires.Year() > 9999:
		return errors.New("a grant needs an expiry")
	case g.Uses < 0:
		return errors.New("the use count cannot be negative")
	case g.CallHash != "" && !hashForm().MatchString(g.CallHash):
		return errors.New(`a call hash is "sha256:" and 64 hex digits, as "knotrust check --json" prints it`)
	case len(g.Scopes)+len(g.Roles)+len(g.Claims) == 0 && g.ApproveTask == "" && !g.approval():
		return errors.New("the grant gives nothing: name an action, a role, a claim, a task to approve, or a call hash with one use")
	}
	for _, s := range g.Scopes {
		if len(s.Actions) == 0 || slices.ContainsFunc(s.Actions, func(a string) bool { return a == "" || strings.Contains(a, "*") }) {
			return fmt.Errorf(`list each action by name, or a group (%s, %s); "*" is no action`, model.ToolsCall, model.ShellRun)
		}
		if s.Resource == "" || !doublestar.ValidatePattern(s.Resource) {
			return fmt.Errorf("the resource %q is not a valid glob", s.Resource)
		}
	}
	return nil
}

// ValidAt refuses a grant that has expired, or that was issued after now.
func (g *Grant) ValidAt(now time.Time) error {
	if !now.Before(g.Expires) {
		return fmt.Errorf("%w at %s", ErrExpired, g.Expires.Format(time.RFC3339))
	}
	if g.IssuedAt.After(now.Add(clockSkew)) {
		return fmt.Errorf("it was issued in the future, at %s; check the clock", g.IssuedAt.Format(time.RFC3339))
	}
	return nil
}

func (g *Grant) approval() bool { return g.CallHash != "" && g.Uses == 1 }

func (i *Issuer) permits(g *Grant) error {
	if i.Unlimited {
		return nil
	}
	for _, role := range g.Roles {
		if !slices.Contains(i.Roles, role) {
			return fmt.Errorf("the role %q is above the ceiling of the issuer %q", role, i.Name)
		}
	}
	for _, s := range g.Scopes {
		for _, action := range s.Actions {
			if !model.Action(action).In(i.Actions) {
				return fmt.Errorf("the action %q is above the ceiling of the issuer %q", action, i.Name)
			}
		}
	}
	if len(i.Actions) == 0 && (g.ApproveTask != "" || g.approval() || len(g.Claims) > 0) {
		return fmt.Errorf("approvals and claims are above the ceiling of the issuer %q, which lists no action", i.Name)
	}
	return nil
}
