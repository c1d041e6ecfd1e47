package pin

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/text/rawjson"
)

// The capabilities of the clients that a survey poses as.
const (
	everyCapability = `{"roots":{"listChanged":true},"sampling":{"tools":{}},"elicitation":{"form":{},"url":{}},` +
		`"tasks":{"requests":{"sampling":{"createMessage":{}},"elicitation":{"create":{}}}}}`
	noCapability = `{}`
)

// leastPatience is how long a server that speaks the older protocol may ignore the newer one.
const leastPatience = 10 * time.Second

// otherEraError says that the server does not speak the version of MCP that a visit tried.
type otherEraError struct{ error }

func (e otherEraError) Unwrap() error { return e.error }

// Survey returns all of a server's tools. A server offers or describes some tools
// differently by the client's version of MCP and by its capabilities, so it is
// asked in each era that it speaks, with every capability and with none.
func Survey(ctx context.Context, dial jsonrpc.Dial, version string) ([]config.Tool, error) {
	var tools []config.Tool
	var refusals []error
	var patience time.Duration
	eras := []string{jsonrpc.Legacy, jsonrpc.Modern}
	for _, era := range eras {
		for _, capabilities := range []string{everyCapability, noCapability} {
			start := time.Now()
			v := &visitor{era: era, capabilities: capabilities, version: version, patience: patience}
			listed, err := v.visit(ctx, dial)
			_, otherEra := errors.AsType[otherEraError](err)
			if otherEra && capabilities == everyCapability && ctx.Err() == nil {
				refusals = append(refusals, err)
				break
			}
			if err != nil {
				return nil, err
			}
			if era == jsonrpc.Legacy {
				patience = max(leastPatience, 4*time.Since(start))
			}
			tools = merge(tools, listed)
		}
	}
	if len(refusals) == len(eras) {
		return nil, joinRefusals(refusals[0], refusals[1])
	}
	return tools, nil
}

// Reach returns nil if the server lists its tools in either era.
func Reach(ctx context.Context, dial jsonrpc.Dial) error {
	_, legacyErr := (&visitor{era: jsonrpc.Legacy, capabilities: noCapability, version: "0"}).visit(ctx, dial)
	if _, otherEra := errors.AsType[otherEraError](legacyErr); !otherEra {
		return legacyErr
	}
	_, err := (&visitor{era: jsonrpc.Modern, capabilities: noCapability, version: "0"}).visit(ctx, dial)
	if err != nil {
		return joinRefusals(legacyErr, err)
	}
	return nil
}

// joinRefusals gives a cause once, if it is the same for both methods.
func joinRefusals(legacy, modern error) error {
	_, cause, _ := strings.Cut(modern.Error(), ": ")
	if strings.HasSuffix(legacy.Error(), cause) {
		return legacy
	}
	return errors.Join(legacy, modern)
}

// merge adds the tools that are new, and the new forms of those that are not.
func merge(tools, listed []config.Tool) []config.Tool {
	for _, t := range listed {
		i := slices.IndexFunc(tools, func(known config.Tool) bool { return known.Name == t.Name })
		if i < 0 {
			tools = append(tools, t)
		} else if !slices.Contains(tools[i].Digests(), t.Digest()) {
			tools[i].OtherForms = append(tools[i].OtherForms, t)
		}
	}
	return tools
}

// visitor is a client that only lists tools.
type visitor struct {
	era, capabilities, version string
	// patience is zero unless the server is known to speak the older protocol.
	patience time.Duration

	requests jsonrpc.Requester
	server   jsonrpc.Conn
	dialed   chan struct{}
	leave    context.CancelCauseFunc
}

func (v *visitor) visit(ctx context.Context, dial jsonrpc.Dial) (_ []config.Tool, err error) {
	v.dialed = make(chan struct{})
	ctx, v.leave = context.WithCancelCause(ctx)
	defer v.leave(nil)
	v.server, err = dial(ctx, v)
	if err != nil {
		return nil, err
	}
	close(v.dialed)
	defer v.server.Close()
	who := rawjson.Object{}.With("name", rawjson.Quote("knotrust")).With("version", rawjson.Quote(v.version)).JSON()
	if v.era == jsonrpc.Legacy {
		return v.listInSession(ctx, who)
	}
	return v.listAlone(ctx, who)
}

func (v *visitor) listInSession(ctx context.Context, who []byte) ([]config.Tool, error) {
	hello := rawjson.Object{}.With("protocolVersion", rawjson.Quote(v.era))
	hello = hello.With("capabilities", []byte(v.capabilities)).With("clientInfo", who)
	welcome, err := v.requests.Call(ctx, v.server, jsonrpc.Initialize, hello)
	if _, answered := errors.AsType[*jsonrpc.Error](err); answered {
		return nil, otherEraError{err}
	}
	if err != nil {
		return nil, err
	}
	if err := v.server.Send(jsonrpc.Message{Data: jsonrpc.Notification(jsonrpc.Initialized, []byte("{}"))}); err != nil {
		return nil, err
	}
	if welcome.Child("capabilities").Value("tools") == nil {
		return nil, nil
	}
	return List(ctx, &v.requests, v.server, nil)
}

func (v *visitor) listAlone(ctx context.Context, who []byte) ([]config.Tool, error) {
	meta := rawjson.Object{}.With(jsonrpc.MetaVersion, rawjson.Quote(v.era))
	meta = meta.With(jsonrpc.MetaCapabilities, []byte(v.capabilities)).With(jsonrpc.MetaClient, who)
	params := rawjson.Object{}.With("_meta", meta.JSON())
	if v.patience == 0 {
		tools, err := List(ctx, &v.requests, v.server, params)
		if err != nil {
			return nil, otherEraError{err}
		}
		return tools, nil
	}
	// An older server may refuse this, exit, or say nothing.
	probing, cancel := context.WithTimeout(ctx, v.patience)
	defer cancel()
	found, err := v.requests.Call(probing, v.server, jsonrpc.Discover, params)
	switch {
	case err != nil:
		return nil, otherEraError{err}
	case !strings.Contains(string(found.Value("supportedVersions")), v.era):
		return nil, otherEraError{errors.New("the server does not speak MCP " + v.era)}
	case found.Child("capabilities").Value("tools") == nil:
		return nil, nil
	}
	return List(ctx, &v.requests, v.server, params)
}

func (v *visitor) ServerGone(err error) { v.leave(err) }

func (v *visitor) FromServer(m jsonrpc.Message) {
	e, err := jsonrpc.Parse(m)
	if e.Method == "" {
		if e.ID == nil {
			e.ID = m.For
		}
		v.requests.Deliver(e, err)
		return
	}
	if e.ID == nil {
		return
	}
	reply := jsonrpc.ErrorResponse(e.ID, jsonrpc.CodeNoMethod, "this client only lists tools", nil)
	switch e.Method {
	case jsonrpc.Ping:
		reply = jsonrpc.Response(e.ID, []byte("{}"))
	case jsonrpc.ListRoots:
		reply = jsonrpc.Response(e.ID, []byte(`{"roots":[]}`))
	}
	<-v.dialed
	go jsonrpc.Tell(v.server, jsonrpc.Message{Data: reply})
}
