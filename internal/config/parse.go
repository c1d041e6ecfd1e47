package config

import (
	"fmt"
	"slices"

	"github.com/knotrust/knotrust/internal/text/tomlfile"
)

// Error is a mistake in knotrust.toml or knotrust.lock.
type Error = tomlfile.Error

// decoded is one layer's knotrust.toml, before it is merged.
type decoded struct {
	layer  LayerName
	config *Config
	doc    *tomlfile.Document
}

// Parse reads one knotrust.toml and reports all its mistakes, each an [*Error].
// The Config is nil only if the file could not be decoded at all.
func Parse(f File) (*Config, error) { return parseLayers([]File{f}, "") }

// Settings returns the configuration that all the layers add up to, as [Parse] does.
func (f *Files) Settings() (*Config, error) { return parseLayers(f.configFiles(), f.privateID()) }

// configFiles returns each knotrust.toml, from the highest layer down.
func (f *Files) configFiles() []File {
	var files []File
	for _, layer := range f.Layers {
		if layer.Config != nil {
			files = append(files, *layer.Config)
		}
	}
	if f.HasRepository() {
		files = append(files, f.Config)
	}
	return files
}

// mistakeAt places a problem in the lowest file that sets the key.
func (f *Files) mistakeAt(key []string, problem error) error {
	for _, file := range slices.Backward(f.configFiles()) {
		if d, err := decode(file); err == nil && d.doc.Has(key...) {
			d.doc.Reportf(key, "%v", problem)
			return d.doc.Err()
		}
	}
	return problem
}

// parseLayers checks each file together with those above it, so that a mistake
// is reported in the file that made it. project is the id without a repository.
func parseLayers(files []File, project string) (*Config, error) {
	var above []decoded
	c := defaults()
	c.Project = project
	for _, f := range files {
		d, err := decode(f)
		if err != nil {
			return nil, err
		}
		above = append(above, d)
		c = merge(above)
		if f.Layer != "" {
			c.Project = project
		}
		c.checkLabelNames(d.doc)
		c.validate(d.doc, f.Layer)
		if err := d.doc.Err(); err != nil {
			c.fillLabels()
			return c, err
		}
	}
	c.fillLabels()
	return c, nil
}

func decode(f File) (decoded, error) {
	c := defaults()
	c.Profiles = nil // only those that the file lists are merged
	doc, err := tomlfile.Decode(f.Name, f.Text, c)
	if c.Version > Version {
		err = &Error{File: f.Name, Line: 1, Column: 1, Message: laterVersion(c.Version)}
	}
	return decoded{f.Layer, c, doc}, err
}

func laterVersion(v int) string {
	return fmt.Sprintf("the file has version %d, and this knotrust reads version %d; upgrade knotrust", v, Version)
}
