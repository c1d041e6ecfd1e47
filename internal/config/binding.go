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

// Binding ties a trusted configuration file to its log. It lies in the state folder, so
// that neither a change of the workspace's files nor their loss can move it.
type Binding struct {
	V int `json:"v"`
	// File is the configuration's path in the main checkout.
	File    string `json:"file"`
	Project string `json:"project"`
	// Log is the folder under projects/. It is the project's id, unless another
	// repository had that id first.
	Log string `json:"log"`
	// Repository tells the one that was trusted from another that takes its place.
	Repository Repository `json:"repository"`
}

func pathDigest(path string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(path))) }

func bindingPath(state, file string) string {
	return filepath.Join(state, "workspaces", pathDigest(file))
}

// Binding returns nil for files that have none.
func (f *Files) Binding(state string) (*Binding, error) { return ReadBinding(state, f.mainFile()) }

// ReadBinding returns the binding of a configuration file in a main checkout, or nil.
func ReadBinding(state, file string) (*Binding, error) {
	path := bindingPath(state, file)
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

// isBound reports whether a file was trusted in the repository that is at its place now.
func isBound(state, file string) bool {
	b, err := ReadBinding(state, file)
	return err != nil || b != nil && b.Repository.Is(filepath.Dir(file))
}

// Bind ties the files to a log.
func (f *Files) Bind(state, project, log string) error {
	data, err := json.Marshal(Binding{V: Version, File: f.mainFile(), Project: project, Log: log, Repository: repositoryAt(f.Main())})
	if err != nil {
		return err
	}
	path := bindingPath(state, f.mainFile())
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(path, bytes.NewReader(data))
}

// Unbind forgets that a workspace had files of its own.
func (f *Files) Unbind(state string) error { return os.Remove(bindingPath(state, f.mainFile())) }

// ConfigName returns the name of the repository's configuration file, even if it is missing.
func (f *Files) ConfigName() string {
	if f.Path == f.Dir {
		return FileName
	}
	return filepath.Base(f.Path)
}

func (f *Files) mainFile() string { return filepath.Join(f.Main(), f.ConfigName()) }

// PrivateID returns an id that belongs to one workspace. No knotrust.toml can
// claim it, since a project's id cannot hold a "+".
func PrivateID(name, workspace string) string {
	name = regexp.MustCompile(`^\.|[^\w.-]`).ReplaceAllString(name, "-")
	return name[:min(len(name), 64)] + "+" + pathDigest(workspace)[:16]
}
