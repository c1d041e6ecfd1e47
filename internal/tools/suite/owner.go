package suite

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/knotrust/knotrust/cedar"
	"github.com/knotrust/knotrust/internal/config"
)

// Subject returns the folder of the cases that run by default, and the policies
// that they should exercise. Those are the repository's or, where it has none,
// the lowest layer's. Every layer judges the cases all the same.
func Subject(p *config.Project) (folder string, policies []*cedar.Policy) {
	owner := config.Layer{Dir: p.Dir}
	if !p.Files.HasRepository() {
		for _, layer := range p.Files.Layers {
			if layer.Config != nil {
				owner = layer
			}
			if layer.Dir == p.Dir { // the command runs in that layer's own folder
				break
			}
		}
	}
	folder = p.Policies
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(owner.Dir, folder)
	}
	others := func(policy *cedar.Policy) bool { return policy.Layer != string(owner.Name) }
	return folder, slices.DeleteFunc(slices.Clone(p.Set.Policies()), others)
}

// InWorkspace returns the project to judge cases in. A layer's own folder is under
// self-protection, so there an empty folder stands in, which release removes.
func InWorkspace(p *config.Project) (_ *config.Project, release func(), err error) {
	if !slices.ContainsFunc(p.Files.Layers, func(layer config.Layer) bool { return layer.Dir == p.Dir }) {
		return p, func() {}, nil
	}
	empty, err := os.MkdirTemp("", "knotrust-test-")
	if err != nil {
		return nil, nil, err
	}
	release = func() { _ = os.Remove(empty) }
	files := *p.Files
	files.Dir, err = filepath.EvalSymlinks(empty)
	if err == nil {
		p, err = config.BuildIn(&files, p.State)
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	return p, release, nil
}
