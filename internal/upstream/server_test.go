package upstream

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/testenv/expect"
	"github.com/knotrust/knotrust/internal/upstream/oauth"
)

func project(t *testing.T, toml string) *config.Project {
	t.Helper()
	files := config.StarterFiles(t.TempDir())
	files.Config.Text = []byte("project = \"test\"\n" + toml)
	p, err := config.BuildIn(files, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestOnlyAServerOnThisMachineIsJudgedOnItsFiles(t *testing.T) {
	p := project(t, "[servers.mounted]\nroots = [\".\"]")
	for line, noFiles := range map[string]bool{
		"https://files.example.org/mcp":                          true,
		"http://localhost.example.org/mcp":                       true,
		"http://${UNSET_HOST}/mcp":                               true,
		"http://127.0.0.1:3000/mcp":                              false,
		"mcp-server-filesystem .":                                false,
		"/usr/bin/ssh build mcp-server-filesystem .":             true,
		"npx -y mcp-remote@latest https://files.example.org/mcp": true,
		"npx -y mcp-remote http://localhost:3000/mcp":            false,
	} {
		known := Server{Name: "filesystem", Command: strings.Fields(line)}
		if strings.HasPrefix(line, "http") {
			known = Server{Name: "filesystem", URL: line}
		}
		expect.Same(t, line, noFiles, Describe(p, known).Call("read_file", nil).NoFiles)
		known.Name = "mounted"
		expect.Same(t, line+", with roots", false, Describe(p, known).NoFiles)
	}
}

func TestAServerGetsAHostsMapOnlyWhenTold(t *testing.T) {
	p := project(t, "[servers.codex]\nmap = \"codex\"\n[maps.claude.tools.Mine]\nharmless = true")
	expect.Same(t, "by its name", NoMap, Describe(p, Server{Name: "claude"}).Map)
	expect.Same(t, "by a flag", "claude", Describe(p, Server{Name: "claude", Map: "claude"}).Map)
	expect.Same(t, "by the configuration", "codex", Describe(p, Server{Name: "codex"}).Map)
}

func TestCredentialsStayWithTheConfiguredAddress(t *testing.T) {
	p := project(t, `[servers.crm]
url = "https://crm.example.org/mcp"
headers = { X-Key = "${KEY}" }
oauth = { client_id = "app", client_secret = "${SECRET}" }`)
	own := Describe(p, Server{Name: "crm"})
	expect.Same(t, "the headers", map[string]string{"x-key": "${KEY}"}, own.Headers)
	expect.Same(t, "the client", "app", own.OAuth.ClientID)
	other := Server{Name: "crm", URL: "https://other.example.org/mcp", NoFiles: true, NameTaken: true}
	expect.Same(t, "another address", other, Describe(p, other))
}

func TestTheFoldersThatEndACommandAreItsRoots(t *testing.T) {
	p, other := project(t, ""), t.TempDir()
	s := Describe(p, Server{Name: "files", Map: "filesystem", Command: []string{"server", "--flag", ".", other}})
	expect.Same(t, "the roots", []string{p.Dir, other}, s.Roots)
}

func TestAServerIsKnownByItsCommandUnlessAMapWasChosen(t *testing.T) {
	p := project(t, "[maps.own.tools.git_log]\nharmless = true")
	command := []string{"uvx", "mcp-server-git"}
	expect.Same(t, "under another package's name", "git-reference", Describe(p, Server{Name: "git", Command: command}).Map)
	expect.Same(t, "with a map of its own name", "", Describe(p, Server{Name: "own", Command: command}).Map)
}

func TestAProbeTellsAMissingSignInFromOtherTrouble(t *testing.T) {
	p := project(t, "")
	for status, wantsSignIn := range map[int]bool{http.StatusUnauthorized: true, http.StatusBadGateway: false} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		err := Probe(t.Context(), p, Describe(p, Server{Name: "my crm", URL: server.URL}))
		server.Close()
		if err == nil || errors.Is(err, oauth.ErrSignIn) != wantsSignIn || strings.HasSuffix(err.Error(), "login 'my crm'") != wantsSignIn {
			t.Errorf("HTTP %d: %v", status, err)
		}
	}
}

func TestAChildGetsNoneOfOurCredentials(t *testing.T) {
	const database = "postgres://knotrust:pw@db.example.org/log"
	t.Setenv("DATABASE_URL", database)
	p := project(t, `store = "${DATABASE_URL}"
[servers.crm]
url = "https://crm.example.org/${TENANT}"
headers = { Authorization = "Bearer ${CRM_TOKEN}" }
oauth = { client_id = "app", client_secret = "${CRM_SECRET}" }`)
	env := []string{
		"PATH=/bin", "KNOTRUST_TOKEN=t", "KNOTRUST_HEADER_X=h", "DATABASE_URL=" + database, "COPY=--db " + database,
		"PGPASSWORD=pw", "TENANT=a", "CRM_TOKEN=c", "CRM_SECRET=s", "OWN_KEY=k",
	}
	expect.Same(t, "by default", []string{"PATH=/bin", "OWN_KEY=k"}, Environment(p.Config, env, nil))
	passed := Environment(p.Config, env, []string{"CRM_TOKEN", "KNOTRUST_TOKEN", "DATABASE_URL", "COPY"})
	expect.Same(t, "with pass_env", []string{"PATH=/bin", "CRM_TOKEN=c", "OWN_KEY=k"}, passed)
}
