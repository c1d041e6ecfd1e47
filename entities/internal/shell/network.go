package shell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/entities/internal/gitrepo"
	"github.com/knotrust/knotrust/internal/model"
)

func (c *call) fetch(address word) {
	values, known := address.values()
	if !known {
		c.doubt("the URL " + address.text + " is not known")
	}
	for _, value := range values {
		if path, _, _ := strings.Cut(value, "?"); strings.ContainsAny(strings.Replace(path, "[::1]", "", 1), "{[") || strings.HasPrefix(strings.ToLower(value), "file:") && strings.ContainsAny(value, "{[") {
			c.doubt("the URL " + value + " is a pattern for many")
		} else if c.fresh("u" + value) {
			c.set.URLs = append(c.set.URLs, value)
		}
	}
}

// download checks what curl and wget name by themselves.
func (c *call) download(program string) {
	if program == "wget" && !c.has("-O --output-document --spider") {
		c.doubt("wget writes a file that the server names")
	}
	if slices.ContainsFunc(c.given("-T --upload-file -o --output"), func(w word) bool { return w.contains("{[#") }) ||
		slices.ContainsFunc(c.given("-w --write-out"), func(w word) bool { return strings.Contains(w.text, "%output") }) {
		c.doubt("curl makes file names from this pattern")
	}
	if c.has("-T --upload-file") && slices.ContainsFunc(slices.Concat(c.operands, c.given("--url")), func(w word) bool { return strings.HasPrefix(strings.ToLower(w.text), "file:") }) {
		c.doubt("an upload to a file: URL writes the file")
	}
}

