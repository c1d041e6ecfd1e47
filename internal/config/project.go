package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/knotrust/knotrust/cedar"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/config/starter"
	"github.com/knotrust/knotrust/internal/model"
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
	// Organisations holds each organisation's layer as a project of its own, which
	// allows all that its forbids do not stop.
	Organisations []*Project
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
	return f.Locate()
}

// Locate is [Locate] for files that have been read.
func (f *Files) Locate() (*Project, error) {
	state, err := Home()
	if err != nil {
		return nil, err
	}
	settings, err := f.Settings()
	if err != nil {
		return nil, err
	}
	return &Project{Config: settings, Files: f, Dir: f.Dir, State: state}, nil
}

// StarterFiles returns what "knotrust init" would write in dir, without writing it.
func StarterFiles(dir string) *Files {
	return &Files{
		Path: filepath.Join(dir, FileName), Dir: dir,
		Config:   File{Name: FileName, Text: []byte(starter.Config("starter", nil))},
		Policies: []File{{Name: starter.PolicyFile, Text: []byte(starter.Policy)}},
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
	if f.Gone != nil {
		return nil, f.Gone
	}
	var organisations []*Project
	for _, layer := range f.Layers {
		if layer.Name != Organisation {
			continue
		}
		alone := &Files{Path: f.Path, Dir: f.Dir, Layers: []Layer{layer}, main: f.main}
		organisation, err := build(&Project{Files: alone, State: state}, append(slices.Clip(layer.Policies), permitTheRest))
		if err != nil {
			return nil, err
		}
		organisations = append(organisations, organisation)
	}
	return build(&Project{Files: f, State: state, Organisations: organisations}, f.AllPolicies())
}

// permitTheRest leaves an organisation's policies nothing to do but forbid.
var permitTheRest = File{
	Name: "built in", Layer: Organisation,
	Text: []byte(`@id("organisation-forbids-nothing-else") permit (principal, action, resource);`),
}

// build completes a project that has its files.
func build(p *Project, policies []File) (*Project, error) {
	f := p.Files
	p.Dir, p.Lock = f.Dir, NewLock()
	var configErr, policyErr, lockErr error
	p.Config, configErr = f.Settings()
	p.Set, policyErr = cedar.Load(Sources(policies)...)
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
		sources[i] = cedar.Source{Name: f.Name, Text: f.Text, Layer: string(f.Layer)}
	}
	return sources
}

func (p *Project) resolve() error {
	home, _ := os.UserHomeDir() // without one, "~" cannot be resolved and is refused
	var err error
	p.Resolver, err = entities.NewResolver(entities.Options{
		Config: p.Config.Config, Workspace: p.Dir, Home: home, State: p.State,
		Guarded: p.ownFiles(), Named: p.Set.Mentions, Forbidden: p.Set.RestrictedPaths(), Fixed: p.fixedLabels(),
	})
	if err != nil {
		return fmt.Errorf("%s: %w", cmp.Or(p.Files.Config.Name, FileName), err)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Servers)) {
		if want := p.Servers[name].Map; want != "" && !slices.Contains(p.Resolver.Maps(), want) {
			return p.Files.mistakeAt(key("servers", name, "map"), unknown("map", want, p.Resolver.Maps()))
		}
	}
	return nil
}

// fixedLabels returns, with their globs, the labels that keep an organisation's
// forbids from a file, and that no lower layer may therefore take off one.
func (p *Project) fixedLabels() map[string][]string {
	fixed := map[string][]string{}
	for _, organisation := range p.Organisations {
		for _, label := range model.Strings([]model.Label{model.Secret, model.Protected, model.Sensitive}) {
			if organisation.dependsOn(model.Label(label)) {
				fixed[label] = append(fixed[label], organisation.Labels[label]...)
			}
		}
	}
	return fixed
}

func (p *Project) dependsOn(label model.Label) bool {
	return len(p.Labels[string(label)]) > 0 || slices.ContainsFunc(p.Set.Policies(), func(policy *cedar.Policy) bool {
		names := func(name string) bool { return strings.Contains(policy.Text, strconv.Quote(name)) }
		return policy.Forbid && (names(string(label)) || label == model.Secret && names(string(model.ReadSecrets)))
	})
}

// ownFiles returns the files and folders that the rules come from.
func (p *Project) ownFiles() []string {
	f := p.Files
	var own []string
	if f.HasRepository() {
		own = append(own, f.Abs(f.Config.Name), f.Abs(p.Policies), f.Abs(LockName))
	}
	for _, layer := range f.Layers {
		own = append(own, layer.Dir, layer.policyDir)
	}
	return own
}
