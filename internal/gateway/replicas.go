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
	meetEvery = 5 * time.Second
	noteLife  = 4 * meetEvery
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

// meetReplicas returns why this replica does not fit with those that run.
func (g *Gateway) meetReplicas(ctx context.Context, p *config.Project) error {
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
		mend := fmt.Sprintf("; or stop the other replicas and wait %v", noteLife)
		if theirs.Dir != own.Dir {
			return fmt.Errorf("another replica has its workspace at %q; put this one at the same path%s", theirs.Dir, mend)
		} else if theirs.Key != "" && own.Key != "" && theirs.Key != own.Key {
			return fmt.Errorf("another replica signs with the key %s; give this one the same local_ed25519 in %s, or list each replica's key under [issuers]%s", theirs.Key, p.State, mend)
		}
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		if data, err = json.Marshal(own); err == nil {
			err = g.gate.KeepNote(ctx, noteName, data, time.Now().Add(noteLife))
		}
	}
	if err != nil && ctx.Err() == nil {
		g.opts.Log.Warn("the database cannot be used, and calls are denied until it can", "error", err)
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
