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
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store/backend"
)

const (
	cursorFolder  = "shipped"
	cursorVersion = 1
)

// Cursor is the last record that a collector has taken. No prune passes it.
type Cursor struct {
	V int `json:"v"`
	// To names the collector, without credentials.
	To string `json:"to"`
	backend.Mark
	// Time is that of the record.
	Time time.Time `json:"time,omitzero"`
}

func cursorName(to string) string {
	return fmt.Sprintf("%s/%x.json", cursorFolder, sha256.Sum256([]byte(to)))
}

func (s *Store) readCursor(ctx context.Context, name string) (Cursor, error) {
	data, err := s.log.Get(ctx, name)
	if err != nil {
		return Cursor{}, err
	}
	var c Cursor
	if err := json.Unmarshal(data, &c); err != nil || c.V != cursorVersion {
		return Cursor{}, fmt.Errorf("%s, beside the audit log, is damaged or has another version; see: knotrust audit ship --forget", name)
	}
	return c, nil
}

// Cursors returns the cursor of each collector.
func (s *Store) Cursors(ctx context.Context) ([]Cursor, error) {
	names, err := s.log.List(ctx, cursorFolder)
	if err != nil {
		return nil, err
	}
	cursors := make([]Cursor, len(names))
	for i, name := range names {
		cursors[i], err = s.readCursor(ctx, name)
		if err != nil {
			return nil, err
		}
	}
	return cursors, nil
}

// Cursor returns where to go on for a collector, which for a new one is the start.
// If the log has since lost records that were shipped, that is where they were lost.
func (s *Store) Cursor(ctx context.Context, to string) (Cursor, error) {
	c, err := s.readCursor(ctx, cursorName(to))
	if errors.Is(err, fs.ErrNotExist) {
		return Cursor{To: to}, nil
	} else if err != nil {
		return Cursor{}, err
	}
	fault := s.holds(ctx, c.Mark, "the collector")
	if !errors.Is(fault, ErrDamaged) {
		return c, fault
	}
	for r, err := range s.Select(ctx, &Filter{Kind: string(audit.KindRecovery), Since: c.Time, Before: c.Seq + 1}) {
		if err != nil {
			return Cursor{}, err
		}
		if r.Event == state.Reset {
			return Cursor{To: to, Mark: backend.Mark{Seq: r.Seq - 1, Head: r.Prev}}, nil
		}
	}
	return Cursor{To: to}, nil
}

// SaveCursor takes no lock, so that shipping delays no call.
func (s *Store) SaveCursor(ctx context.Context, c Cursor) error {
	c.V = cursorVersion
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return s.log.Put(ctx, cursorName(c.To), data, time.Time{})
}

// ForgetCursor reports whether the collector had a cursor.
func (s *Store) ForgetCursor(ctx context.Context, to string) (bool, error) {
	if _, err := s.log.Get(ctx, cursorName(to)); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return true, s.log.Remove(ctx, cursorName(to))
}
