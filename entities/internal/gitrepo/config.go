package gitrepo

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// config holds the values of each key, such as "remote.origin.url".
type config map[string][]string

func (r Repository) config() config {
	c, section := config{}, ""
	for line := range strings.Lines(read(filepath.Join(r.common, "config"))) {
		line = strings.TrimSpace(line)
		if header, ok := strings.CutPrefix(line, "["); ok {
			header, line, _ = strings.Cut(header, "]")
			name, sub, named := strings.Cut(header, " ")
			if section = strings.ToLower(name); named {
				section += "." + strings.Trim(sub, ` "`)
			}
		}
		if at := strings.IndexAny(line, "#;"); at >= 0 {
			line = line[:at]
		}
		if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) != "" {
			key = section + "." + strings.ToLower(strings.TrimSpace(key))
			c[key] = append(c[key], strings.Trim(value, " \t\""))
		}
	}
	return c
}

func (c config) last(key string) string {
	if values := c[key]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// redirects reports whether the configuration may send a push elsewhere than
// its words say.
func (c config) redirects(remote string) bool {
	for key := range c {
		if key == "remote."+remote+".push" || key == "remote."+remote+".mirror" ||
			strings.HasPrefix(key, "url.") || strings.HasPrefix(key, "include") {
			return true
		}
	}
	return false
}

// mainRemote returns the remote set by "gh repo set-default", or else the first
// in gh's order.
func (c config) mainRemote() string {
	var names []string
	for _, key := range slices.Sorted(maps.Keys(c)) {
		rest, ok := strings.CutPrefix(key, "remote.")
		if name, chosen := strings.CutSuffix(rest, ".gh-resolved"); ok && chosen {
			return name
		}
		if name, has := strings.CutSuffix(rest, ".url"); ok && has {
			names = append(names, name)
		}
	}
	for _, name := range append([]string{"upstream", "github", "origin"}, names...) {
		if slices.Contains(names, name) {
			return name
		}
	}
	return ""
}
