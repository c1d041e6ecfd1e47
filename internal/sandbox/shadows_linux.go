package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/sandbox/broker"
)

// hostsPrograms are started by name outside the sandbox, by a host or by the person's shell, without anybody's asking.
var hostsPrograms = strings.Fields(`git gh ssh scp gpg curl wget docker kubectl sh bash dash zsh fish env sudo su
	ls cat grep sed awk find xargs head tail wc sort uniq cut tr tee less tar diff
	rm cp mv ln mkdir touch chmod mktemp basename dirname readlink realpath uname id whoami hostname date sleep ps tput`)

var errShadow = errors.New("it is on the PATH, where it would be run in place of a program of the host")

// searchedFolders returns the folders of a PATH, each as written and as it really is. A relative one counts from each of the starts.
func searchedFolders(l *layout, env variables, starts []string) (folders []string) {
	add := func(folder string) {
		resolved, _, _ := l.follow(folder)
		folders = append(folders, filepath.Clean(folder), resolved)
	}
	for _, folder := range filepath.SplitList(env.get("PATH")) {
		if filepath.IsAbs(folder) {
			add(folder)
			continue
		}
		for _, start := range starts {
			add(filepath.Join(start, folder))
		}
	}
	return folders
}

// shadowsNoProgram refuses to put the name of a program of the host on the PATH, as
// in an active virtual environment, or a link that decides what lies there.
func (p *policy) shadowsNoProgram(change broker.Change) bool {
	if change.Operation != broker.Create && change.Operation != broker.Overwrite {
		return true
	}
	named := change.Type != broker.Folder && slices.Contains(p.searched, filepath.Dir(change.Real)) && p.isHostsProgram(change.Real)
	holds := func(folder string) bool { return within(change.Real, folder) }
	linked := change.Type == broker.Symlink && slices.ContainsFunc(p.searched, holds)
	if !named && !linked {
		return true
	}
	p.report.fail(model.WriteFiles, p.idOf(change.Real), model.Forbidden, errShadow)
	return false
}

// ownedByEnvironments matches the programs that a virtual environment is there to replace.
var ownedByEnvironments = pattern(`^(python|pip)[0-9.]*$|^[Aa]ctivate(\.|$)`)

// isHostsProgram reports whether a file in a folder of the PATH would newly take the place of another program.
// Only an install that was allowed may do that, and never for a basic program.
func (p *policy) isHostsProgram(file string) bool {
	name := filepath.Base(file)
	if slices.Contains(hostsPrograms, name) {
		return true
	}
	wasThere := isFile(file) || p.report.changedOlder(p.idOf(file))
	if wasThere || ownedByEnvironments().MatchString(name) || len(p.registries()) > 0 {
		return false
	}
	later := p.searched[slices.Index(p.searched, filepath.Dir(file)):]
	return slices.ContainsFunc(later, func(folder string) bool { return isFile(filepath.Join(folder, name)) })
}

// codeCaches matches the folders in which tools keep compiled code in the host's temporary folder. Inside, they use the private one.
var codeCaches = pattern(`^/(node-compile-cache|v8-compile-cache[^/]*|jest(_[^/]*)?|tsx-[^/]*|jiti|node-jiti|metro-cache)(/|$)`)

var errCodeCache = errors.New("tools outside the sandbox run the code that they find there")

// sparesCodeCaches refuses to write the compiled code of the host's tools.
func (p *policy) sparesCodeCaches(change broker.Change) bool {
	for _, temp := range []string{"/tmp", filepath.Clean(os.TempDir())} {
		rest, inTemp := strings.CutPrefix(change.Real, temp)
		if inTemp && !withinAny(p.checkouts, change.Real) && codeCaches().MatchString(rest) {
			p.report.fail(model.WriteFiles, change.Real, model.Forbidden, errCodeCache)
			return false
		}
	}
	return true
}
