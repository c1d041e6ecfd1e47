package pin

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/natefinch/atomic"

	"github.com/knotrust/knotrust/internal/config"
)

// The values of [Change.Kind].
const (
	Added   = "added"
	Removed = "removed"
	Changed = "changed"
)

// Change is how a server's tool differs from its pin.
type Change struct {
	Server string `json:"server"`
	Tool   string `json:"tool"`
	Kind   string `json:"change"`
	// Diff is a unified diff of the tool's definition.
	Diff string `json:"diff"`
}

// Compare returns the differences between two lists of a server's tools, by name.
// A tool is unchanged if each form that it has now is pinned.
func Compare(server string, pinned, live []config.Tool) ([]Change, error) {
	before, now := byName(pinned), byName(live)
	var changes []Change
	for _, name := range slices.Sorted(maps.Keys(byName(slices.Concat(pinned, live)))) {
		c := Change{Server: server, Tool: name, Kind: Changed}
		switch {
		case before[name] == nil:
			c.Kind = Added
		case now[name] == nil:
			c.Kind = Removed
		case covers(before[name], now[name]):
			continue
		}
		oldText, oldErr := definition(before[name])
		newText, newErr := definition(now[name])
		if err := errors.Join(oldErr, newErr); err != nil {
			return nil, fmt.Errorf("the tool %q: %w", name, err)
		}
		c.Diff = udiff.Unified("pinned", "now", oldText, newText)
		changes = append(changes, c)
	}
	return changes, nil
}

func byName(tools []config.Tool) map[string]*config.Tool {
	named := map[string]*config.Tool{}
	for i, t := range tools {
		named[t.Name] = &tools[i]
	}
	return named
}

func covers(pinned, live *config.Tool) bool {
	forms := pinned.Digests()
	return !slices.ContainsFunc(live.Digests(), func(digest string) bool { return !slices.Contains(forms, digest) })
}

// definition lays a tool out so that only real differences show.
func definition(t *config.Tool) (string, error) {
	if t == nil {
		return "", nil
	}
	text, err := json.Marshal(t)
	if err != nil {
		return "", err
	}
	value := jsontext.Value(text)
	err = value.Format(jsontext.ReorderRawObjects(true), jsontext.WithIndent("  "))
	return string(value) + "\n", err
}

// Write writes a server's tools to the project's lock, and renews the editor's schema.
func Write(p *config.Project, server string, tools []config.Tool) error {
	p.Lock.Servers[server] = config.PinnedServer{Tools: tools}
	text, err := p.Lock.Marshal()
	if err != nil {
		return err
	}
	path := p.Files.Abs(config.LockName)
	_, err = os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.WriteFile(path, text, 0o644) // a replacement keeps the mode, but a first one would be private
	} else {
		err = atomic.WriteFile(path, bytes.NewReader(text))
	}
	if err != nil {
		return err
	}
	return p.WriteSchema()
}
