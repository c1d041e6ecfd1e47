package mcp

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/mcp/pin"
	"github.com/knotrust/knotrust/internal/text/rawjson"
)

const (
	// maxTTL is for how many milliseconds a client may keep a list of tools, which
	// changes with the policies.
	maxTTL = 10000
	// listLimit bounds a listing that the relay makes itself.
	listLimit = 45 * time.Second
	// unlisted stands for the digest of a tool that the server does not list.
	unlisted = "unlisted"
)

// catalog has the digest of each tool as the server last listed it.
type catalog struct {
	mu      sync.Mutex
	digests map[string]string
	// unpinned is when the server was last seen not to be pinned.
	unpinned time.Time
	// listing is held during a listing of the relay's own, so that calls share one.
	listing sync.Mutex
}

func (c *catalog) digest(name string) (string, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	digest, ok := c.digests[name]
	return digest, ok
}

func (c *catalog) note(t *config.Tool) {
	digest := t.Digest()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.digests == nil || len(c.digests) >= maxOpen {
		c.digests = map[string]string{}
	}
	c.digests[t.Name] = digest
}

func (c *catalog) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.digests = nil
}

// pinned reports whether the server is in the lock. Looking costs system calls,
// so "no" stands for a moment: less than it takes to pin, trust and then change a tool.
func (s *Session) pinned() bool {
	s.tools.mu.Lock()
	defer s.tools.mu.Unlock()
	if time.Since(s.tools.unpinned) < 100*time.Millisecond {
		return false
	}
	rules, err := s.opts.Gate.Rules(s.ctx)
	pinned := err != nil || rules.Pins(s.opts.Server.Name)
	if !pinned {
		s.tools.unpinned = time.Now()
	}
	return pinned
}

// liveDigest asks the server about a tool that is called without having been listed.
func (s *Session) liveDigest(ctx context.Context, x *exchange, name string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, listLimit)
	defer cancel()
	s.tools.listing.Lock()
	defer s.tools.listing.Unlock()
	if digest, ok := s.tools.digest(name); ok {
		return digest, nil
	}
	tools, err := pin.List(ctx, &s.toServer, s.server, x.msg.Introduction())
	digest := unlisted
	for _, t := range tools {
		s.tools.note(&t)
		if t.Name == name {
			digest = t.Digest()
		}
	}
	return digest, err
}

// filterTools returns a page of tools without those that the gate hides.
func (s *Session) filterTools(page rawjson.Object, body []byte) ([]byte, error) {
	items, err := pin.Items(page.Value("tools"))
	if err != nil {
		return nil, err
	}
	var shown [][]byte
	for _, item := range items {
		t, err := pin.ParseTool(item)
		if err != nil {
			s.logf("hid a tool: %v", err)
			continue
		}
		s.tools.note(&t)
		if s.opts.Gate.Listed(s.ctx, s.opts.Server.Name, &t) {
			shown = append(shown, item)
		} else {
			s.logChanged(&t)
		}
	}
	cacheable := page.Value("cacheScope") != nil || page.Value("ttlMs") != nil
	if len(shown) == len(items) && !cacheable {
		return body, nil
	}
	page = page.With("tools", fmt.Appendf(nil, "[%s]", bytes.Join(shown, []byte(","))))
	if cacheable {
		page = page.With("cacheScope", rawjson.Quote("private"))
		if ttl, _ := strconv.ParseFloat(string(page.Value("ttlMs")), 64); ttl > maxTTL {
			page = page.With("ttlMs", strconv.AppendInt(nil, maxTTL, 10))
		}
	}
	return page.JSON(), nil
}

// logChanged says why a tool is hidden, if its pin is the cause.
func (s *Session) logChanged(t *config.Tool) {
	server := s.opts.Server.Name
	rules, err := s.opts.Gate.Rules(s.ctx)
	if err == nil && rules.CheckPin(server, t) != nil {
		s.logf("hid %s/%s, which is new or changed since it was pinned; see: knotrust pin --check", server, t.Name)
	}
}
