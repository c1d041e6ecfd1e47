package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/knotrust/knotrust/internal/text/period"
)

// Audit is the [audit] table: how long the log keeps its records.
type Audit struct {
	// Keep is the age past which records are pruned. Zero keeps all.
	Keep Age `toml:"keep"`
	// Archive is the folder for pruned records, as it was written.
	Archive string `toml:"archive"`
}

// Age is a length of time that is more than nothing, and may be written in days.
type Age time.Duration

// UnmarshalText reads an age such as "90d".
func (a *Age) UnmarshalText(text []byte) error {
	length, err := period.Parse(string(text))
	if err != nil {
		return err
	}
	if length <= 0 {
		return errors.New("an age must be more than zero; leave the key out to keep every record")
	}
	*a = Age(length)
	return nil
}

// ArchiveDir returns the archive's folder, or "". It expands ~ and ${VAR}, and
// takes a relative path from dir.
func (a Audit) ArchiveDir(dir string) (string, error) {
	if a.Archive == "" {
		return "", nil
	}
	path, err := Expand(a.Archive, os.LookupEnv)
	if err == nil && path == "" {
		err = errors.New("it expands to nothing")
	}
	if err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		dir, err = os.UserHomeDir()
		path = "." + path[1:]
	}
	if err != nil {
		return "", fmt.Errorf("audit.archive: %w", err)
	}
	if filepath.IsAbs(path) {
		return path, nil
	}
	return filepath.Join(dir, path), nil
}
