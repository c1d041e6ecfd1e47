package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/chain"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store/backend"
)

// witness says how far a log was seen to reach. One is kept in memory, and one
// in [Options.Witnesses], where a restore of the log does not take it back. One
// is left beside a log that is found shorter.
type witness struct {
	V int `json:"v"`
	backend.Mark
	// Reset is the log's last recovery by then. A later one has dealt with any loss.
	Reset time.Time `json:"reset,omitzero"`
}

func witnessOf(st *state.State) witness { return witness{V: 1, Mark: markOf(st), Reset: st.Reset} }

func parseWitness(data []byte) witness {
	var w witness
	if err := json.Unmarshal(data, &w); err != nil {
		return witness{}
	}
	return w
}

func (w witness) save(ctx context.Context, put func(context.Context, string, []byte, time.Time) error, name string) error {
	data, err := json.Marshal(w)
	if err != nil {
		return err
	}
	return put(ctx, name, data, time.Time{})
}

// checkSeen holds a log that was just loaded to what this process has seen of it.
func (s *Store) checkSeen(ctx context.Context) error {
	if s.state.Reset.After(s.seen.Reset) {
		return nil
	}
	err := s.holds(ctx, s.seen.Mark, "this process")
	if errors.Is(err, ErrDamaged) && !s.opts.ReadOnly {
		// Only we know that records are gone, and every process must refuse.
		return errors.Join(err, s.seen.save(ctx, s.log.Put, witnessBlob))
	}
	return err
}

// witnessName knows a log by its project and the hash of its first record, wherever
// it is kept. A copy that goes on as another project is another log.
func (s *Store) witnessName(origin string) string {
	return fmt.Sprintf("%x.json", sha256.Sum256([]byte(origin+s.opts.Project)))
}

func (s *Store) keepWitness(ctx context.Context, origin string, w witness) {
	if s.opts.Witnesses == "" || origin == "" {
		return
	}
	if err := w.save(ctx, folder{s.opts.Witnesses}.Put, s.witnessName(origin)); err != nil {
		warn("the audit log got no witness", err)
	}
}

// witnessed returns how far this machine saw the log reach since its last recovery.
func (s *Store) witnessed(ctx context.Context, snapshot *state.State) (backend.Mark, error) {
	if s.opts.Witnesses == "" {
		return backend.Mark{}, nil
	}
	origin := snapshot.OriginHash()
	if origin == "" {
		origin = s.origin(ctx)
	}
	data, err := folder{s.opts.Witnesses}.Get(ctx, s.witnessName(origin))
	if errors.Is(err, fs.ErrNotExist) {
		return backend.Mark{}, nil
	} else if err != nil {
		return backend.Mark{}, fmt.Errorf("reading the audit log's witness: %w", err)
	}
	w := parseWitness(data)
	if w.Mark == markOf(snapshot) || s.holds(ctx, w.Mark, "") == nil {
		return w.Mark, nil
	}
	for r, err := range s.SelectBackward(ctx, &Filter{Kind: string(audit.KindRecovery)}) {
		if err == nil && r.Event == state.Reset && r.Time.After(w.Reset) {
			return backend.Mark{}, nil
		}
	}
	return w.Mark, nil
}

// origin returns the hash of record 1, or "" if the log is empty or cannot be
// read, which the fold will find for itself.
func (s *Store) origin(ctx context.Context) string {
	for line, err := range s.Lines(ctx, 1) {
		seq, _, _ := chain.Link(line)
		if err != nil || seq == 0 {
			break
		}
		if seq == 1 {
			return chain.Hash(line).String()
		}
		if st, err := s.baseState(ctx, seq); err == nil {
			return st.OriginHash()
		}
		break
	}
	return ""
}