// upload judges data that may name a file: @file, name@file, name=@file or name=<file.
func (c *call) upload(data word) {
	values, known := data.values()
	if !known && !strings.HasPrefix(data.prefix, "{") {
		c.doubt(data.text + " is not known, and could name a file")
	}
	for _, value := range values {
		name, rest, valued := strings.Cut(value, "=")
		_, file, found := strings.Cut(name, "@")
		switch {
		case strings.HasPrefix(value, "{"):
			continue
		case found && valued:
			file += "=" + rest
		case !found && (strings.HasPrefix(rest, "@") || strings.HasPrefix(rest, "<")):
			if file = rest[1:]; strings.ContainsAny(file, `,"\`) {
				c.doubt("the files in " + value + " are not followed")
			}
			file, _, _ = strings.Cut(file, ";")
		}
		if strings.Contains(value, ";headers=") {
			c.doubt("the files in " + value + " are not followed")
		}
		c.reach(literal(file), effect.File{}, "")
	}
}

// ssh handles ssh, and the programs that copy to and from host:path.
func (c *call) ssh(code string) {
	port := ""
	if ports := c.given(map[string]string{"ssh": "-p", "scp": "-P"}[code]); len(ports) > 0 && c.name != "rsync" {
		port = ":" + ports[0].text
	}
	host := func(name word) {
		c.fetch(name.mapped(func(text string) string {
			if strings.Contains(text, "://") {
				return text
			}
			text, _, _ = strings.Cut(text, ":")
			return "ssh://" + text + port
		}))
	}
	operands := c.taken()
	if code == "ssh" {
		if len(operands) > 0 {
			host(operands[0])
		}
		if len(operands) > 1 && operands[1].dashed() {
			c.doubt("ssh reads flags after the host as well")
		}
		return
	}
	local := true
	for i, operand := range operands {
		before, _, colon := strings.Cut(operand.text, ":")
		switch {
		case colon && operand.kind == exact && !strings.Contains(before, "/"):
			host(operand)
			local = false
		case i < len(operands)-1:
			c.reach(operand, effect.File{}, "links")
		default:
			c.use(operand, effect.Write)
			c.doubt("it is not known which files " + c.name + " would write")
		}
	}
	if local {
		c.class = classOther
	}
}

func (c *call) gitURL(address word) {
	if before, _, colon := strings.Cut(address.text, ":"); address.kind == exact && colon && !strings.Contains(before, "/") && before != "file" && !strings.Contains(address.text, "::") {
		if !strings.Contains(address.text, "://") {
			address = literal("ssh://" + strings.Replace(address.text, ":", "/", 1))
		}
		c.fetch(address)
	} else {
		c.doubt("git runs the hooks and helpers that " + address.text + " names")
	}
}

func (l *line) repo(action model.Action, repo effect.Repo) {
	if repo.Action = action; l.fresh("r" + string(action) + " " + repo.Host + "/" + repo.Owner + "/" + repo.Name) {
		l.set.Repos = append(l.set.Repos, repo)
	}
}

// push makes a plain push the capability git.push. Any other stays a networked command.
func (c *call) push() {
	operands := c.taken()
	remote, refspecs := literal(""), []word{literal("")}
	if len(operands) > 0 {
		remote = operands[0]
	}
	if len(operands) > 1 {
		refspecs = operands[1:]
	}
	if remote.kind != exact || remote.contains(":/.") {
		c.gitURL(remote)
		return
	}
	c.trusted = true
	var target effect.Repo
	for _, refspec := range refspecs {
		// The line may change what a short name or the current branch stands for.
		implied := refspec.text == "" || in(refspec.text, "HEAD @")
		if refspec.kind != exact || refspec.is("tag") || c.w.dir == "" || c.refs || c.checkout && implied {
			return
		}
		plain := false
		target, plain = gitrepo.Push(physical(c.w.dir), remote.text, refspec.text, !c.only("-u --set-upstream -q --quiet -v --verbose --progress --porcelain -n --dry-run --atomic ^-C ^--no-pager"))
		if !plain {
			return
		}
	}
	c.class = classVCS
	c.repo(model.Push, target)
}

// github yields the capability of a gh command on its repository.
func (c *call) github() {
	home, _ := gitrepo.Remote(cmp.Or(c.w.dir, "/"), "")
	names := c.given("-R --repo ^-R ^--repo")
	if len(c.operands) > 0 && (c.operands[0].kind != exact && c.operands[0].kind != ident && !c.operands[0].numeric() || strings.Contains(c.operands[0].text, "://") || c.name == "gh repo view") {
		names = c.operands[:1]
	}
	action, repo := c.entry.Repo, home
	if c.name == "gh api" {
		if action = c.apiAction(); len(c.operands) > 0 {
			if _, rest, ok := strings.Cut(c.operands[0].text, "repos/"); ok && !strings.Contains(c.operands[0].text, "://") && !strings.HasPrefix(rest, "{") {
				parts := strings.SplitN(rest, "/", 3)
				names = []word{literal(strings.Join(parts[:min(2, len(parts))], "/"))}
			}
		}
	}
	if len(names) > 0 {
		name := names[len(names)-1]
		var ok bool
		if repo, ok = hosted(name.text); !ok || name.kind != exact {
			c.doubt("the repository " + name.text + " is not known")
		} else if repo.Host != "github.com" && repo.Host != home.Host {
			c.class = classNetwork
		}
	}
	c.repo(action, repo)
}

// hosted reads a repository as gh does: a URL, host/owner/name or owner/name.
func hosted(name string) (effect.Repo, bool) {
	if scheme, rest, ok := strings.Cut(name, "://"); ok {
		parts := strings.SplitN(rest, "/", 4)
		return gitrepo.Parse(scheme + "://" + strings.Join(parts[:min(3, len(parts))], "/"))
	}
	if strings.Count(name, "/") == 1 && !strings.Contains(name, ":") {
		name = "github.com/" + name
	}
	return gitrepo.Parse("https://" + name)
}

func (c *call) apiAction() model.Action {
	methods, fields := c.given("-X --method"), c.given("-f --raw-field -F --field --input")
	if !slices.ContainsFunc(methods, func(w word) bool { return !w.is("GET") }) && (len(methods) > 0 || len(fields) == 0) {
		return model.ReadRemote
	}
	switch text := strings.ToLower(strings.Join(texts(slices.Concat(c.operands, fields)), " ")); {
	case strings.Contains(text, "/merge") || strings.Contains(text, "graphql") && strings.Contains(text, "merge"):
		return model.MergePR
	case strings.Contains(text+" ", "/pulls ") || strings.Contains(text, "createpullrequest"):
		return model.CreatePR
	}
	return model.WriteRemote
}
