package shell

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/gitrepo"
	"github.com/knotrust/knotrust/internal/model"
)

func (l *line) repo(action model.Action, hosted gitrepo.Hosted, branch string, force bool) {
	key := strings.Join([]string{"r", string(action), hosted.Host, hosted.Owner, hosted.Name, branch, strconv.FormatBool(force)}, "\x00")
	if l.isNew(key) {
		repo := effect.Repo{Action: action, Host: hosted.Host, Owner: hosted.Owner, Name: hosted.Name, Branch: branch, Force: force}
		l.set.Repos = append(l.set.Repos, repo)
	}
}

// homeRepo returns the repository that gh takes when none is named.
func (c *call) homeRepo() gitrepo.Hosted {
	r := c.checkoutAt(c.w.dir)
	home, _ := remember(r, "home", func() (gitrepo.Hosted, error) {
		hosted, _ := r.Remote("")
		return hosted, nil
	})
	return home
}

// github yields the capability of a gh command on its repository.
func (c *call) github() {
	names := c.given("-R --repo ^-R ^--repo")
	if len(c.operands) > 0 && !strings.HasPrefix(c.name, "gh search") {
		first := c.operands[0]
		unknown := first.kind != exact && first.kind != ident && !first.numeric()
		if unknown || strings.Contains(first.text, "://") || c.name == "gh repo view" {
			names = c.operands[:1]
		}
	}
	c.repo(c.entry.Repo, c.namedRepo(names), "", false)
	filters := c.given("-q --jq")
	if len(filters) == 1 && in(filters[0].text, ".number .[0].number .[].number .databaseId .[0].databaseId .[].databaseId") {
		c.out = constant(word{kind: number})
	}
}

// namedRepo returns the repository that the last of the names stands for, or the checkout's own.
func (c *call) namedRepo(names []word) gitrepo.Hosted {
	home := c.homeRepo()
	if len(names) == 0 {
		return home
	}
	name := names[len(names)-1]
	repo, ok := hosted(name.text)
	switch {
	case !ok || name.kind != exact:
		c.doubt("the repository " + name.text + " is not known")
	case repo.Host != "github.com" && repo.Host != home.Host:
		c.class = classNetwork
		c.purpose = ""
	}
	return repo
}

// hosted reads a repository as gh does: a URL, host/owner/name or owner/name.
func hosted(name string) (gitrepo.Hosted, bool) {
	if scheme, rest, ok := strings.Cut(name, "://"); ok {
		parts := strings.SplitN(rest, "/", 4)
		return gitrepo.Parse(scheme + "://" + strings.Join(parts[:min(3, len(parts))], "/"))
	}
	if strings.Count(name, "/") == 1 && !strings.Contains(name, ":") {
		name = "github.com/" + name
	}
	return gitrepo.Parse("https://" + name)
}

// githubAPI judges gh api as a read or a write, by its method, its fields and its query.
func (c *call) githubAPI() {
	if len(c.operands) == 0 {
		return
	}
	endpoint := c.endpoint(c.operands[0])
	action := c.restAction(endpoint)
	if endpoint == "graphql" {
		action = c.graphQLAction()
	}
	if action == model.ReadRemote && !strings.Contains(c.operands[0].text, "://") {
		c.purpose = effect.Fetch
	}
	var names []word
	parts := strings.SplitN(endpoint, "/", 5)
	placeholders := len(parts) > 2 && in(parts[1], "{owner} :owner") && in(parts[2], "{repo} :repo")
	if len(parts) > 2 && parts[0] == "repos" && !placeholders {
		name := literal(parts[1] + "/" + parts[2])
		if name.contains(hole + "{") {
			name = word{text: c.operands[0].text}
		}
		names = []word{name}
	}
	repo := c.namedRepo(names)
	c.repo(action, repo, "", false)
	home := c.homeRepo()
	own := strings.EqualFold(repo.Owner+"/"+repo.Name, home.Owner+"/"+home.Name)
	if r := c.checkoutAt(c.w.dir); own && r.found() && len(parts) == 5 && parts[3] == "contents" {
		// The service holds the same files as the checkout.
		f := effect.File{Path: r.Path(strings.ReplaceAll(parts[4], hole, "…")), Shelved: true}
		if action != model.ReadRemote {
			f = effect.File{Path: f.Path, Access: effect.Write, Pushed: true}
		}
		c.file(f)
	}
}

// endpoint returns the path that gh api asks for, with a hole for an end that is not known.
func (c *call) endpoint(operand word) string {
	text := operand.text
	if operand.kind != exact {
		text = operand.prefix + hole
		if strings.Count(strings.Trim(operand.prefix, "/"), "/") < 2 || operand.loose {
			c.doubt("the endpoint " + operand.text + " is not known")
		}
	}
	if _, rest, whole := strings.Cut(text, "://"); whole {
		c.fetch(operand)
		_, text, _ = strings.Cut(rest, "/")
	}
	text, _, _ = strings.Cut(text, "?")
	text, _, _ = strings.Cut(text, "#")
	if plain, err := url.PathUnescape(text); err == nil {
		text = plain
	}
	return strings.TrimPrefix(path.Clean("/"+text), "/")
}

func (c *call) restAction(endpoint string) model.Action {
	methods := c.given("-X --method")
	writes := slices.ContainsFunc(methods, func(w word) bool { return w.kind != exact || !in(strings.ToUpper(w.text), "GET HEAD") })
	posts := len(methods) == 0 && c.has("-f --raw-field -F --field --input")
	overridden := slices.ContainsFunc(c.given("-H --header"), func(w word) bool {
		return w.kind != exact || strings.Contains(strings.ToLower(w.text), "method")
	})
	if !writes && !posts && !overridden {
		return model.ReadRemote
	}
	if strings.Contains(endpoint, hole) {
		endpoint = c.operands[0].text
	}
	switch last := strings.ToLower(path.Base(endpoint)); {
	case in(last, "merge merges merge-upstream"):
		return model.MergePR
	case last == "pulls":
		return model.CreatePR
	}
	return model.WriteRemote
}

// mutation finds the keyword without which a GraphQL document changes nothing.
var mutation = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\bmutation\b`) })

func (c *call) graphQLAction() model.Action {
	known := !c.has("--input")
	query := ""
	for _, field := range c.given("-f --raw-field -F --field") {
		text, isQuery := strings.CutPrefix(field.text, "query=")
		switch {
		case isQuery:
			query += text
			known = known && field.kind == exact && !strings.HasPrefix(text, "@")
		case field.kind != exact && !strings.Contains(field.prefix, "="):
			known = false
		}
	}
	if known && !mutation().MatchString(query) {
		return model.ReadRemote
	}
	query = strings.ToLower(query)
	switch {
	case strings.Contains(query, "mergepullrequest") || strings.Contains(query, "automerge") ||
		strings.Contains(query, "mergebranch") || strings.Contains(query, "enqueuepullrequest"):
		return model.MergePR
	case strings.Contains(query, "createpullrequest"):
		return model.CreatePR
	}
	return model.WriteRemote
}
