package mcp

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/natefinch/atomic"

	"github.com/knotrust/knotrust/internal/config"
)

// The values of [ToolChange.Change].
const (
	ToolAdded   = "added"
	ToolRemoved = "removed"
	ToolChanged = "changed"
)

// ToolChange is how a server's tool differs from its pin.
type ToolChange struct {
	Server string `json:"server"`
	Tool   string `json:"tool"`
	Change string `json:"change"`
	// Diff is a unified diff of the tool's definition.
	Diff string `json:"diff"`
}

// Compare returns the differences between two lists of a server's tools, by name.
func Compare(server string, pinned, live []config.Tool) ([]ToolChange, error) {
	pairs := map[string][2]*config.Tool{}
	for side, tools := range [][]config.Tool{pinned, live} {
		for i, t := range tools {
			pair := pairs[t.Name]
			pair[side] = &tools[i]
			pairs[t.Name] = pair
		}
	}
	var changes []ToolChange
	for name, pair := range pairs {
		c := ToolChange{Server: server, Tool: name, Change: ToolChanged}
		switch {
		case pair[0] == nil:
			c.Change = ToolAdded
		case pair[1] == nil:
			c.Change = ToolRemoved
		case pair[0].Digest() == pair[1].Digest():
			continue
		}
		before, errBefore := definition(pair[0])
		after, errAfter := definition(pair[1])
		if err := errors.Join(errBefore, errAfter); err != nil {
			return nil, fmt.Errorf("the tool %q: %w", name, err)
		}
		c.Diff = udiff.Unified("pinned", "now", before, after)
		changes = append(changes, c)
	}
	slices.SortFunc(changes, func(a, b ToolChange) int { return cmp.Compare(a.Tool, b.Tool) })
	return changes, nil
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

// Pin writes a server's tools to the project's lock, and renews the editor's schema.
func Pin(p *config.Project, server string, tools []config.Tool) error {
	p.Lock.Servers[server] = config.PinnedServer{Tools: tools}
	text, err := p.Lock.Marshal()
	if err != nil {
		return err
	}
	path := p.Files.Abs(config.LockName)
	if _, err = os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		err = os.WriteFile(path, text, 0o644) // a replacement keeps the mode, but a first one would be private
	} else {
		err = atomic.WriteFile(path, bytes.NewReader(text))
	}
	if err != nil {
		return err
	}
	return p.WriteSchema()
}
