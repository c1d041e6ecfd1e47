package gitrepo

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Hosted is a repository on a hosting service.
type Hosted struct{ Host, Owner, Name string }

// Parse returns the repository that a URL names, in any form that git takes.
func Parse(address string) (Hosted, bool) {
	hosted, ok := parseURL(address)
	if !ok || hosted.Owner == "" {
		return Hosted{}, false
	}
	return hosted, true
}

// parseURL also takes a repository that has no owner.
func parseURL(address string) (Hosted, bool) {
	if !strings.Contains(address, "://") {
		host, path, ok := strings.Cut(address, ":")
		if !ok || strings.Contains(host, "/") || strings.HasPrefix(path, ":") {
			return Hosted{}, false
		}
		address = "ssh://" + host + "/" + strings.TrimPrefix(path, "/")
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" {
		return Hosted{}, false
	}
	path := strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git")
	if slices.Contains(strings.Split(path, "/"), "..") {
		return Hosted{}, false
	}
	return hostedAt(strings.ToLower(u.Hostname()), path), true
}

func hostedAt(host, path string) Hosted {
	at := strings.LastIndexByte(path, '/')
	return Hosted{Host: host, Owner: path[:max(at, 0)], Name: path[at+1:]}
}

// Destination names where a push to a remote or a path goes. A folder on this
// machine has no host, and its parent for an owner. A remote with several addresses,
// or an unreadable one, has only its own name. It is empty if there is no such remote.
func (r Repository) Destination(remote string) Hosted {
	urls := r.URLs(remote, true)
	if len(urls) == 0 {
		if !strings.ContainsAny(remote, "/.:") {
			return Hosted{}
		}
		urls = []string{remote}
		remote = "" // an address may hold a credential
	}
	if len(urls) > 1 {
		return Hosted{Name: remote}
	}
	folder := strings.TrimPrefix(urls[0], "file://")
	if filepath.IsAbs(folder) || !strings.Contains(folder, ":") {
		return hostedAt("", strings.TrimPrefix(filepath.ToSlash(follow(r.Top, folder)), "/"))
	}
	if hosted, ok := parseURL(urls[0]); ok {
		return hosted
	}
	return Hosted{Name: remote}
}

// Remote returns the hosted repository behind a URL, or behind a remote of the
// checkout that holds dir. With no name it is the one that gh would take.
func Remote(dir, name string) (Hosted, bool) {
	if hosted, ok := Parse(name); ok {
		return hosted, true
	}
	r, _ := Find(dir)
	return r.Remote(name)
}

// Remote returns the hosted repository behind a remote. With no name it is the
// one that gh would take.
func (r Repository) Remote(name string) (Hosted, bool) {
	config, err := r.Config()
	if err != nil {
		return Hosted{}, false
	}
	urls := r.URLs(cmp.Or(name, config.mainRemote()), false)
	if len(urls) == 0 {
		return Hosted{}, false
	}
	return Parse(urls[0])
}

// URLs returns where a remote is fetched from, or pushed to. It is empty for a name that is no remote.
func (r Repository) URLs(remote string, push bool) []string {
	config, _ := r.Config() // with none, there is no remote
	urls := config["remote."+remote+".url"]
	if own := config["remote."+remote+".pushurl"]; push && own != nil {
		urls = own
	}
	if len(urls) == 0 || len(config.Subsections("url")) == 0 {
		return urls
	}
	args := []string{"remote", "get-url", "--all"}
	if push {
		args = append(args, "--push")
	}
	return strings.Split(r.line(append(args, "--", remote)...), "\n")
}

// mainRemote returns the remote set by "gh repo set-default", or else the first in gh's order.
func (c Config) mainRemote() string {
	remotes := c.Subsections("remote")
	for _, name := range remotes {
		if c.Last("remote."+name+".gh-resolved") != "" {
			return name
		}
	}
	for _, name := range append([]string{"upstream", "github", "origin"}, remotes...) {
		if c.Last("remote."+name+".url") != "" {
			return name
		}
	}
	return ""
}

