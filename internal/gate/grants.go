package gate

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/state"
)

var errSignedBeforeLoss = errors.New(
	"the grant was signed before the log lost records, so it may have been used or revoked; ask for a new one")

// GrantStatus is a grant and what has become of it.
type GrantStatus struct {
	grants.Grant
	Token string `json:"token"`
	Used  int    `json:"used"`
	// State is live, used, revoked, ended, lost, expired or invalid. Problem
	// says why an invalid grant no longer verifies.
	State   state.Status `json:"state"`
	Problem string       `json:"problem,omitempty"`
}

// Sign completes a grant and signs it, with the local key if signer is nil. It
// needs no trust: the token gives nothing until a gate adds it.
func (g *Gate) Sign(grant grants.Grant, signer crypto.Signer) (string, error) {
	if signer == nil {
		var err error
		if signer, err = g.key.signer(); err != nil {
			return "", err
		}
	}
	return sign(g.namingProject(), grant, signer)
}

// namingProject returns the latest configuration that says which names exist.
func (g *Gate) namingProject() *config.Project {
	if rules, err := g.Rules(context.Background()); err == nil {
		return rules.Project
	}
	return g.opened
}

func sign(p *config.Project, grant grants.Grant, signer crypto.Signer) (string, error) {
	if err := p.CheckRoles(grant.Roles); err != nil {
		return "", err
	}
	for _, scope := range grant.Scopes {
		if err := checkScope(scope, p.Dir); err != nil {
			return "", err
		}
	}
	grant.ID = cmp.Or(grant.ID, NewID("g"))
	grant.Agent = cmp.Or(grant.Agent, p.Agent)
	grant.Project = cmp.Or(grant.Project, p.Project)
	if grant.IssuedAt.IsZero() {
		grant.IssuedAt = time.Now()
	}
	return grants.Sign(grant, signer)
}

func checkScope(scope grants.Scope, workspace string) error {
	if err := config.CheckActions(scope.Actions); err != nil {
		return err
	}
	rel, inside := strings.CutPrefix(scope.Resource, workspace+"/")
	if inside && slices.ContainsFunc(model.Typed[model.Action](scope.Actions), model.Action.OnFiles) {
		return fmt.Errorf("the resource %q would match no file: write it from the workspace's root, as %q", scope.Resource, rel)
	}
	return nil
}

// Issue signs a grant as [Gate.Sign] does, and adds it.
func (g *Gate) Issue(ctx context.Context, grant grants.Grant, signer crypto.Signer, by string) (*GrantStatus, error) {
	token, err := g.Sign(grant, signer)
	if err != nil {
		return nil, err
	}
	return g.add(ctx, token, by, grant.ID == "")
}

// AddGrant verifies a token and puts its grant in force.
func (g *Gate) AddGrant(ctx context.Context, token, by string) (*GrantStatus, error) {
	return g.add(ctx, token, by, false)
}

// add takes fresh to mean that no log can have seen the grant before.
func (g *Gate) add(ctx context.Context, token, by string, fresh bool) (*GrantStatus, error) {
	grant, err := g.openGrant(ctx, token)
	if err != nil {
		return nil, err
	}
	err = g.store.Update(ctx, func(st *state.State) ([]*audit.Record, error) {
		if !fresh && !st.Reset.IsZero() && !grant.IssuedAt.After(st.Reset) {
			return nil, errSignedBeforeLoss
		}
		if !fresh && st.ForgottenGrants.Covers(grant.Expires) {
			expires := grant.Expires.Format(time.RFC3339)
			return nil, fmt.Errorf("the grant expires at %s, which the log has already passed; check the clock", expires)
		}
		rec, err := grantRecord(st, grant, token, by)
		return []*audit.Record{rec}, err
	})
	if err != nil {
		return nil, err
	}
	return &GrantStatus{Grant: *grant, Token: token, State: state.Live}, nil
}

func (g *Gate) openGrant(ctx context.Context, token string) (*grants.Grant, error) {
	rules, err := g.Rules(ctx)
	if err != nil {
		return nil, err
	}
	grant, err := grants.Open(token, g.ProjectID(), rules.TrustedKeys(), time.Now())
	if err != nil && !rules.TrustLocal {
		err = fmt.Errorf("%w (trust_local is false, so only the keys under [issuers] count)", err)
	}
	return grant, err
}

