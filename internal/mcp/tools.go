package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/knotrust/knotrust/internal/config"
)

const (
	// maxTTL is for how many milliseconds a client may keep a list of tools, which
	// changes with the policies.
	maxTTL = 10000
	// maxPages and listLimit bound a listing that the relay makes itself.
	maxPages  = 1000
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
	pinned := err != nil || rules.Pins(s.opts.Server)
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
	params, meta, theirs := object{}, object{}, x.msg.params.child("_meta")
	for _, key := range []string{metaVersion, metaCapabilities, metaClient} {
		if value := theirs.get(key); value != nil {
			meta = meta.with(key, value)
		}
	}
	if len(meta) > 0 {
		params = params.with("_meta", meta.bytes())
	}
	tools, err := listAll(ctx, &s.toServer, s.server, params)
	digest := unlisted
	for _, t := range tools {
		if s.tools.note(&t); t.Name == name {
			digest = t.Digest()
		}
	}
	return digest, err
}

// listAll fetches every page of a server's tools.
func listAll(ctx context.Context, r *requester, server Sender, params object) ([]config.Tool, error) {
	var all []config.Tool
	for range maxPages {
		page, err := r.call(ctx, server, nil, methodListTools, params.bytes())
		if err != nil {
			return nil, err
		}
		tools, err := parseTools(page.get("tools"))
		if err != nil {
			return nil, err
		}
		all = append(all, tools...)
		cursor := page.get("nextCursor")
		if absent(cursor) {
			return all, nil
		}
		params = params.with("cursor", cursor)
	}
	return nil, fmt.Errorf("the list of tools has more than %d pages", maxPages)
}

func parseTools(list []byte) ([]config.Tool, error) {
	items, err := toolItems(list)
	if err != nil {
		return nil, err
	}
	tools := make([]config.Tool, len(items))
	for i, item := range items {
		if tools[i], err = parseTool(item); err != nil {
			return nil, fmt.Errorf("tool %d: %w", i+1, err)
		}
	}
	return tools, nil
}

func toolItems(list []byte) ([][]byte, error) {
	if string(list) == "null" {
		return nil, nil
	}
	items, err := parseArray(list)
	if err != nil {
		return nil, fmt.Errorf(`"tools": %w`, err)
	}
	return items, nil
}

// parseTool returns what is pinned of a tool. Its schemas point into item.
func parseTool(item []byte) (config.Tool, error) {
	o, err := parseObject(item)
	if err == nil {
		err = o.unambiguous("name", "title", "description", "inputSchema", "outputSchema")
	}
	if err == nil && o.text("name") == "" {
		err = errors.New("it has no name")
	}
	t := config.Tool{Name: o.text("name"), Title: o.text("title"), Description: o.text("description")}
	if schema := o.get("inputSchema"); !absent(schema) {
		t.InputSchema = schema
	}
	if schema := o.get("outputSchema"); !absent(schema) {
		t.OutputSchema = schema
	}
	return t, err
}

// filterTools returns a page of tools without those that the gate hides.
func (s *Session) filterTools(page object, body []byte) ([]byte, error) {
	items, err := toolItems(page.get("tools"))
	if err != nil {
		return nil, err
	}
	var shown [][]byte
	for _, item := range items {
		t, err := parseTool(item)
		if err != nil {
			s.logf("hid a tool: %v", err)
			continue
		}
		if s.tools.note(&t); s.opts.Gate.Listed(s.ctx, s.opts.Server, &t) {
			shown = append(shown, item)
		} else if rules, err := s.opts.Gate.Rules(s.ctx); err == nil && rules.CheckPin(s.opts.Server, &t) != nil {
			s.logf("hid %s/%s, which is new or changed since it was pinned; see: knotrust pin --check", s.opts.Server, t.Name)
		}
	}
	cacheable := page.get("cacheScope") != nil || page.get("ttlMs") != nil
	if len(shown) == len(items) && !cacheable {
		return body, nil
	}
	page = page.with("tools", fmt.Appendf(nil, "[%s]", bytes.Join(shown, []byte(","))))
	if cacheable {
		page = page.with("cacheScope", quote("private"))
		if ttl, _ := strconv.ParseFloat(string(page.get("ttlMs")), 64); ttl > maxTTL {
			page = page.with("ttlMs", strconv.AppendInt(nil, maxTTL, 10))
		}
	}
	return page.bytes(), nil
}