// Branch returns the branch that is checked out, or "".
func (r Repository) Branch() string {
	return strings.TrimPrefix(r.line("symbolic-ref", "--quiet", "HEAD"), "refs/heads/")
}

// Push is what one refspec of "git push" would do.
type Push struct {
	// Hosted is the remote's [Repository.Destination].
	Hosted
	// Remote is the remote's name.
	Remote string
	// Source is the revision that is sent. It is empty for a deletion.
	Source string
	// Branch is the remote branch that changes, or "" if that is not one known branch.
	Branch string
	// Force is true if the refspec or the configuration may discard what the remote has.
	Force bool
	// Wide is true if more may be sent than Source.
	Wide bool
	// Plain is true for an unforced push to one branch other than the default.
	Plain bool
}

// Push returns what "git push remote refspec" would do. Either may be empty.
func (r Repository) Push(remote, refspec string) (Push, error) {
	config, err := r.Config()
	if err != nil {
		return Push{}, err
	}
	current := r.Branch()
	remote = cmp.Or(remote, config.Last("branch."+current+".pushremote"), config.Last("remote.pushdefault"))
	remote = cmp.Or(remote, config.Last("branch."+current+".remote"), "origin")
	p := Push{Remote: remote, Hosted: r.Destination(remote)}
	urls := r.URLs(remote, true)

	refspec, p.Force = strings.CutPrefix(refspec, "+")
	source, target, explicit := strings.Cut(refspec, ":")
	configured := config["remote."+remote+".push"]
	mirror := config.True("remote." + remote + ".mirror")
	matching := refspec == ":" || refspec == "" && config.Last("push.default") == "matching"
	deletes := explicit && source == "" && !matching
	forced := slices.ContainsFunc(configured, func(spec string) bool { return strings.HasPrefix(spec, "+") })
	p.Force = p.Force || mirror || deletes || forced && !explicit
	p.Wide = mirror || matching || strings.Contains(refspec, "*") || len(configured) > 0 && !explicit
	if !deletes {
		p.Source = cmp.Or(source, "HEAD")
	}
	if p.Wide {
		return p, nil
	}
	if !explicit {
		target = config.impliedTarget(source, current)
	}
	p.Branch = r.branchNamed(source, target)

	// Git takes a name that is no remote for a path.
	_, err = os.Lstat(r.Path(remote))
	known := len(urls) == 1 || len(urls) == 0 && remote == "origin" && err != nil
	p.Plain = known && !p.Force && p.Branch != "" && !r.isDefault(remote, p.Branch) && !config.True("push.followtags")
	return p, nil
}

// impliedTarget returns the remote branch for a refspec with no colon.
func (c Config) impliedTarget(source, current string) string {
	branch := source
	if source == "" || source == "HEAD" || source == "@" {
		branch = current
	}
	if mode := c.Last("push.default"); mode == "upstream" || mode == "tracking" {
		return cmp.Or(c.Last("branch."+branch+".merge"), branch)
	}
	return branch
}

// branchNamed returns the branch that the target of a refspec names, or "" if it may be a tag.
func (r Repository) branchNamed(source, target string) string {
	branch := strings.TrimPrefix(strings.TrimPrefix(target, "refs/heads/"), "heads/")
	if strings.HasPrefix(branch, "refs/") || strings.HasPrefix(branch, "tags/") || strings.ContainsAny(branch, "^~{ ") {
		return ""
	}
	tags := strings.Fields(r.line("for-each-ref", "--format=%(refname:strip=2)", "refs/tags/"+branch, "refs/tags/"+cmp.Or(source, branch)))
	if slices.Contains(tags, branch) || slices.Contains(tags, source) {
		return ""
	}
	return branch
}

func (r Repository) isDefault(remote, branch string) bool {
	prefix := "refs/remotes/" + remote + "/"
	return slices.Contains([]string{"main", "master", "trunk", "HEAD"}, branch) ||
		r.line("symbolic-ref", "--quiet", prefix+"HEAD") == prefix+branch
}
