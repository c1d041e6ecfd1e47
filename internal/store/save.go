package store

import (
	"context"
	"crypto"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store/backend"
)

// What is kept beside the log.
const (
	snapshotBlob   = "snapshot"
	checkpointBlob = "checkpoint"
	witnessBlob    = "witness"
	keptFolder     = "kept"
	asideFolder    = "aside"
)

const (
	// snapshotAfter is how many bytes of records a cold start may have to fold.
	snapshotAfter = 64 << 10
	// A running process rests between saves: for saveDelay, and for saveRest times
	// as long as the last one took.
	saveDelay = 500 * time.Millisecond
	saveRest  = 50
)

// saver schedules snapshots and checkpoints off the path of calls.
type saver struct {
	// running is held during a save.
	running sync.Mutex

	mu       sync.Mutex
	off, due bool
	timer    *time.Timer
	took     time.Duration
}

func (v *saver) stop() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.off = true; v.timer != nil {
		v.timer.Stop()
	}
}

// saveSoon asks for a snapshot if enough was appended, and for a checkpoint
// then, or after a change of authority.
func (s *Store) saveSoon(authority bool) {
	if s.opts.ReadOnly || s.unsaved < snapshotAfter && (!authority || s.opts.Key == nil) {
		return
	}
	v := &s.saver
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.off && !v.due {
		v.due = true
		v.timer = time.AfterFunc(min(saveDelay+saveRest*v.took, 10*time.Second), func() { s.save(context.Background()) })
	}
}

// save writes what is due. A failure loses nothing, and what causes it fails
// the next update too, so only the key's is reported.
func (s *Store) save(ctx context.Context) {
	v := &s.saver
	v.running.Lock()
	defer v.running.Unlock()
	v.mu.Lock()
	due := v.due
	v.mu.Unlock()
	if !due {
		return
	}
	start := time.Now()
	var at backend.Mark
	var snapshot []byte
	rearm := func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.due = false
	}
	err := s.View(ctx, func(st *state.State) (err error) {
		rearm()
		if at = markOf(st); s.unsaved >= snapshotAfter {
			snapshot, err = state.Encode(st)
			s.unsaved = 0
		}
		return err
	})
	// After a power cut, neither may be ahead of the log.
	if err != nil || s.log.Sync() != nil {
		rearm()
		return
	}
	if snapshot != nil {
		_ = s.log.Put(ctx, snapshotBlob, snapshot, time.Time{})
	}
	s.keepCheckpoint(ctx, at)
	s.sweepKept(ctx)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.took = time.Since(start)
}

func (s *Store) keepCheckpoint(ctx context.Context, at backend.Mark) {
	if s.opts.Key == nil || s.opts.ReadOnly {
		return
	}
	if key, err := s.opts.Key(); err != nil {
		warn("the audit log got no checkpoint", err)
	} else if token, err := s.sign(at, key); err == nil {
		_ = s.log.Put(ctx, checkpointBlob, []byte(token+"\n"), time.Time{})
	}
}

func (s *Store) sign(at backend.Mark, key crypto.Signer) (string, error) {
	return audit.Checkpoint{Project: s.opts.Project, Size: at.Seq, Head: at.Head, Time: time.Now().UTC().Truncate(time.Second)}.Sign(key)
}

// synced returns the log's present size and head, once all up to there is on disk.
func (s *Store) synced(ctx context.Context) (at backend.Mark, err error) {
	if err := s.View(ctx, func(st *state.State) error { at = markOf(st); return nil }); err != nil {
		return at, err
	}
	return at, s.log.Sync()
}

// Checkpoint signs the log's present size and head.
func (s *Store) Checkpoint(ctx context.Context, key crypto.Signer) (token string, err error) {
	at, err := s.synced(ctx)
	if err != nil {
		return "", err
	}
	return s.sign(at, key)
}

// RenewCheckpoint brings the automatic checkpoint of a writable store up to date, if it can.
func (s *Store) RenewCheckpoint(ctx context.Context) {
	if at, err := s.synced(ctx); err == nil {
		s.keepCheckpoint(ctx, at)
	}
}

// LastCheckpoint returns the latest automatic checkpoint, unverified. The error
// is [fs.ErrNotExist] if there is none.
func (s *Store) LastCheckpoint(ctx context.Context) (token string, err error) {
	data, err := s.log.Get(ctx, checkpointBlob)
	return strings.TrimSpace(string(data)), err
}

// claimedMark reads a checkpoint without checking its signature. That is safe
// here, where a checkpoint can only make us refuse.
func claimedMark(token []byte) backend.Mark { return jsonMark(keys.UnverifiedPayload(string(token))) }

func jsonMark(data []byte) (at backend.Mark) {
	if json.Unmarshal(data, &at) != nil {
		return backend.Mark{}
	}
	return at
}

func warn(what string, err error) { slog.Warn(what, "error", err) }
