package suite

import (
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
