package config

import (
	"maps"
	"slices"

	"github.com/BurntSushi/toml"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/config/starter"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/text/suggest"
	"github.com/knotrust/knotrust/internal/text/tomlfile"
)

func (c *Config) checkLabelNames(doc *tomlfile.Document) {
	for _, name := range slices.Sorted(maps.Keys(c.Labels)) {
		// A slip here would put the starter's list in force, unseen.
		if near := suggest.Nearest(name, []string{"secret", "protected", "writable"}); near != "" && c.Labels[near] == nil {
			doc.Reportf(key("labels", name), "did you mean the label %q? If not, give that a list too", near)
		}
	}
}

// defaultLabels fills in the starter's labels that the file leaves out, so that
// a short file does not leave secrets unlabelled.
func (c *Config) defaultLabels() error {
	if c.Labels["secret"] != nil && c.Labels["protected"] != nil && c.Labels["writable"] != nil {
		return nil
	}
	var all entities.Config
	if _, err := toml.Decode(starter.Labels, &all); err != nil {
		return err
	}
	maps.Copy(all.Labels, c.Labels)
	c.Labels = all.Labels
	return nil
}

// builtInProfiles returns the profiles that a configuration need not list.
func builtInProfiles() map[string][]string {
	return map[string][]string{
		"review": {},
		"edit":   model.Strings([]model.Role{model.CodeWriter, model.TestRunner}),
	}
}
