package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/sandbox/broker"
	"github.com/knotrust/knotrust/internal/sandbox/cell"
)

// privateTemp is the TMPDIR inside. It holds the workspace's own temporary folder, and is empty outside.
func privateTemp() string { return "/tmp/knotrust-" + strconv.Itoa(os.Geteuid()) }

// layOut decides what the command sees, and notes which of that every program may read.
func (p *policy) layOut(c Command, s storage, cacheLayers layers) *layout {
	l := newLayout()
	p.system = l.showSystem(c)
	for _, checkout := range p.checkouts {
		l.show(checkout, cell.ReadWrite)
	}
	if p.git != nil {
		l.show(p.git.Common(), cell.ReadWrite)
		l.show(p.git.Top, cell.ReadWrite)
	}
	home, links, _ := l.follow(p.home)
	p.home = home
	l.addLinks(links)
	p.searched = searchedFolders(l, c.Env, append([]string{c.Dir}, p.checkouts...))
	p.showTools(l, c)
	p.showLabelled(l)
	p.showNamed(l)
	if _, shown := l.parts[home]; !shown && home != "/" && !withinAny(p.checkouts, home) {
		l.hide(home)
	}
	p.showTemp(l, s)
	p.showCaches(l, variables(c.Env), s, cacheLayers)
	p.hideState(l, s)
	dir, links, _ := l.follow(c.Dir)
	l.addLinks(links)
	_, isPart := l.parts[dir]
	if outer, nested := l.above(dir); dir != "/" && !isPart && (!nested || !outer.showsHost()) {
		l.hide(dir)
	}
	return l
}

// hideState comes last, so that nothing else can show a part of the state folder.
func (p *policy) hideState(l *layout, s storage) {
	for target := range l.parts {
		if within(s.state, target) {
			delete(l.parts, target)
		}
	}
	if outer, nested := l.above(s.state); nested && outer.showsHost() {
		l.hide(s.state)
	}
}

func (p *policy) showTools(l *layout, c Command) {
	for _, path := range toolchains(variables(c.Env), p.home) {
		resolved, links, found := l.follow(path)
		// The agent could have put a link where it writes, to have what it leads to taken for a tool.
		planted := slices.ContainsFunc(links, func(link string) bool { return withinAny(p.checkouts, link) || p.isTemp(link) })
		if found && !planted && !within(resolved, p.home) && !withinAny(p.checkouts, resolved) {
			p.give(l.show(path, cell.ReadOnly), withinAny(p.system, resolved))
		}
	}
	for _, path := range c.Readable {
		p.give(l.show(path, cell.ReadOnly), false)
	}
}

func (p *policy) give(path string, already bool) {
	if path != "" && !already && !withinAny(p.tools, path) {
		p.tools = append(p.tools, path)
	}
}

func (p *policy) isTemp(path string) bool {
	inTemp := withinAny([]string{"/tmp", "/var/tmp", os.TempDir()}, path)
	return inTemp && !within(p.home, path)
}

// showLabelled shows where the labels' globs start, if the caller may go there.
func (p *policy) showLabelled(l *layout) {
	for label, starts := range p.places.Labelled {
		for _, start := range starts {
			resolved, _, found := l.follow(start)
			switch {
			case !found:
			case label == model.Readable:
				if !slices.Contains(p.places.Labelled[model.Scratch], start) { // the temporary folders are both
					l.show(start, cell.ReadOnly)
				}
			case label != model.Scratch || p.mayUse(resolved):
				p.showWide(l, start, cell.ReadWrite)
			}
		}
	}
}

// mayUse reports whether the policy lets the caller make and read a file in a folder.
func (p *policy) mayUse(folder string) bool {
	for _, action := range []model.Action{model.ReadFiles, model.WriteFiles} {
		answer, err := p.inside.Screen(entities.Access{Action: action, Path: filepath.Join(folder, "x")})
		if err != nil || len(answer.Objections) > 0 {
			return false
		}
	}
	return true
}

// showWide shows a path, with the home folder if that lies in it and is not just in temp.
func (p *policy) showWide(l *layout, path string, kind cell.MountKind) {
	if shown := l.show(path, kind); within(shown, p.home) && !p.isTemp(shown) {
		l.show(p.home, kind)
	}
}

// absoluteText finds the literal start of each absolute path in a policy.
var absoluteText = pattern(`"(/[^"*\\]+)`)

// showNamed shows the paths that the call, a grant or a permit names.
func (p *policy) showNamed(l *layout) {
	read := slices.Clone(p.places.Granted[model.ReadFiles])
	written := slices.Clone(p.places.Granted[model.WriteFiles])
	for _, allowed := range p.warrant.Allowed {
		if allowed.Action == model.WriteFiles {
			written = append(written, allowed.ID)
		} else if allowed.Action.OnFiles() {
			read = append(read, allowed.ID)
		}
	}
	for _, rule := range p.inside.Rules().Set.Policies() {
		for _, match := range absoluteText().FindAllStringSubmatch(rule.Text, -1) {
			if !rule.Forbid {
				p.showWide(l, match[1], cell.ReadWrite)
			}
		}
	}
	for _, path := range read {
		p.showWide(l, path, cell.ReadOnly)
	}
	for _, path := range written {
		if filepath.IsAbs(path) && !isKernels(path) {
			l.showFolderOf(path)
			p.showWide(l, path, cell.ReadWrite)
		}
	}
}

// showTemp gives the sandbox a /tmp of its own, unless the policy lets it use the host's.
func (p *policy) showTemp(l *layout, s storage) {
	tmp, _, _ := l.follow("/tmp")
	if _, shared := l.parts[tmp]; shared {
		_ = os.Mkdir(privateTemp(), 0o700) // if it is neither there nor made, the mount says so
	} else {
		tmp = "/tmp"
		l.put(broker.Direct, cell.Mount{Kind: cell.Scratch, Target: tmp})
	}
	l.put(broker.Direct, cell.Mount{Kind: cell.ReadWrite, Target: filepath.Join(tmp, filepath.Base(privateTemp())), Source: s.temp()})
}

func (p *policy) showCaches(l *layout, env variables, s storage, from layers) {
	for _, c := range caches(env, p.home) {
		if !filepath.IsAbs(c.path) {
			continue
		}
		resolved, links, found := l.follow(c.path)
		holds := func(path string) bool { return within(resolved, path) }
		planted := slices.ContainsFunc(links, func(link string) bool { return withinAny(p.checkouts, link) || p.isTemp(link) })
		switch {
		case !found && !c.usual || planted || isKernels(resolved):
		case holds(p.home) || holds(s.state) || holds(privateTemp()) || slices.ContainsFunc(p.checkouts, holds):
		case withinAny(p.checkouts, resolved): // then it is the project's, and judged as such
		default:
			c.path = resolved
			l.addLinks(links)
			l.addCache(c, found, from)
			if !c.blank {
				p.caches = append(p.caches, resolved)
			}
		}
	}
}
