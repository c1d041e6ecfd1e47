package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/knotrust/knotrust/internal/config"
)

// The latest versions of MCP with a handshake, and without.
const (
	legacyVersion = "2025-11-25"
	modernVersion = "2026-07-28"
)

// The capabilities of the two clients that a survey poses as.
const (
	everyCapability = `{"roots":{"listChanged":true},"sampling":{"tools":{}},"elicitation":{"form":{},"url":{}},` +
		`"tasks":{"requests":{"sampling":{"createMessage":{}},"elicitation":{"create":{}}}}}`
	noCapability = `{}`
)

// Survey returns all of a server's tools. Servers offer some tools only to
// clients with some capability, or without it, so it connects twice: with every
// capability and with none. varying names the tools that the two were told
// different things about; tools has what the first was told.
func Survey(ctx context.Context, dial Dial, version string) (tools []config.Tool, varying []string, err error) {
	for _, capabilities := range []string{everyCapability, noCapability} {
		listed, err := visit(ctx, dial, capabilities, version)
		if err != nil {
			return nil, nil, err
		}
		for _, t := range listed {
			i := slices.IndexFunc(tools, func(other config.Tool) bool { return other.Name == t.Name })
			if i < 0 {
				tools = append(tools, t)
			} else if tools[i].Digest() != t.Digest() {
				varying = append(varying, t.Name)
			}
		}
	}
	return tools, varying, nil
}

// ParseTools reads a saved list of tools: an array, a result of tools/list, or the
// whole response.
func ParseTools(text []byte) ([]config.Tool, error) {
	text = bytes.TrimSpace(text)
	if !bytes.HasPrefix(text, []byte("[")) {
		o, err := parseObject(text)
		if err != nil {
			return nil, err
		}
		if result := o.child("result"); result != nil {
			o = result
		}
		if !absent(o.get("nextCursor")) {
			return nil, errors.New("it has a nextCursor, so it is only one page of the list")
		}
		text = o.get("tools")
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

// visitor is a client that only lists tools.
type visitor struct {
	requester
	server Upstream
	dialed chan struct{}
	leave  context.CancelCauseFunc
}

func visit(ctx context.Context, dial Dial, capabilities, version string) (_ []config.Tool, err error) {
	v := &visitor{dialed: make(chan struct{})}
	ctx, v.leave = context.WithCancelCause(ctx)
	defer v.leave(nil)
	if v.server, err = dial(ctx, v); err != nil {
		return nil, err
	}
	close(v.dialed)
	defer v.server.Close()

	who := object{}.with("name", quote("knotrust")).with("version", quote(version)).bytes()
	hello := object{}.with("protocolVersion", quote(legacyVersion)).with("capabilities", []byte(capabilities)).with("clientInfo", who)
	welcome, legacyErr := v.call(ctx, v.server, nil, methodInitialize, hello.bytes())
	if legacyErr == nil {
		if err := v.server.Send(Message{Data: notification("notifications/initialized", []byte("{}"))}); err != nil {
			return nil, err
		}
		if welcome.child("capabilities").get("tools") == nil {
			return nil, nil
		}
		return listAll(ctx, &v.requester, v.server, nil)
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	meta := object{}.with(metaVersion, quote(modernVersion)).with(metaCapabilities, []byte(capabilities)).with(metaClient, who)
	tools, err := listAll(ctx, &v.requester, v.server, object{}.with("_meta", meta.bytes()))
	if err != nil {
		return nil, errors.Join(legacyErr, err)
	}
	return tools, nil
}

func (v *visitor) ServerGone(err error) { v.leave(err) }

func (v *visitor) FromServer(m Message) {
	e, err := parseEnvelope(m)
	if e.method == "" {
		if e.id == nil {
			e.id = m.For
		}
		v.deliver(e, err)
		return
	}
	if e.id == nil {
		return
	}
	reply := failure(e.id, codeNoMethod, "this client only lists tools", nil)
	switch e.method {
	case "ping":
		reply = response(e.id, []byte("{}"))
	case methodListRoots:
		reply = response(e.id, []byte(`{"roots":[]}`))
	}
	<-v.dialed
	go tell(v.server, Message{Data: reply})
}
