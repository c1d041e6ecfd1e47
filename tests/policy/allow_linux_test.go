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
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "the page ", r.URL.Path) }))
	defer site.Close()
	w := testenv.Bare(t)
	before := run(w, "git", "status", "--porcelain", "--ignored").Stdout
	w.Must("init", "--user")
	w.Must("install", "claude", "--user")
	const settings = "../home/.config/knotrust/knotrust.toml"
	w.Write(settings, w.Read(settings)+"\n[approvals]\nhold = \"1s\"\n")

	host := realhost.Claude
	fetch := func(path string) realhost.Call { return host.Shell("curl -s " + site.URL + path) }
	var allowed testenv.Output
	afterAllow := realhost.Later(func([]string) realhost.Call {
		allowed = w.Run("allow", "--yes")
		return fetch("/a")
	})
	host.Play(t, w,
		host.Shell("cat .env").Gives("secrets.read"),
		fetch("/a").Gives("It is pending"),
		afterAllow.Gives("the page /a"),
		fetch("/a").Gives("the page /a"),
		fetch("/b").Gives("It is pending"),
	)
	ends(t, allowed, 0, "The rule is in force")
	expect.Same(t, "the repository", before, run(w, "git", "status", "--porcelain", "--ignored").Stdout)
}
