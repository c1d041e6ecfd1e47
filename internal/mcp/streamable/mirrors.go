package streamable

import (
	"bytes"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/text/rawjson"
)

const (
	maxTools = 10000
	// mirrorLife is how long a listed schema is held against a client, which may
	// have seen a later one at another replica.
	mirrorLife = 10 * time.Second
)

// Mirrors knows which arguments of a server's tools are repeated in Mcp-Param
// headers. It learns that from the lists that pass by. The zero value is ready.
type Mirrors struct {
	mu    sync.Mutex
	tools map[string]mirrored
}

type mirrored struct {
	listed    time.Time
	arguments []mirror
}

// mirror is a header, and the path to its value in a call.
type mirror struct {
	header string
	path   []string
}

// Learn takes in a response to tools/list. It returns the response without the
// tools whose headers break MCP's rules, and what is wrong with each of those.
func (m *Mirrors) Learn(response *jsonrpc.Envelope) (valid []byte, flaws []error) {
	tools, _ := rawjson.Items(response.Get("result", "tools")) // the relay says what is wrong with a list
	var kept [][]byte
	for _, item := range tools {
		tool, _ := rawjson.Parse(item)
		found, err := findMirrors(tool.Value("inputSchema"))
		if err != nil {
			flaws = append(flaws, fmt.Errorf("the tool %.80q: %w", tool.Text("name"), err))
			continue
		}
		kept = append(kept, item)
		m.note(tool.Text("name"), found)
	}
	if flaws == nil {
		return response.Raw, nil
	}
	return response.With(fmt.Appendf(nil, "[%s]", bytes.Join(kept, []byte(","))), "result", "tools"), flaws
}

func (m *Mirrors) note(tool string, arguments []mirror) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tools == nil || len(m.tools) >= maxTools {
		m.tools = map[string]mirrored{}
	}
	m.tools[tool] = mirrored{time.Now(), arguments}
}

func (m *Mirrors) of(call *jsonrpc.Envelope) mirrored {
	if call.Method != jsonrpc.CallTool {
		return mirrored{}
	}
	name := call.Text("params", "name")
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tools[name]
}

// value returns the argument as its header spells it, if it is a string, a
// boolean or a whole number that JavaScript can hold.
func (a mirror) value(call *jsonrpc.Envelope) (text string, number, ok bool) {
	raw := string(call.Get(a.path...))
	if strings.HasPrefix(raw, `"`) {
		return call.Text(a.path...), false, true
	}
	if raw == "true" || raw == "false" {
		return raw, false, true
	}
	text, ok = whole(raw)
	return text, true, ok
}

func whole(number string) (string, bool) {
	n, err := strconv.ParseFloat(number, 64)
	if err != nil || n != math.Trunc(n) || math.Abs(n) >= 1<<53 {
		return "", false
	}
	return strconv.FormatInt(int64(n), 10), true
}

// Check refuses a call whose headers contradict its arguments. What it does not
// know, it leaves for the server to check.
func (m *Mirrors) Check(h http.Header, call *jsonrpc.Envelope) error {
	tool := m.of(call)
	if time.Since(tool.listed) > mirrorLife {
		return nil
	}
	for _, a := range tool.arguments {
		want, number, ok := a.value(call)
		err := check(h, a.header, ok && want != "", func(said string) bool {
			if number {
				said, _ = whole(said)
			}
			return ok && said == want
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// set makes the headers agree with the call.
func (m *Mirrors) set(h http.Header, call *jsonrpc.Envelope) {
	for _, a := range m.of(call).arguments {
		if text, _, ok := a.value(call); ok {
			h.Set(a.header, encode(text))
		} else {
			h.Del(a.header)
		}
	}
}

// MirrorHeaders returns the Mcp-Param headers among h, and never nil.
func MirrorHeaders(h http.Header) http.Header {
	found := http.Header{}
	for name, values := range h {
		if strings.HasPrefix(name, mirrorPrefix) {
			found[name] = values
		}
	}
	return found
}
