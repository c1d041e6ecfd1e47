// Package gitrepo answers questions about a git repository by reading its
// files. It runs nothing.
package gitrepo

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/model"
)

// Repository is a checkout.
type Repository struct {
	// Top is the top of the working tree.
	Top string
	// Embedded is true if git may take a folder on the way to Top for a bare
	// repository, whose configuration is then an ordinary file.
	Embedded bool
	// dir holds this checkout's HEAD; common holds what linked worktrees share.
	dir, common string
}

// Find returns the repository that holds the folder.
func Find(dir string) (Repository, bool) {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	embedded := false
	for top := filepath.Clean(dir); ; top = filepath.Dir(top) {
		embedded = embedded || filepath.Base(top) != ".git" && read(filepath.Join(top, "HEAD")) != ""
		r := Repository{Top: top, Embedded: embedded, dir: filepath.Join(top, ".git")}
		if info, err := os.Stat(r.dir); err == nil {
			if !info.IsDir() {
				r.dir = from(top, strings.TrimPrefix(read(r.dir), "gitdir: "))
			}
			r.common = from(r.dir, read(filepath.Join(r.dir, "commondir")))
			return r, true
		}
		if top == filepath.Dir(top) {
			return Repository{Embedded: embedded}, false
		}
	}
}

// Common returns the folder with the repository's configuration and objects.
func (r Repository) Common() string { return r.common }

func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// read returns the trimmed text of a regular file, or "".
func read(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, _ := os.ReadFile(path) // an unreadable file says as little as a missing one
	return strings.TrimSpace(string(text))
}

// Branch returns the branch that is checked out, or "".
func (r Repository) Branch() string { return r.symbolic(r.dir, "HEAD", "refs/heads/") }

func (r Repository) symbolic(dir, ref, prefix string) string {
	if name, ok := strings.CutPrefix(read(filepath.Join(dir, ref)), "ref: "+prefix); ok {
		return name
	}
	return ""
}

// HasRef reports whether a full name, such as "refs/tags/v1", exists.
func (r Repository) HasRef(ref string) bool {
	return read(filepath.Join(r.common, ref)) != "" ||
		strings.Contains(read(filepath.Join(r.common, "packed-refs"))+"\n", " "+ref+"\n")
}

// Remote returns the hosted repository behind a remote's name or a URL, with no
// Action. With no name it is the one that gh would take.
func Remote(dir, name string) (effect.Repo, bool) {
	if repo, ok := Parse(name); ok {
		return repo, true
	}
	r, ok := Find(dir)
	if !ok {
		return effect.Repo{}, false
	}
	c := r.config()
	if name == "" {
		name = c.mainRemote()
	}
	return Parse(c.last("remote." + name + ".url"))
}

// Push returns where "git push remote branch" would go, with the Action
// git.push. Either name may be empty, and branch may be a refspec. The push is
// plain if it is unforced and surely goes to one branch other than the default.
// The repository has no name if the remote is not a hosted one.
func Push(dir, remote, branch string, force bool) (repo effect.Repo, plain bool) {
	r, ok := Find(dir)
	if !ok {
		return effect.Repo{}, false
	}
	c, current := r.config(), r.Branch()
	for _, key := range []string{"branch." + current + ".pushremote", "remote.pushdefault", "branch." + current + ".remote"} {
		if remote == "" {
			remote = c.last(key)
		}
	}
	if remote == "" {
		remote = "origin"
	}
	urls := c["remote."+remote+".pushurl"]
	if urls == nil {
		urls = c["remote."+remote+".url"]
	}
	if len(urls) == 1 {
		repo, _ = Parse(urls[0])
	} else if _, err := os.Lstat(filepath.Join(r.Top, remote)); len(urls) > 1 || remote != "origin" || err == nil {
		return effect.Repo{}, false // git takes what is no remote for a path or a URL
	}
	repo.Action = model.Push
	if force || c.redirects(remote) {
		return repo, false
	}
	targets := r.targets(c, branch)
	head := r.symbolic(r.common, "refs/remotes/"+remote+"/HEAD", "refs/remotes/"+remote+"/")
	return repo, len(targets) > 0 && !slices.ContainsFunc(targets, func(target string) bool {
		return target == "" || target == head || slices.Contains([]string{"main", "master", "trunk", "HEAD"}, target)
	})
}

// targets returns every remote branch that a refspec may update, or nothing if
// it may do something else.
func (r Repository) targets(c config, refspec string) []string {
	source, target, explicit := strings.Cut(refspec, ":")
	if explicit && source == "" || strings.ContainsAny(refspec, "+*^~{ ") {
		return nil
	}
	if !explicit {
		if target = source; source == "" || source == "HEAD" || source == "@" {
			target = r.Branch()
		}
	}
	target = strings.TrimPrefix(strings.TrimPrefix(target, "refs/heads/"), "heads/")
	if strings.HasPrefix(target, "refs/") || strings.HasPrefix(target, "tags/") ||
		r.HasRef("refs/tags/"+target) || r.HasRef("refs/tags/"+source) {
		return nil
	}
	targets := []string{target}
	// The user's own push.default, which is not read, may send a bare push upstream.
	mode := c.last("push.default")
	if upstream := c.last("branch." + target + ".merge"); upstream != "" && !explicit && (refspec == "" || mode == "upstream" || mode == "tracking") {
		targets = append(targets, strings.TrimPrefix(upstream, "refs/heads/"))
	}
	if refspec == "" && mode == "matching" {
		return nil
	}
	return targets
}

// Parse returns the repository that a URL names, in any form that git takes.
func Parse(address string) (effect.Repo, bool) {
	if !strings.Contains(address, "://") {
		host, path, ok := strings.Cut(address, ":")
		if !ok || strings.Contains(host, "/") || strings.HasPrefix(path, ":") {
			return effect.Repo{}, false
		}
		address = "ssh://" + host + "/" + strings.TrimPrefix(path, "/")
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" {
		return effect.Repo{}, false
	}
	path := strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git")
	at := strings.LastIndexByte(path, '/')
	if at <= 0 || slices.Contains(strings.Split(path, "/"), "..") {
		return effect.Repo{}, false
	}
	return effect.Repo{Host: strings.ToLower(u.Hostname()), Owner: path[:at], Name: path[at+1:]}, true
}
