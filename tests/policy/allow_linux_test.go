package policy

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
	"github.com/knotrust/knotrust/internal/testenv/realhost"
)

func TestWithTheRealClaudeAURLAsksOnce(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	page := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the page") })
	site, otherSite := httptest.NewServer(page), httptest.NewServer(page)
	defer site.Close()
	defer otherSite.Close()
	w := testenv.Bare(t)
	before := run(w, "git", "status", "--porcelain", "--ignored").Stdout
	w.Must("init", "--user")
	w.Must("install", "claude", "--user")
	const settings = "../home/.config/knotrust/knotrust.toml"
	w.Write(settings, w.Read(settings)+"\n[approvals]\nhold = \"1s\"\n")

	host := realhost.Claude
	fetch := func(server *httptest.Server) realhost.Call { return host.Shell("curl -s " + server.URL + "/a") }
	var allowed testenv.Output
	afterAllow := realhost.Later(func([]string) realhost.Call {
		allowed = w.Run("allow", "--yes")
		return fetch(site)
	})
	host.Play(t, w,
		host.Shell("cat .env").Gives("secrets.read"),
		fetch(site).Gives("needs a person's approval"),
		afterAllow.Gives("the page"),
		fetch(site).Gives("the page"),
		fetch(otherSite).Gives("needs a person's approval"),
	)
	ends(t, allowed, 0, "The rule is in force")
	expect.Same(t, "the repository", before, run(w, "git", "status", "--porcelain", "--ignored").Stdout)
}
