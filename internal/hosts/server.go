package hosts

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/hosts/settings"
	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/upstream"
)

// StateVariable moves knotrust's state folder.
const StateVariable = "KNOTRUST_HOME"

// NearestConfig is what install gives wrap in place of "--config FILE", so that
// each repository's own configuration applies.
const NearestConfig = "--config="

// ServerEntry is an MCP server in any host's settings.
type ServerEntry struct {
	Type    string                    `json:"type"`
	Command string                    `json:"command"`
	Args    []string                  `json:"args"`
	Dir     string                    `json:"cwd"`
	Env     map[string]jsontext.Value `json:"env"`
	URL     string                    `json:"url"`
	HTTPURL string                    `json:"httpUrl"`
	Headers map[string]string         `json:"headers"`

	// Codex names variables to pass on, and has three ways to give a header.
	EnvVars        []jsontext.Value  `json:"env_vars"`
	HTTPHeaders    map[string]string `json:"http_headers"`
	EnvHTTPHeaders map[string]string `json:"env_http_headers"`
	BearerVariable string            `json:"bearer_token_env_var"`
}

// Server is an entry and where it stands.
type Server struct {
	ServerEntry
	// Name is the host's name for it.
	Name string
	File table.File
	// Members holds all that the entry sets.
	Members map[string]jsontext.Value
}

// Servers returns the MCP servers in a settings file, sorted by name.
func Servers(doc *settings.Document, f table.File) ([]Server, error) {
	if f.Servers == nil {
		return nil, nil
	}
	entries, err := settings.Get[map[string]ServerEntry](doc, f.Servers)
	if err != nil {
		return nil, err
	}
	members, err := settings.Get[map[string]map[string]jsontext.Value](doc, f.Servers)
	var servers []Server
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		servers = append(servers, Server{entries[name], name, f, members[name]})
	}
	return servers, err
}

// Path leads to the entry in its file.
func (s Server) Path() settings.Path { return settings.Path(s.File.Servers).To(s.Name) }

// PolicyName returns the server's name as policies know it.
func (s Server) PolicyName() string {
	if name, named := FlagValue(s.WrapFlags(), "--name"); named {
		return name
	}
	return strings.ReplaceAll(s.Name, "/", "_")
}

// Variable returns the value that the entry gives a variable, or "".
func (e ServerEntry) Variable(name string) string {
	var value string
	_ = json.Unmarshal(e.Env[name], &value) // what is no string is no path or marker
	return value
}

// Wrapped reports whether the entry says that it runs "knotrust wrap".
func (e ServerEntry) Wrapped() bool {
	return IsKnotrust(e.Command) && len(e.Args) > 0 && e.Args[0] == "wrap"
}

// InstalledHead returns how many arguments, up to the server's name, have the form
// that install gives them. It is 0 for an entry that a person wrapped, or nobody.
func (e ServerEntry) InstalledHead() int {
	switch {
	case !e.Wrapped() || !filepath.IsAbs(e.Command) || len(e.Args) < 6:
		return 0
	case e.Args[1] == "--config" && e.Args[3] == "--name":
		return 5
	case e.Args[1] == NearestConfig && e.Args[2] == "--name":
		return 4
	}
	return 0
}

// WrapFlags returns the arguments that stand before the server's own command, or nil if it is not wrapped.
func (e ServerEntry) WrapFlags() []string {
	if !e.Wrapped() {
		return nil
	}
	end := slices.Index(e.Args, "--")
	if end >= 0 {
		return e.Args[:end]
	}
	return e.Args
}

// Argv returns the server's own command, behind wrap if it is wrapped.
func (e ServerEntry) Argv() []string {
	switch {
	case e.Wrapped():
		return e.Args[min(len(e.WrapFlags())+1, len(e.Args)):]
	case e.Command == "":
		return nil
	}
	return append([]string{e.Command}, e.Args...)
}

// Address returns the URL of a remote server, wrapped or not.
func (e ServerEntry) Address() string {
	wrapped, _ := FlagValue(e.WrapFlags(), "--url")
	return cmp.Or(wrapped, e.HTTPURL, e.URL)
}

// Upstream returns what the entry says of a server, for a host that started in dir.
func (s Server) Upstream(dir string) upstream.Server {
	if filepath.IsAbs(s.Dir) {
		dir = s.Dir
	} else if !strings.Contains(s.Dir, "$") {
		dir = filepath.Join(dir, s.Dir)
	}
	named, _ := FlagValue(s.WrapFlags(), "--map")
	return upstream.Server{Name: s.PolicyName(), Command: s.Argv(), Dir: dir, URL: s.Address(), Map: named}
}
