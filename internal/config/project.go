package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/knotrust/knotrust/cedar"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/config/starter"
	"github.com/knotrust/knotrust/internal/text/tomlfile"
)

// Project is a workspace's files, parsed and ready to judge calls.
type Project struct {
	*Config
	Files *Files
	// Dir is the workspace and State the private state folder.
	Dir, State string
	Set        *cedar.Set
	Lock       *Lock
	Resolver   *entities.Resolver
}

// Load reads and builds the project whose configuration is at path.
func Load(path string) (*Project, error) {
	files, err := Read(path)
	if err != nil {
		return nil, err
	}
	return Build(files)
}

// Locate reads as much of a project as says where its log is. It has no
// policies, lock or resolver, and so mistakes in those do not matter.
func Locate(path string) (*Project, error) {
	f, err := Read(path)
	if err != nil {
		return nil, err
	}
	state, err := Home()
	if err = errors.Join(f.configErr, err); err != nil {
		return nil, err
	}
	return &Project{Config: f.config, Files: f, Dir: f.Dir, State: state}, nil
}

// StarterFiles returns what "knotrust init" would write in dir, without writing it.
func StarterFiles(dir string) *Files {
	return &Files{
		Path: filepath.Join(dir, FileName), Dir: dir,
		Config:   File{FileName, []byte(starter.Config("starter", nil))},
		Policies: []File{{starter.PolicyFile, []byte(starter.Policy)}},
	}
}

// Build parses the files, and reports the mistakes in all of them together.
func Build(f *Files) (*Project, error) {
	state, err := Home()
	if err != nil {
		return nil, err
	}
	return BuildIn(f, state)
}

// BuildIn is [Build] with a given state folder.
func BuildIn(f *Files, state string) (*Project, error) {
	p := &Project{Config: f.config, Files: f, Dir: f.Dir, State: state, Lock: NewLock()}
	var configErr, policyErr, lockErr error
	if p.Config == nil || f.configErr != nil || f.parsed != string(f.Config.Text) {
		p.Config, configErr = Parse(f.Config)
	}
	p.Set, policyErr = cedar.Load(Sources(f.Policies)...)
	if f.Lock != nil {
		p.Lock, lockErr = ParseLock(*f.Lock)
	}
	if configErr == nil {
		configErr = p.resolve()
	}
	if err := errors.Join(configErr, policyErr, lockErr); err != nil {
		return nil, err
	}
	return p, nil
}

// Sources returns policy files as cedar loads them.
func Sources(files []File) []cedar.Source {
	sources := make([]cedar.Source, len(files))
	for i, f := range files {
		sources[i] = cedar.Source{Name: f.Name, Text: f.Text}
	}
	return sources
}

func (p *Project) resolve() error {
	f := p.Files
	home, _ := os.UserHomeDir() // without one, "~" cannot be resolved and is refused
	var err error
	p.Resolver, err = entities.NewResolver(entities.Options{
		Config: p.Config.Config, Workspace: f.Dir, Home: home, State: p.State,
		Guarded: []string{f.Path, f.Abs(p.Policies), f.Abs(LockName)}, Named: p.Set.Mentions,
	})
	if err != nil {
		return fmt.Errorf("%s: %w", f.Config.Name, err)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Servers)) {
		if want := p.Servers[name].Map; want != "" && !slices.Contains(p.Resolver.Maps(), want) {
			doc, err := tomlfile.Decode(f.Config.Name, f.Config.Text, new(Config))
			if err != nil {
				return err
			}
			doc.Reportf(key("servers", name, "map"), "%v", unknown("map", want, p.Resolver.Maps()))
			return doc.Err()
		}
	}
	return nil
}
