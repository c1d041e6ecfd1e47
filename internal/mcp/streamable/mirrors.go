package streamable

import (
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/knotrust/knotrust/internal/mcp"
)

const (
	maxTools = 10000
	maxDepth = 32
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

// Learn takes in a response to tools/list.
func (m *Mirrors) Learn(response *mcp.View) {
	var tools []struct {
		Name   string         `json:"name"`
		Schema jsontext.Value `json:"inputSchema"`
	}
	if json.Unmarshal(response.Get("result", "tools"), &tools) != nil {
		return
	}
	for _, tool := range tools {
		found := mirrored{time.Now(), findMirrors(tool.Schema, []string{"params", "arguments"})}
		m.mu.Lock()
		if m.tools == nil || len(m.tools) >= maxTools {
			m.tools = map[string]mirrored{}
		}
		m.tools[tool.Name] = found
		m.mu.Unlock()
	}
}

func findMirrors(schema jsontext.Value, path []string) (found []mirror) {
	var s struct {
		Header     string                    `json:"x-mcp-header"`
		Properties map[string]jsontext.Value `json:"properties"`
	}
	if len(path) > maxDepth || json.Unmarshal(schema, &s) != nil {
		return nil
	}
	if httpguts.ValidHeaderFieldName(s.Header) {
		found = append(found, mirror{mirrorPrefix + s.Header, path})
	}
	for name, inner := range s.Properties {
		found = append(found, findMirrors(inner, append(slices.Clip(path), name))...)
	}
	return found
}

func (m *Mirrors) of(call *mcp.View) mirrored {
	if call.Method != "tools/call" {
		return mirrored{}
	}
	name := call.Text("params", "name")
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tools[name]
}

// value returns the argument as its header spells it, if it is a string, a
// boolean or a whole number that JavaScript can hold.
func (a mirror) value(call *mcp.View) (text string, number, ok bool) {
	raw := string(call.Get(a.path...))
	if strings.HasPrefix(raw, `"`) {
		return call.Text(a.path...), false, true
	} else if raw == "true" || raw == "false" {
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
func (m *Mirrors) Check(h http.Header, call *mcp.View) error {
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
func (m *Mirrors) set(h http.Header, call *mcp.View) {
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
