package config

import (
	"fmt"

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
	c.checkLabelNames(doc)
	if err := c.defaultLabels(); err != nil {
		return nil, err
	}
	c.validate(doc)
	return c, doc.Err()
}

func laterVersion(v int) string {
	return fmt.Sprintf("the file has version %d, and this knotrust reads version %d; upgrade knotrust", v, Version)
}
