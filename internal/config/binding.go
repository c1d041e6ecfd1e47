package config

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/natefinch/atomic"
)

// Binding ties a trusted workspace to its log. It lies in the state folder, so
// that neither a change of the workspace's files nor their loss can move it.
type Binding struct {
	V         int    `json:"v"`
	Workspace string `json:"workspace"`
	Project   string `json:"project"`
	// Log is the folder under projects/. It is the project's id, unless another
	// repository had that id first.
	Log string `json:"log"`
}

func pathDigest(path string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(path))) }

func bindingPath(state, workspace string) string {
	return filepath.Join(state, "workspaces", pathDigest(workspace))
}

// ReadBinding returns nil for a workspace that has none.
func ReadBinding(state, workspace string) (*Binding, error) {
	path := bindingPath(state, workspace)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var b Binding
	if err := json.Unmarshal(data, &b); err != nil || b.V != Version || !filepath.IsLocal(b.Log) {
		return nil, fmt.Errorf(`%s is damaged or has another version; remove it and run "knotrust trust"`, path)
	}
	return &b, nil
}

// Save writes the binding.
func (b Binding) Save(state string) error {
	b.V = Version
	data, err := json.Marshal(b)
	if err != nil {
		return err
	}
	path := bindingPath(state, b.Workspace)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(path, bytes.NewReader(data))
}

// Unbind forgets that a workspace had files of its own.
func Unbind(state, workspace string) error { return os.Remove(bindingPath(state, workspace)) }

// PrivateID returns an id that belongs to one workspace. No knotrust.toml can
// claim it, since a project's id cannot hold a "+".
func PrivateID(name, workspace string) string {
	name = regexp.MustCompile(`^\.|[^\w.-]`).ReplaceAllString(name, "-")
	return name[:min(len(name), 64)] + "+" + pathDigest(workspace)[:16]
}
