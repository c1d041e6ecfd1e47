package judge

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/knotrust/knotrust/internal/config"
)

// pin is what the lock says of one tool.
type pin struct {
	digests []string
	schema  json.RawMessage
}

// pinnedSchema returns the tool's pinned input schema, and an error if its server
// is pinned and the tool is new or differs from the live digest, where that is known.
func (s *ruleSet) pinnedSchema(server, tool, live string) (json.RawMessage, error) {
	if _, ok := s.Lock.Servers[server]; !ok {
		return nil, nil
	}
	const mend = `a person must review it with "knotrust pin", then run "knotrust trust"`
	name := server + "/" + tool
	found, ok := s.pins.Load(name)
	if !ok {
		t, _ := s.Lock.Tool(server, tool)
		if t == nil {
			return nil, fmt.Errorf("the tool %q is not in %s; %s", name, config.LockName, mend)
		}
		found, _ = s.pins.LoadOrStore(name, &pin{t.Digests(), t.InputSchema})
	}
	p := found.(*pin)
	if live != "" && !slices.Contains(p.digests, live) {
		return p.schema, fmt.Errorf("the tool %q changed since it was pinned; %s", name, mend)
	}
	return p.schema, nil
}

// Pins reports whether the server's tools are checked against a lock.
func (r *Rules) Pins(server string) bool {
	for _, set := range r.sets {
		if _, ok := set.Lock.Servers[server]; ok {
			return true
		}
	}
	return false
}

// CheckPin refuses a tool of a pinned server that is new or has changed.
func (r *Rules) CheckPin(server string, tool *config.Tool) error {
	for _, set := range r.sets {
		if _, err := set.pinnedSchema(server, tool.Name, tool.Digest()); err != nil {
			return err
		}
	}
	return nil
}

// MayAllow is false for a tool that no call could be allowed.
func (r *Rules) MayAllow(server, tool string) bool {
	for _, set := range r.sets {
		if !set.Set.Possible(server + "/" + tool) {
			return false
		}
	}
	return true
}
