// Package scaffold turns a folder into a workspace.
package scaffold

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/config/starter"
	"github.com/knotrust/knotrust/internal/gate"
)

// File is a file of the workspace, written now or kept as it was.
type File struct {
	Name    string `json:"file"`
	Written bool   `json:"written"`
}

// Report says what [Write] did.
type Report struct {
	Files []File
	// Writable lists the globs of that label.
	Writable string
	Trusted  bool
}

// Write adds the starter files that dir lacks. It trusts the result only if it
// wrote all that trust covers.
func Write(ctx context.Context, dir, by string) (*Report, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	report, written := &Report{}, map[string]bool{}
	add := func(name, text string) {
		if err == nil {
			written[name], err = Create(filepath.Join(dir, name), text)
			report.Files = append(report.Files, File{name, written[name]})
		}
	}
	add(config.FileName, starter.Config(projectID(dir), sourceGlobs(dir)))
	// A workspace that was set up before has the policies that its owners want.
	if _, missing := os.Stat(filepath.Join(dir, filepath.Dir(starter.PolicyFile))); written[config.FileName] || missing != nil {
		add(starter.PolicyFile, starter.Policy)
		add(starter.CasesFile, starter.Cases)
		add(starter.ClaimsFile, starter.Claims)
	}
	if err != nil {
		return nil, err
	}
	p, err := config.Load(filepath.Join(dir, config.FileName))
	if err != nil {
		return nil, err
	}
	if _, missing := os.Lstat(p.SchemaPath()); missing != nil {
		if err := p.WriteSchema(); err != nil {
			return nil, err
		}
		report.Files = append(report.Files, File{path.Join(filepath.ToSlash(p.Policies), config.SchemaName), true})
	}
	report.Writable = strings.Join(p.Labels["writable"], " ")
	for _, f := range p.Files.All() {
		if !written[f.Name] {
			_, report.Trusted, err = gate.Changes(ctx, p)
			return report, err
		}
	}
	report.Trusted = true
	return report, gate.Trust(ctx, p, by)
}

// Create writes a file unless something has that name, a dangling link included.
func Create(file, text string) (written bool, err error) {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return false, err
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	_, err = f.WriteString(text)
	if err = errors.Join(err, f.Close()); err != nil {
		os.Remove(file)
	}
	return err == nil, err
}

// projectID is the folder's name with a random end, so that two projects of one
// name share neither log nor grants.
func projectID(dir string) string {
	name := strings.Trim(regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(filepath.Base(dir)), "-"), "-")
	return strings.TrimPrefix(name[:min(len(name), 40)]+"-"+strings.ToLower(rand.Text()[:8]), "-")
}
