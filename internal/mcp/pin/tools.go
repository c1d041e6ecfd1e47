// Package pin learns what a server says of its tools, and holds that against the lock.
package pin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/text/rawjson"
)

const maxPages = 1000

// List fetches every page of a server's tools.
func List(ctx context.Context, r *jsonrpc.Requester, server jsonrpc.Sender, params rawjson.Object) ([]config.Tool, error) {
	var all []config.Tool
	for range maxPages {
		page, err := r.Call(ctx, server, jsonrpc.ListTools, params)
		if err != nil {
			return nil, err
		}
		tools, err := parseTools(page.Value("tools"))
		if err != nil {
			return nil, err
		}
		all = append(all, tools...)
		cursor := page.Value("nextCursor")
		if rawjson.Absent(cursor) {
			return all, nil
		}
		params = params.With("cursor", cursor)
	}
	return nil, fmt.Errorf("the list of tools has more than %d pages", maxPages)
}

// ParseSaved reads a saved list of tools: an array, a result of tools/list, or the
// whole response. It may have comments and trailing commas, as people leave them.
func ParseSaved(text []byte) ([]config.Tool, error) {
	text, err := hujson.Standardize(append(bytes.Clone(text), '\n'))
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	text = bytes.TrimSpace(text)
	if !bytes.HasPrefix(text, []byte("[")) {
		o, err := rawjson.Parse(text)
		if err != nil {
			return nil, err
		}
		if result := o.Child("result"); result != nil {
			o = result
		}
		if !rawjson.Absent(o.Value("nextCursor")) {
			return nil, errors.New("it has a nextCursor, so it is only one page of the list")
		}
		text = o.Value("tools")
	}
	tools, err := parseTools(text)
	seen := map[string]bool{}
	for _, t := range tools {
		if seen[t.Name] {
			return nil, fmt.Errorf("the tool %q is there twice", t.Name)
		}
		seen[t.Name] = true
	}
	return tools, err
}

func parseTools(list []byte) ([]config.Tool, error) {
	items, err := Items(list)
	if err != nil {
		return nil, err
	}
	tools := make([]config.Tool, len(items))
	for i, item := range items {
		tools[i], err = ParseTool(item)
		if err != nil {
			return nil, fmt.Errorf("tool %d: %w", i+1, err)
		}
	}
	return tools, nil
}

// Items splits the "tools" of a list.
func Items(list []byte) ([]jsontext.Value, error) {
	if string(list) == "null" {
		return nil, nil
	}
	items, err := rawjson.Items(list)
	if err != nil {
		return nil, fmt.Errorf(`"tools": %w`, err)
	}
	return items, nil
}

// ParseTool returns what is pinned of a tool. Its schemas point into item.
func ParseTool(item []byte) (config.Tool, error) {
	o, err := rawjson.Parse(item)
	if err == nil {
		err = o.Unambiguous("name", "title", "description", "inputSchema", "outputSchema")
	}
	if err == nil && o.Text("name") == "" {
		err = errors.New("it has no name")
	}
	t := config.Tool{Name: o.Text("name"), Title: o.Text("title"), Description: o.Text("description")}
	if schema := o.Value("inputSchema"); !rawjson.Absent(schema) {
		t.InputSchema = []byte(schema)
	}
	if schema := o.Value("outputSchema"); !rawjson.Absent(schema) {
		t.OutputSchema = []byte(schema)
	}
	return t, err
}
