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
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/config/starter"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/model"
)

// File is a file of the workspace, written now or kept as it was.
type File struct {
	Name    string `json:"file"`
	Written bool   `json:"written"`
}

// Options says what [Write] sets up.
type Options struct {
	// Dir is the folder, and By the person who asks.
	Dir, By string
	// Profile is the profile that agents get unless told otherwise.
	Profile string
}

// Report says what [Write] did.
type Report struct {
	Files []File
	// Profile is the profile in force, and Supervised says whether it has that role.
	Profile    string
	Supervised bool
	// Writable lists the globs of that label.
	Writable []string
	// Fixtures are the test files that were excepted from the label secret, and
	// Secrets the tracked files that have it.
	Fixtures, Secrets []string
	Trusted           bool
}

// Write adds the starter files that a folder lacks. It trusts the result only if
// it wrote all that trust covers.
func Write(ctx context.Context, o Options) (*Report, error) {
	dir, err := makeFolder(o.Dir)
	if err != nil {
		return nil, err
	}
	report := &Report{}
	settings := starter.Settings{Project: projectID(dir)}
	if settings.Profile, err = profileLine(o.Profile); err != nil {
		return nil, err
	}
	if missing(filepath.Join(dir, config.FileName)) {
		if report.Fixtures, err = fixtures(dir); err != nil {
			return nil, err
		}
		settings.Sources = sourceGlobs(dir)
		settings.Fixtures = literalGlobs(report.Fixtures)
	}
	p, err := report.addStarter(dir, settings.Text())
	if err != nil {
		return nil, err
	}
	if err := report.describe(p); err != nil {
		return nil, err
	}
	report.Secrets, _ = TrackedSecrets(p) // doctor tells if git cannot be asked
	if slices.ContainsFunc(p.Files.All(), func(f config.File) bool { return !report.wrote(f.Name) }) {
		_, report.Trusted, err = gate.Changes(ctx, p)
		return report, err
	}
	report.Trusted = true
	return report, gate.Trust(ctx, p, o.By)
}

// makeFolder returns the real path of a folder, which it makes if need be.
func makeFolder(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// profileLine returns the profile that the file must name: none for the default.
func profileLine(profile string) (string, error) {
	defaults, err := config.Parse(config.StarterFiles("").Config)
	if err != nil || profile == defaults.Profile {
		return "", err
	}
	return profile, defaults.CheckProfile(profile)
}

// addStarter writes the files and loads them. If either fails, it takes them away again.
func (r *Report) addStarter(dir, configText string) (p *config.Project, err error) {
	err = r.addFiles(dir, configText)
	if err == nil {
		p, err = config.Load(filepath.Join(dir, config.FileName))
	}
	if err == nil {
		return p, nil
	}
	for _, f := range slices.Backward(r.Files) {
		if f.Written {
			err = errors.Join(err, os.Remove(filepath.Join(dir, f.Name)))
		}
		if folder := path.Dir(f.Name); f.Written && folder != "." {
			_ = os.Remove(filepath.Join(dir, folder)) // it stays if it holds anything else
		}
	}
	return nil, err
}

func (r *Report) addFiles(dir, configText string) error {
	err := r.add(dir, config.FileName, configText)
	// A workspace that was set up before has the policies that its owners want.
	if err != nil || !r.wrote(config.FileName) && !missing(filepath.Join(dir, path.Dir(starter.PolicyFile))) {
		return err
	}
	for _, f := range starter.Files() {
		if err := r.add(dir, f.Name, f.Text); err != nil {
			return err
		}
	}
	return nil
}

func (r *Report) add(dir, name, text string) error {
	written, err := Create(filepath.Join(dir, name), text)
	r.Files = append(r.Files, File{name, written})
	return err
}

func (r *Report) wrote(name string) bool { return slices.Contains(r.Files, File{name, true}) }

// describe says what the project allows, and adds the editor's schema if that is missing.
func (r *Report) describe(p *config.Project) error {
	r.Profile = p.Profile
	r.Supervised = slices.Contains(p.Profiles[p.Profile], string(model.Supervised))
	r.Writable = p.Labels[string(model.Writable)]
	if !missing(p.SchemaPath()) {
		return nil
	}
	r.Files = append(r.Files, File{path.Join(filepath.ToSlash(p.Policies), config.SchemaName), true})
	return p.WriteSchema()
}

func missing(file string) bool {
	_, err := os.Lstat(file)
	return err != nil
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
