package sandbox

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/knotrust/knotrust/internal/sandbox/broker"
	"github.com/knotrust/knotrust/internal/sandbox/cell"
)

// cachedByTools are the folders in ~/.cache whose content the sandbox may read.
var cachedByTools = []string{
	"go-build", "golangci-lint", "staticcheck", "pip", "uv", "pypoetry", "pre-commit", "yarn", "pnpm", "node", "node-gyp", "deno",
	"ccache", "sccache", "zig", "composer",
}

// cache is a folder that tools write. Inside, their changes go to a layer that nothing outside reads.
type cache struct {
	path string
	// usual is true if the folder is there inside even when the host lacks it.
	usual bool
	// blank hides what the host has in it.
	blank bool
}

func caches(env variables, home string) []cache {
	or := func(variable, fallback string) string { return cmp.Or(env.get(variable), fallback) }
	general := or("XDG_CACHE_HOME", home+"/.cache")
	goPath := filepath.SplitList(or("GOPATH", home+"/go"))[0]
	cargo := or("CARGO_HOME", home+"/.cargo")
	gradle := or("GRADLE_USER_HOME", home+"/.gradle")
	all := []cache{
		{path: general, usual: true, blank: true},
		{path: or("XDG_CONFIG_HOME", home+"/.config") + "/go/telemetry", usual: true, blank: true},
		{path: env.get("GOCACHE"), usual: true},
		{path: or("GOMODCACHE", goPath+"/pkg/mod"), usual: true},
		{path: goPath + "/pkg/sumdb", usual: true},
		{path: or("npm_config_cache", or("NPM_CONFIG_CACHE", home+"/.npm")), usual: true},
		{path: cargo + "/registry", usual: exists(cargo)},
		{path: cargo + "/git", usual: exists(cargo)},
		{path: env.get("PIP_CACHE_DIR"), usual: true},
		{path: env.get("UV_CACHE_DIR"), usual: true},
		{path: or("XDG_DATA_HOME", home+"/.local/share") + "/pnpm/store"},
		{path: home + "/.yarn/berry"},
		{path: home + "/.bun/install/cache"},
		{path: home + "/.m2/repository"},
		{path: home + "/.nuget/packages"},
		{path: gradle + "/caches"}, {path: gradle + "/wrapper"}, {path: gradle + "/native"}, {path: gradle + "/.tmp"},
		{path: gradle + "/daemon", blank: true},
	}
	for _, name := range cachedByTools {
		all = append(all, cache{path: general + "/" + name})
	}
	return all
}

// addCache mounts a cache at its real path.
func (l *layout) addCache(c cache, found bool, from layers) {
	digest := sha256.Sum256([]byte(c.path))
	name := fmt.Sprintf("%s-%x", filepath.Base(c.path), digest[:4])
	own := filepath.Join(from.own, name)
	var lower []string
	for _, other := range from.others {
		if changes := filepath.Join(other, name) + cell.Changes; exists(changes) {
			lower = append(lower, changes)
		}
	}
	access := broker.Direct
	if found && !c.blank {
		access = broker.Cached
		lower = append(lower, c.path)
	}
	if len(lower) > 0 {
		l.put(access, cell.Mount{Kind: cell.Layered, Target: c.path, Source: own, Lower: lower, Optional: true})
		return
	}
	if os.MkdirAll(own+cell.Changes, 0o700) == nil { // otherwise tools find no cache, and say so
		l.put(broker.Direct, cell.Mount{Kind: cell.ReadWrite, Target: c.path, Source: own + cell.Changes, Optional: true})
	}
}
