package store

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io/fs"
	"time"
)

// A kept blob starts with this line and its expiry: eight bytes of Unix
// milliseconds, or zero for never.
const (
	keptMagic  = "knotrust kept 1\n"
	keptHeader = len(keptMagic) + 8
)

// Keep stores private data beside the log until it expires, which the zero time
// never does. The name may be any text.
func (s *Store) Keep(ctx context.Context, name string, data []byte, expires time.Time) error {
	if s.opts.ReadOnly {
		return errReadOnly
	}
	var until int64
	if !expires.IsZero() {
		until = max(1, expires.UnixMilli())
	}
	blob := append(binary.BigEndian.AppendUint64([]byte(keptMagic), uint64(until)), data...)
	if err := s.log.Put(ctx, keptName(name), blob, expires); err != nil {
		return fmt.Errorf("keeping %q beside the audit log: %w", name, err)
	}
	if !expires.IsZero() && time.Until(expires) < upkeepEvery {
		s.upkeepBy(expires)
	}
	return nil
}

// Fetch returns what was kept. The error is [fs.ErrNotExist] if nothing was, or
// it has expired.
func (s *Store) Fetch(ctx context.Context, name string) ([]byte, error) {
	blob, err := s.log.Get(ctx, keptName(name))
	switch {
	case err != nil:
	case len(blob) < keptHeader || string(blob[:len(keptMagic)]) != keptMagic:
		return nil, fmt.Errorf("%q, kept beside the audit log, is damaged or has another version", name)
	case keptExpired(blob, time.Now()):
		err = fs.ErrNotExist
	default:
		return blob[keptHeader:], nil
	}
	return nil, fmt.Errorf("fetching %q from beside the audit log: %w", name, err)
}

// Drop removes what was kept, if anything was.
func (s *Store) Drop(ctx context.Context, name string) error {
	if s.opts.ReadOnly {
		return errReadOnly
	}
	return s.log.Remove(ctx, keptName(name))
}

func keptName(name string) string {
	return fmt.Sprintf("%s/%x", keptFolder, sha256.Sum256([]byte(name)))
}

func keptExpired(blob []byte, now time.Time) bool {
	if len(blob) < keptHeader || string(blob[:len(keptMagic)]) != keptMagic {
		return false
	}
	until := int64(binary.BigEndian.Uint64(blob[len(keptMagic):]))
	return until != 0 && until <= now.UnixMilli()
}
