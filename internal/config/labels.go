package config

import (
	"maps"
	"slices"

	"github.com/knotrust/knotrust/internal/config/starter"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/text/suggest"
	"github.com/knotrust/knotrust/internal/text/tomlfile"
)

func (c *Config) checkLabelNames(doc *tomlfile.Document) {
	builtIn := model.Strings(model.Labels())
	for _, name := range slices.Sorted(maps.Keys(c.Labels)) {
		// After a slip here, the list would do nothing, unseen.
		near := suggest.Nearest(name, model.Strings([]model.Label{model.Secret, model.Protected, model.Writable}))
		if near != "" && c.Labels[near] == nil && !slices.Contains(builtIn, name) {
			doc.Reportf(key("labels", name), "did you mean the label %q? If not, give that a list too", near)
		}
	}
}

// fillLabels fills in the lists that the file leaves out. Only that of writable
// has anything in it: the others add to built-in globs, which the resolver has.
func (c *Config) fillLabels() {
	if c.Labels == nil {
		c.Labels = map[string][]string{}
	}
	if c.Labels[string(model.Writable)] == nil {
		c.Labels[string(model.Writable)] = starter.Writable()
	}
	for _, name := range model.Strings([]model.Label{model.Secret, model.Protected, model.Sensitive, model.Readable}) {
		if c.Labels[name] == nil {
			c.Labels[name] = []string{}
		}
	}
}

// builtInProfiles returns the profiles that a configuration need not list.
func builtInProfiles() map[string][]string {
	return map[string][]string{
		"review": {},
		"edit":   model.Strings([]model.Role{model.CodeWriter, model.TestRunner}),
		"pair":   model.Strings([]model.Role{model.CodeWriter, model.TestRunner, model.Supervised}),
	}
}
