package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/config/starter"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/store"
	"github.com/knotrust/knotrust/internal/upstream"
)

// On top of the starter policy, under which every other tool of "db" asks.
const testPolicy = `
permit (principal, action == Action::"db/echo", resource);
forbid (principal, action == Action::"db/wipe", resource);
`

// inbox is one side's end of the relay.
type inbox struct {
	mu   sync.Mutex
	got  []string
	ends int
}

func (b *inbox) Send(m jsonrpc.Message) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if m.Data != nil {
		b.got = append(b.got, string(m.Data))
	}
	if m.Last {
		b.ends++
	}
	return nil
}

func (b *inbox) Close() error { return nil }

// take returns what has arrived once the relay is idle.
func (b *inbox) take() []string {
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	got := b.got
	b.got = nil
	return got
}

// rig is a session on a real gate and a fake clock, with both sides played by the test.
type rig struct {
	*testing.T
	gate                *gate.Gate
	session             *Session
	client, server, log inbox
	dir                 string
}

type setup struct {
	toml, policy, lock string
	observe            bool
}

func openGate(t testing.TB, set setup) *gate.Gate {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, ".env"), []byte("A=1"), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	files := &config.Files{
		Path: filepath.Join(dir, config.FileName), Dir: dir,
		Config: config.File{Name: config.FileName, Text: []byte("project = \"test\"\n" + set.toml)},
		Policies: []config.File{
			{Name: starter.PolicyFile, Text: []byte(starter.Policy)},
			{Name: "policies/test.cedar", Text: []byte(testPolicy + set.policy)},
		},
	}
	if set.lock != "" {
		files.Lock = &config.File{Name: config.LockName, Text: []byte(set.lock)}
	}
	p, err := config.BuildIn(files, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	g, err := gate.Open(t.Context(), gate.Options{Project: p, Door: "wrap", Observe: set.observe})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := g.Close(); err != nil {
			t.Error(err)
		}
	})
	return g
}

func relayTest(t *testing.T, set setup, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, gate: openGate(t, set)}
		r.dir = r.gate.Workspace()
		options := Options{Gate: r.gate, Server: upstream.Server{Name: "db"}, Client: &r.client}
		options.Log = func(line string) { jsonrpc.Tell(&r.log, jsonrpc.Message{Data: []byte(line)}) }
		dial := func(context.Context, jsonrpc.Receiver) (jsonrpc.Conn, error) { return &r.server, nil }
		var err error
		r.session, err = NewSession(t.Context(), options, dial)
		if err != nil {
			t.Fatal(err)
		}
		defer synctest.Wait()
		defer r.session.Close()
		test(r)
	})
}

// hand gives the relay a buffer that is overwritten afterwards, as a transport's is.
func hand(text string, to func(jsonrpc.Message)) {
	data := []byte(text)
	to(jsonrpc.Message{Data: data})
	clear(data)
}

func (r *rig) fromClient(text string) {
	hand(text, func(m jsonrpc.Message) { r.session.FromClient(m) })
}
func (r *rig) fromServer(text string) { hand(text, r.session.FromServer) }

func ask(id, method, params string) string {
	return string(jsonrpc.Request([]byte(id), method, []byte(params)))
}
func result(id, result string) string   { return string(jsonrpc.Response([]byte(id), []byte(result))) }
func note(method, params string) string { return string(jsonrpc.Notification(method, []byte(params))) }

// call is a tools/call; more is further members of its parameters.
func call(id, tool, arguments string, more ...string) string {
	members := append([]string{fmt.Sprintf(`"name":%q,"arguments":%s`, tool, arguments)}, more...)
	return ask(id, jsonrpc.CallTool, "{"+strings.Join(members, ",")+"}")
}

// want checks that exactly these messages have arrived.
func (r *rig) want(b *inbox, want ...string) {
	r.Helper()
	if diff := cmp.Diff(want, b.take()); diff != "" {
		r.Fatalf("(-want +got):\n%s", diff)
	}
}

// passes checks that a message of the client's reaches the server unchanged.
func (r *rig) passes(text string) {
	r.Helper()
	r.fromClient(text)
	r.want(&r.client)
	r.want(&r.server, text)
}

// returns checks that a message of the server's reaches the client unchanged.
func (r *rig) returns(text string) {
	r.Helper()
	r.fromServer(text)
	r.want(&r.client, text)
}

// seen is a message as another parser reads it.
type seen struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
	Result struct {
		ResultType, RequestState string
		IsError                  bool
		Content                  []struct{ Text string }
		InputRequests            map[string]seen
		Meta                     map[string]verdict `json:"_meta"`
	}
	Error struct {
		Code    int
		Message string
		Data    map[string]verdict
	}
}

type verdict struct{ Outcome, Reason, Approval string }

func (m seen) verdict() verdict {
	if m.Result.IsError {
		return m.Result.Meta[metaDecision]
	}
	return m.Error.Data[metaDecision]
}

// one returns the only message that has arrived.
func (r *rig) one(b *inbox) (m seen) {
	r.Helper()
	got := b.take()
	if len(got) != 1 {
		r.Fatalf("want one message, got %q", got)
	}
	if err := json.Unmarshal([]byte(got[0]), &m); err != nil {
		r.Fatalf("%v in %s", err, got[0])
	}
	return m
}

// refused checks that the client's request id was refused for the reason, and that nothing went on.
func (r *rig) refused(id, reason string) seen {
	r.Helper()
	m := r.one(&r.client)
	if string(m.ID) != id || m.verdict().Reason != reason {
		r.Fatalf("want %s refused with %s, got %s: %+v %+v", id, reason, m.ID, m.Result, m.Error)
	}
	r.want(&r.server)
	return m
}

// approve approves the one call that waits, and lets the relay notice.
func (r *rig) approve() {
	r.Helper()
	if _, err := r.gate.Approve(r.Context(), gate.Approval{ID: r.pending(), By: "dev"}); err != nil {
		r.Fatal(err)
	}
	time.Sleep(time.Second)
}

func (r *rig) pending() string {
	r.Helper()
	synctest.Wait()
	held, err := r.gate.Pending(r.Context())
	if err != nil || len(held) != 1 {
		r.Fatalf("want one pending call, got %+v, %v", held, err)
	}
	return held[0].ID
}

func (r *rig) records(kind audit.Kind) (all []*audit.Record) {
	r.Helper()
	time.Sleep(time.Second)
	for record, err := range r.gate.Select(r.Context(), &store.Filter{}) {
		if err != nil {
			r.Fatal(err)
		}
		if record.Kind == kind {
			all = append(all, record)
		}
	}
	return all
}
