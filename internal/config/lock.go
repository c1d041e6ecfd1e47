package config

import (
	"bytes"
	"crypto/sha256"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Lock is knotrust.lock: the tools of each pinned server.
type Lock struct {
	Version int                     `json:"version"`
	Servers map[string]PinnedServer `json:"servers"`
}

// PinnedServer is a server's tools as they were pinned.
type PinnedServer struct {
	Tools []Tool `json:"tools"`
}

// Tool is all that a model reads of a tool, with MCP's member names.
type Tool struct {
	Name         string             `json:"name"`
	Title        string             `json:"title,omitempty"`
	Description  string             `json:"description,omitempty"`
	InputSchema  stdjson.RawMessage `json:"inputSchema,omitzero"`
	OutputSchema stdjson.RawMessage `json:"outputSchema,omitzero"`
	// OtherForms are what a pinned tool is to a client of another version of MCP,
	// or with other capabilities.
	OtherForms []Tool `json:"otherForms,omitempty"`
}

// NewLock returns a lock that pins nothing.
func NewLock() *Lock { return &Lock{Version: Version, Servers: map[string]PinnedServer{}} }

// ParseLock reads knotrust.lock. A mistake is an [*Error].
func ParseLock(f File) (*Lock, error) {
	l := &Lock{Servers: map[string]PinnedServer{}}
	err := json.Unmarshal(f.Text, l, json.RejectUnknownMembers(true))
	at := &Error{File: f.Name, Line: 1, Column: 1}
	switch {
	case l.Version > Version:
		at.Message = laterVersion(l.Version)
	case err != nil:
		var offset int64
		if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			offset = e.ByteOffset
		} else if e, ok := errors.AsType[*json.SemanticError](err); ok {
			offset = e.ByteOffset
		}
		at.Line += bytes.Count(f.Text[:min(int(offset), len(f.Text))], []byte("\n"))
		at.Message = fmt.Sprintf(`%v; restore the file, or write it again with "knotrust pin"`, err)
	case l.Version != Version:
		at.Message = fmt.Sprintf(`"version" must be %d`, Version)
	case l.repeated() != "":
		at.Message = fmt.Sprintf(`the tool %q is listed twice; write the file again with "knotrust pin"`, l.repeated())
	default:
		if l.Servers == nil {
			l.Servers = map[string]PinnedServer{}
		}
		return l, nil
	}
	return nil, at
}

// repeated returns a tool that is pinned twice, or "".
func (l *Lock) repeated() string {
	for name, server := range l.Servers {
		seen := make(map[string]bool, len(server.Tools))
		for _, t := range server.Tools {
			if seen[t.Name] {
				return name + "/" + t.Name
			}
			seen[t.Name] = true
		}
	}
	return ""
}

// Marshal returns the lock sorted and indented, so that a change reads well as a diff.
func (l *Lock) Marshal() ([]byte, error) {
	sorted := NewLock()
	for name, server := range l.Servers {
		tools := make([]Tool, len(server.Tools))
		for i, t := range server.Tools {
			tools[i] = t.canonical()
		}
		slices.SortStableFunc(tools, func(a, b Tool) int { return strings.Compare(a.Name, b.Name) })
		sorted.Servers[name] = PinnedServer{tools}
	}
	text, err := json.Marshal(sorted, json.Deterministic(true), jsontext.WithIndent("  "))
	return append(text, '\n'), err
}

// Tool returns a pinned tool, or nil, and whether its server is pinned at all.
func (l *Lock) Tool(server, name string) (tool *Tool, serverPinned bool) {
	pinned, ok := l.Servers[server]
	if i := slices.IndexFunc(pinned.Tools, func(t Tool) bool { return t.Name == name }); i >= 0 {
		return &pinned.Tools[i], true
	}
	return nil, ok
}

// Digest is the same for two tools that differ only in the layout of their JSON.
func (t *Tool) Digest() string {
	c := t.canonical()
	return fmt.Sprintf("sha256:%x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{
		c.Name, c.Title, c.Description, string(c.InputSchema), string(c.OutputSchema),
	})))
}

// Digests returns the digest of each of the tool's forms.
func (t *Tool) Digests() []string {
	digests := []string{t.Digest()}
	for _, form := range t.OtherForms {
		digests = append(digests, form.Digest())
	}
	return digests
}

func (t *Tool) canonical() Tool {
	c := *t
	c.OtherForms = nil
	for _, form := range t.OtherForms {
		c.OtherForms = append(c.OtherForms, form.canonical())
	}
	for _, schema := range []*stdjson.RawMessage{&c.InputSchema, &c.OutputSchema} {
		value := jsontext.Value(*schema).Clone()
		if value.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false)) == nil {
			*schema = stdjson.RawMessage(value)
		}
	}
	return c
}
