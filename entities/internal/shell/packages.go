package shell

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
)

// forges are the hosts behind npm's short forms, such as github:owner/name.
var forges = map[string]string{"github": "github.com", "gist": "gist.github.com", "gitlab": "gitlab.com", "bitbucket": "bitbucket.org"}

// dependency judges a package to install: a name in the registry, an address, or a path.
func (c *call) dependency(spec word) {
	values, known := spec.values()
	if !known {
		c.doubt("the package " + spec.text + " is not known")
	}
	for _, value := range values {
		if address := packageAddress(value); address != "" {
			c.fetch(literal(address))
		} else if _, path, local := strings.Cut(value, "file:"); local {
			c.source(literal(strings.TrimPrefix(path, "//")))
		} else if strings.HasPrefix(value, ".") || filepath.IsAbs(value) {
			c.source(literal(strings.Split(value, "[")[0]))
		} else if owner, _, short := strings.Cut(value, "/"); short && !strings.ContainsAny(owner, "@:") && !exists(c.w.path(owner)) {
			c.fetch(literal("https://github.com/" + value))
		}
	}
}

// packageAddress returns the URL in a package's specification, which may start with "name@".
func packageAddress(spec string) string {
	if before, after, found := strings.Cut(spec, "://"); found {
		scheme := before[strings.LastIndexAny(before, "@+ =")+1:]
		if scheme == "file" {
			return ""
		}
		return scheme + "://" + strings.Fields(after + " /")[0]
	}
	before, after, found := strings.Cut(spec, ":")
	host := before[strings.LastIndexByte(before, '@')+1:]
	switch {
	case found && forges[host] != "":
		return "https://" + forges[host] + "/" + after
	case found && strings.Contains(host, ".") && !strings.Contains(host, "/"):
		return "ssh://" + host + "/" + after
	}
	return ""
}

// module judges a Go package to get, whose path starts with the host that serves it.
func (c *call) module(spec word) {
	values, known := spec.values()
	if !known && spec.kind != ident {
		c.doubt("the package " + spec.text + " is not known")
	}
	for _, value := range values {
		name, _, _ := strings.Cut(value, "@")
		host, _, _ := strings.Cut(name, "/")
		if strings.Contains(host, ".") && !strings.HasPrefix(host, ".") {
			c.fetch(literal("https://" + strings.TrimSuffix(name, "/...")))
		}
	}
}

// goQuery handles the go commands that only look, unless they are given a version to look up.
func (c *call) goQuery() {
	for _, operand := range c.operands {
		if operand.contains("@") || c.class == classNetwork {
			c.class = classNetwork
			c.purpose = effect.Install
			c.module(operand)
		}
	}
	local := !slices.ContainsFunc(c.operands, func(w word) bool { return w.kind != exact || !strings.HasPrefix(w.text, ".") })
	if c.name == "go list" && len(c.flags) == 0 && local {
		c.out = constant(word{kind: ident})
	}
}

// goEnv works out where go env says that modules are, if nothing moves them from their usual place.
func (c *call) goEnv() {
	usual := map[string]string{"GOPATH": "/go", "GOMODCACHE": "/go/pkg/mod"}
	if len(c.flags) > 0 || len(c.operands) != 1 || c.operands[0].kind != exact || usual[c.operands[0].text] == "" || c.env.Home == "" {
		return
	}
	config, _ := os.UserConfigDir()
	saved, _ := os.ReadFile(filepath.Join(config, "go", "env")) // most users have none
	for _, name := range []string{"GOPATH", "GOMODCACHE", "GOENV"} {
		if os.Getenv(name) != "" || strings.Contains(string(saved), name) {
			return
		}
	}
	c.out = constant(literal(c.env.Home + usual[c.operands[0].text]))
}

// fetchers run a package's program, and first download it if the project lacks it.
var fetchers = []string{"npx ", "bunx ", "bun x ", "npm exec "}

// checkInstalled doubts npx and its like, unless the program is in node_modules.
// What they would download need not even be the tool that the table describes.
func (c *call) checkInstalled() {
	for _, fetcher := range fetchers {
		rest, fetches := strings.CutPrefix(c.name, fetcher)
		if !fetches || c.has("^--no-install ^--no ^--offline") {
			continue
		}
		tool, _, _ := strings.Cut(rest, " ")
		for dir := c.w.dir; dir != ""; dir = filepath.Dir(dir) {
			if exists(filepath.Join(dir, "node_modules", ".bin", filepath.Base(tool))) {
				return
			}
			if dir == filepath.Dir(dir) {
				break
			}
		}
		c.doubt(tool + " is not in node_modules, so " + fetcher + "would download a package of that name")
		c.hint = "install the project's dependencies first"
	}
}
