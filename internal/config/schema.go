package config

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/natefinch/atomic"

	"github.com/knotrust/knotrust/schema"
)

// SchemaName is the editor's copy of the schema. The Cedar extension finds it
// beside the policies; knotrust never reads it.
const SchemaName = "knotrust.cedarschema"

// Tools returns every tool that the lock or a map names. A pinned server has
// only its pinned tools.
func (p *Project) Tools() []schema.Tool {
	servers := slices.Concat(p.Resolver.Maps(), slices.Collect(maps.Keys(p.Servers)), slices.Collect(maps.Keys(p.Lock.Servers)))
	slices.Sort(servers)
	var tools []schema.Tool
	for _, server := range slices.Compact(servers) {
		m, _ := p.Resolver.Map(p.MapName(server))
		pinned, isPinned := p.Lock.Servers[server]
		if !isPinned {
			for _, name := range slices.Sorted(maps.Keys(m.Tools)) {
				tools = append(tools, schema.Tool{Server: server, Name: name})
			}
		}
		for _, t := range pinned.Tools {
			mapped := m.Tools[t.Name]
			if t.InputSchema == nil {
				t.InputSchema = []byte("{}")
			}
			tools = append(tools, schema.Tool{
				Server: server, Name: t.Name, Input: t.InputSchema,
				Decimals: mapped.Decimals, Defaulted: slices.Sorted(maps.Keys(mapped.Defaults)),
			})
		}
	}
	return tools
}

// Schema returns the project's whole Cedar schema.
func (p *Project) Schema() (*schema.Schema, error) {
	s, err := schema.New(schema.Options{Roles: p.RoleNames(), Labels: p.LabelNames(), Tools: p.Tools()})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", LockName, err)
	}
	return s, nil
}

// SchemaPath returns where [Project.WriteSchema] writes.
func (p *Project) SchemaPath() string { return filepath.Join(p.Files.Abs(p.Policies), SchemaName) }

// WriteSchema brings the editor's copy of the schema up to date.
func (p *Project) WriteSchema() error {
	s, err := p.Schema()
	if err != nil {
		return err
	}
	text := append([]byte("// Written by \"knotrust schema --write\", for editors. Changes here have no effect.\n"), s.Cedar()...)
	old, readErr := os.ReadFile(p.SchemaPath())
	if bytes.Equal(old, text) {
		return nil
	}
	if readErr != nil {
		return os.WriteFile(p.SchemaPath(), text, 0o644) // atomic would make a new file private
	}
	return atomic.WriteFile(p.SchemaPath(), bytes.NewReader(text))
}
