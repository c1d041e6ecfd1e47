package store

import (
	"context"
	"crypto"
	"log/slog"
	"strings"
	"sync"
	"time"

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
	// as long as the last one took. A long fold rests for backlogRest times as long.
	saveDelay   = 500 * time.Millisecond
	saveRest    = 50
	backlogRest = 10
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
	v.off = true
	if v.timer != nil {
		v.timer.Stop()
	}
}

func (v *saver) isDue() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.due
}

// rearm lets the next commit ask for another save.
func (v *saver) rearm() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.due = false
}

// saveSoon asks for a snapshot if enough was appended, and for a checkpoint
// then, or after a change of authority.
func (s *Store) saveSoon(ctx context.Context, authority bool) {
	if s.inMemory {
		s.saveInMemory(ctx)
		return
	}
	if s.opts.ReadOnly || s.unsaved < snapshotAfter && (!authority || s.opts.Key == nil) {
		return
	}
	v := &s.saver
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.off && !v.due {
		v.timer = time.AfterFunc(min(saveDelay+saveRest*v.took, 10*time.Second), func() { s.save(context.Background()) })
	}
	v.due = true
}

// save writes what is due. A failure loses nothing, and what causes it fails
// the next update too, so only the key's and the witness's are reported.
func (s *Store) save(ctx context.Context) {
	v := &s.saver
	v.running.Lock()
	defer v.running.Unlock()
	if !v.isDue() {
		return
	}
	start := time.Now()
	var seen witness
	var origin string
	var snapshot []byte
	err := s.View(ctx, func(st *state.State) (err error) {
		seen = witnessOf(st)
		origin = st.OriginHash()
		if s.unsaved >= snapshotAfter {
			snapshot, err = state.Encode(st)
			s.unsaved = 0
		}
		v.rearm()
		return err
	})
	// After a power cut, nothing that is saved may be ahead of the log.
	if err == nil {
		err = s.log.Sync()
	}
	if err != nil {
		v.rearm()
		return
	}
	s.keepWitness(ctx, origin, seen)
	s.keepCheckpoint(ctx, seen.Mark)
	if snapshot != nil {
		s.keepSnapshot(ctx, seen.Seq, snapshot)
		s.extendIndex(ctx, seen.Seq)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.took = time.Since(start)
}

// extendIndex does a little of the work that the next look-up would have to.
func (s *Store) extendIndex(ctx context.Context, last uint64) {
	start := time.Now()
	if first, err := s.First(ctx); err == nil {
		s.openIndex(ctx, first, last, func() bool { return time.Since(start) > briefWork })
	}
}

func (s *Store) keepCheckpoint(ctx context.Context, at backend.Mark) {
	if s.opts.Key == nil || s.opts.ReadOnly {
		return
	}
	key, err := s.opts.Key()
	if err != nil {
		warn("the audit log got no checkpoint", err)
		return
	}
	if token, err := s.sign(at, key); err == nil {
		_ = s.log.Put(ctx, checkpointBlob, []byte(token+"\n"), time.Time{})
	}
}

func (s *Store) sign(at backend.Mark, key crypto.Signer) (string, error) {
	return audit.Checkpoint{Project: s.opts.Project, Size: at.Seq, Head: at.Head, Time: time.Now().UTC().Truncate(time.Second)}.Sign(key)
}

// Sync makes the records so far survive a power cut.
func (s *Store) Sync() error { return s.log.Sync() }

// synced returns the log's present size and head, once all up to there is on disk.
func (s *Store) synced(ctx context.Context) (at backend.Mark, err error) {
	err = s.View(ctx, func(st *state.State) error {
		at = markOf(st)
		return nil
	})
	if err != nil {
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
func claimedMark(token []byte) backend.Mark {
	return parseWitness(keys.UnverifiedPayload(string(token))).Mark
}

func warn(what string, err error) { slog.Warn(what, "error", err) }
