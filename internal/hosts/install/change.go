package install

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/natefinch/atomic"

	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/redact"
)

// Change is an edit to one file that has not been made yet.
type Change struct {
	File string `json:"file"`
	// Diff is a unified diff with credentials taken out.
	Diff string `json:"diff"`

	old, new hosts.Content
	// mode, if set, replaces the file's own. A new file is otherwise private.
	mode fs.FileMode
	// servers are those whose credentials the file may hold.
	servers []hosts.Server

	// A change either leaves a receipt, or undoes one that did. A file that is
	// wholly ours has no receiptPath.
	receipt     receipt
	receiptPath string
	undoes      bool
}

// change starts a change to our part of a file. The key tells that part from others.
func (s *Setup) change(file string, old hosts.Content, key string) Change {
	c := Change{File: file, old: old, receiptPath: filepath.Join(s.State, "installs", digest(key)+".json")}
	c.receipt = readReceipt(c.receiptPath)
	return c
}

// Creates reports whether the file is new.
func (c *Change) Creates() bool { return !c.old.Exists }

// differences drops the changes that change nothing, and describes the rest.
func differences(changes []Change) []Change {
	changes = slices.DeleteFunc(changes, func(c Change) bool { return c.new == c.old })
	for i, c := range changes {
		changes[i].Diff = mask(udiff.Unified(c.File, c.File, c.old.Text, c.new.Text), c.servers)
	}
	return changes
}

// mask takes out of a diff what the servers are given to sign in with, and
// whatever else looks like a secret.
func mask(diff string, servers []hosts.Server) string {
	const shortest = 8 // a shorter value would match ordinary text
	var values []string
	for _, server := range servers {
		for name, value := range server.Env {
			if strings.HasPrefix(name, headerPrefix) || name == signInVariable {
				values = append(values, strings.Trim(string(value), `"`))
			}
		}
		values = slices.AppendSeq(values, maps.Values(server.Headers))
		values = slices.AppendSeq(values, maps.Values(server.HTTPHeaders))
		values = append(values, clientSecret(server))
	}
	for _, value := range values {
		if len(value) >= shortest && !strings.Contains(value, "${") {
			diff = strings.ReplaceAll(diff, value, "[redacted]")
		}
	}
	diff, _ = redact.Text(diff)
	return diff
}

// Apply writes the file in one step, unless it has changed since it was read.
func (c *Change) Apply() error {
	now, err := hosts.Read(c.File)
	if err != nil {
		return err
	}
	if now != c.old {
		return fmt.Errorf("%s has just changed; run the command again", c.File)
	}
	if c.receiptPath != "" && !c.undoes {
		if err := c.receipt.write(c.receiptPath); err != nil {
			return fmt.Errorf("recording how to undo the change: %w", err)
		}
	}
	if err := writeFile(c.File, c.new, c.mode); err != nil {
		return fmt.Errorf("writing %s: %w", c.File, err)
	}
	if c.undoes {
		os.Remove(c.receiptPath)
		for _, dir := range c.receipt.Folders {
			os.Remove(dir) // which fails if anything else has come to live there
		}
	}
	return nil
}

// writeFile replaces the file that path leads to, so that a link stays a link.
func writeFile(path string, content hosts.Content, mode fs.FileMode) error {
	path, err := followLinks(path)
	if err != nil {
		return err
	}
	if !content.Exists {
		return os.Remove(path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	err = atomic.WriteFile(path, strings.NewReader(content.Text))
	if err != nil || mode == 0 {
		return err
	}
	return os.Chmod(path, mode)
}

// followLinks returns the file that path leads to, which need not exist.
func followLinks(path string) (string, error) {
	for {
		_, err := os.Stat(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err // a loop of links ends here
		}
		dir, err := filepath.EvalSymlinks(filepath.Dir(path))
		if errors.Is(err, fs.ErrNotExist) {
			return path, nil
		}
		if err != nil {
			return "", err
		}
		target, notLink := os.Readlink(path)
		if notLink != nil {
			return filepath.Join(dir, filepath.Base(path)), nil //nolint:nilerr // the way ends at what is no link
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(dir, target)
		}
		path = target
	}
}