func grantRecord(st *state.State, grant *grants.Grant, token, by string) (*audit.Record, error) {
	if st.Grants[grant.ID] != nil {
		return nil, fmt.Errorf("the grant %s was added before, and is %s", grant.ID, st.StatusOf(grant))
	}
	return &audit.Record{
		Kind: audit.KindGrant, ID: grant.ID, Agent: grant.Agent, Task: grant.Task, ApproveTask: grant.ApproveTask,
		Expires: grant.Expires, Token: token, By: by,
	}, nil
}

// Grants returns the grants that have not expired, dead ones too, oldest first.
func (g *Gate) Grants(ctx context.Context) ([]GrantStatus, error) {
	all, err := g.statuses(ctx, func(st *state.State) ([]string, error) { return slices.Collect(maps.Keys(st.Grants)), nil })
	slices.SortFunc(all, func(a, b GrantStatus) int { return cmp.Or(a.IssuedAt.Compare(b.IssuedAt), cmp.Compare(a.ID, b.ID)) })
	return slices.DeleteFunc(all, func(s GrantStatus) bool { return s.State == state.Expired }), err
}

// Grant returns the grant whose id is, or alone starts with, id.
func (g *Gate) Grant(ctx context.Context, id string) (*GrantStatus, error) {
	one, err := g.statuses(ctx, func(st *state.State) ([]string, error) {
		id, err := unique("grant", id, maps.Keys(st.Grants))
		return []string{id}, err
	})
	if err != nil {
		return nil, err
	}
	return &one[0], nil
}

func (g *Gate) statuses(ctx context.Context, pick func(*state.State) ([]string, error)) ([]GrantStatus, error) {
	issuers, err := g.issuersForListing(ctx)
	if err != nil {
		return nil, err
	}
	// Signatures are checked on a copy, so that no call waits for them.
	st := state.New()
	err = g.store.View(ctx, func(live *state.State) error {
		ids, err := pick(live)
		if err != nil {
			return err
		}
		st.Latest = live.Latest
		for _, id := range ids {
			st.Grants[id] = new(*live.Grants[id])
		}
		return nil
	})
	var all []GrantStatus
	now := time.Now()
	for id, held := range st.Grants {
		s := GrantStatus{Grant: grants.Grant{ID: id, Expires: held.Expires}, Token: held.Token, Used: held.Used, State: state.Expired}
		if grant, err := grants.Open(held.Token, g.ProjectID(), issuers, now); err == nil {
			s.Grant, s.State = *grant, st.StatusOf(grant)
		} else if now.Before(held.Expires) {
			s.State, s.Problem = cmp.Or(held.Dead, state.Invalid), err.Error()
		}
		all = append(all, s)
	}
	return all, err
}

// issuersForListing falls back on the local key, so that grants can be seen and
// revoked while there are no rules.
func (g *Gate) issuersForListing(ctx context.Context) ([]grants.Issuer, error) {
	if rules, err := g.Rules(ctx); err == nil {
		return rules.TrustedKeys(), nil
	}
	key, err := g.key.public()
	if err != nil {
		return nil, err
	}
	return judge.RealKeys(key)(&config.Config{TrustLocal: true})
}

// Revoke withdraws a grant, from the next call on.
func (g *Gate) Revoke(ctx context.Context, id, by string) error {
	return g.store.Update(ctx, func(st *state.State) ([]*audit.Record, error) {
		id, err := unique("grant", id, maps.Keys(st.Grants))
		if err != nil || st.Grants[id].Dead != "" {
			return nil, err
		}
		return []*audit.Record{{Kind: audit.KindRevoke, ID: id, By: by}}, nil
	})
}

// unique returns the id that is, or alone starts with, prefix.
func unique(kind, prefix string, ids iter.Seq[string]) (string, error) {
	var found []string
	for id := range ids {
		if id == prefix {
			return id, nil
		} else if prefix != "" && strings.HasPrefix(id, prefix) {
			found = append(found, id)
		}
	}
	switch len(found) {
	case 0:
		return "", fmt.Errorf("the %s %q was %w; it may have expired", kind, prefix, ErrNotFound)
	case 1:
		return found[0], nil
	}
	return "", fmt.Errorf("%d ids start with %q; give more of it", len(found), prefix)
}
