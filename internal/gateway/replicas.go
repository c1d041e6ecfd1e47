package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/keys"
)

// Replicas leave a note beside the log, and renew it while they run.
const (
	noteName  = "replica"
	noteEvery = 5 * time.Second
	noteLife  = 4 * noteEvery
)

// note is what replicas must have in common, or an approval given at one would
// be worth nothing at the next.
type note struct {
	V int `json:"v"`
	// Dir is part of each call's hash.
	Dir string `json:"dir"`
	// Key signs approvals. It is empty if all replicas know it from [issuers].
	Key string `json:"key"`
}

// checkReplicas returns why this replica does not fit with those that run.
func (g *Gateway) checkReplicas(ctx context.Context, p *config.Project) error {
	if p.Store == "" {
		return nil
	}
	own, err := g.ownNote(p)
	if err != nil {
		return err
	}
	var theirs note
	data, err := g.gate.Note(ctx, noteName)
	if err == nil && json.Unmarshal(data, &theirs) == nil && theirs.V == own.V {
		if err := own.fits(theirs, p.State); err != nil {
			return fmt.Errorf("%w; or stop the other replicas and wait %v", err, noteLife)
		}
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		data, _ = json.Marshal(own) // it holds only text and a number
		err = g.gate.KeepNote(ctx, noteName, data, time.Now().Add(noteLife))
	}
	if err != nil && ctx.Err() == nil {
		g.opts.Log.Warn("the database cannot be used, and calls are denied until it can", "error", err)
	}
	return nil
}

func (n note) fits(theirs note, state string) error {
	if theirs.Dir != n.Dir {
		return fmt.Errorf("another replica has its workspace at %q; put this one at the same path", theirs.Dir)
	}
	if theirs.Key != "" && n.Key != "" && theirs.Key != n.Key {
		return fmt.Errorf("another replica signs with the key %s; give this one the same local_ed25519 in %s, "+
			"or list each replica's key under [issuers]", theirs.Key, state)
	}
	return nil
}

func (g *Gateway) ownNote(p *config.Project) (note, error) {
	own := note{V: 1, Dir: p.Dir}
	local, err := g.gate.PublicKey()
	if err != nil || !p.TrustLocal {
		return own, err
	}
	for _, issuer := range p.Issuers {
		if key, err := keys.ParsePublic(issuer.Key); err == nil && key.Equal(local) {
			return own, nil
		}
	}
	own.Key = keys.ID(local)
	return own, nil
}
