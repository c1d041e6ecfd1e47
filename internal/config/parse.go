package config

import (
	"fmt"
	"maps"
	"slices"

	"github.com/BurntSushi/toml"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/config/starter"
	"github.com/knotrust/knotrust/internal/text/suggest"
	"github.com/knotrust/knotrust/internal/text/tomlfile"
)

// Error is a mistake in knotrust.toml or knotrust.lock.
type Error = tomlfile.Error

// Parse reads knotrust.toml and reports all its mistakes, each an [*Error]. The
// Config is nil only if the file could not be decoded at all.
func Parse(f File) (*Config, error) {
	c := defaults()
	doc, err := tomlfile.Decode(f.Name, f.Text, c)
	if c.Version > Version {
		return nil, &Error{File: f.Name, Line: 1, Column: 1, Message: laterVersion(c.Version)}
	}
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(c.Labels)) {
		// A slip here would put the starter's list in force, unseen.
		if near := suggest.Nearest(name, []string{"secret", "protected", "writable"}); near != "" && c.Labels[near] == nil {
			doc.Reportf(key("labels", name), "did you mean the label %q? If not, give that a list too", near)
		}
	}
	if err := c.defaultLabels(); err != nil {
		return nil, err
	}
	c.validate(doc)
	return c, doc.Err()
}

func laterVersion(v int) string {
	return fmt.Sprintf("the file has version %d, and this knotrust reads version %d; upgrade knotrust", v, Version)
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
