package gate

import (
	"encoding/json"
	"fmt"

	"github.com/knotrust/knotrust/internal/config"
)

// pin is what the lock says of one tool.
type pin struct {
	digest string
	schema json.RawMessage
}

// pinned returns the tool's pinned input schema, and an error if its server is
// pinned and the tool is new or differs from the live digest, where that is known.
func (r *rules) pinned(server, tool, live string) (json.RawMessage, error) {
	if _, ok := r.Lock.Servers[server]; !ok {
		return nil, nil
	}
	const mend = `a person must review it with "knotrust pin", then run "knotrust trust"`
	name := server + "/" + tool
	found, ok := r.pins.Load(name)
	if !ok {
		t, _ := r.Lock.Tool(server, tool)
		if t == nil {
			return nil, fmt.Errorf("the tool %q is not in %s; %s", name, config.LockName, mend)
		}
		found, _ = r.pins.LoadOrStore(name, &pin{t.Digest(), t.InputSchema})
	}
	p := found.(*pin)
	if live != "" && live != p.digest {
		return p.schema, fmt.Errorf("the tool %q changed since it was pinned; %s", name, mend)
	}
	return p.schema, nil
}

// Listed reports whether a client should see the tool. It is false for one that
// can never be allowed, or that changed since it was pinned.
func (g *Gate) Listed(server string, tool *config.Tool) bool {
	if g.opts.Observe {
		return true
	}
	r, _ := g.rules()
	_, err := r.pinned(server, tool.Name, tool.Digest())
	return err == nil && r.Set.Possible(server+"/"+tool.Name)
}
