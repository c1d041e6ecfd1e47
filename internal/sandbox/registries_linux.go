package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/model"
)

// ecosystem says where some installers fetch from.
type ecosystem struct {
	programs, hosts []string
	// variables and files may name other registries. A file starts at the home folder, or with "./" at the workspace.
	variables, files []string
}

var ecosystems = []ecosystem{
	{
		programs:  []string{"npm", "npx", "pnpm", "pnpx", "yarn", "bun", "bunx", "corepack"},
		hosts:     []string{"registry.npmjs.org", "registry.yarnpkg.com"},
		variables: []string{"npm_config_registry", "NPM_CONFIG_REGISTRY", "YARN_REGISTRY", "COREPACK_NPM_REGISTRY"},
		files:     []string{".npmrc", ".yarnrc", ".yarnrc.yml", "./.npmrc", "./.yarnrc.yml", "/etc/npmrc", "/usr/etc/npmrc"},
	},
	{
		programs:  []string{"pip", "pip3", "python", "python3", "uv", "uvx", "pipx", "poetry", "pipenv", "pdm"},
		hosts:     []string{"pypi.org", "files.pythonhosted.org"},
		variables: []string{"PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX"},
		files:     []string{".config/pip/pip.conf", ".pip/pip.conf", "/etc/pip.conf"},
	},
	{
		programs:  []string{"go"},
		hosts:     []string{"proxy.golang.org", "sum.golang.org"},
		variables: []string{"GOPROXY"},
		files:     []string{".config/go/env"},
	},
	{programs: []string{"cargo"}, hosts: []string{"index.crates.io", "static.crates.io"}, files: []string{".cargo/config.toml"}},
	{programs: []string{"bundle", "gem"}, hosts: []string{"rubygems.org", "index.rubygems.org"}},
	{programs: []string{"composer"}, hosts: []string{"repo.packagist.org"}},
	{
		programs: []string{"mvn", "mvnw", "gradle", "gradlew"},
		hosts:    []string{"repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org"},
	},
	{programs: []string{"dotnet"}, hosts: []string{"api.nuget.org"}},
}

var (
	registryLine = pattern(`(?im)^[^#;=\n]*(registry|index|goproxy)[^=\n]*[=: ].*$`)
	webAddress   = pattern(`https?://[^\s"',|]+`)
)

// findRegistries returns the registries of the installers that the call's decision allowed.
func (p *policy) findRegistries() (registries []endpoint) {
	for _, system := range ecosystems {
		installs := slices.ContainsFunc(p.warrant.Allowed, func(a gate.Allowance) bool {
			program, _, _ := strings.Cut(a.ID, " ")
			return a.Action == model.RunNetworked && slices.Contains(system.programs, filepath.Base(program))
		})
		if !installs {
			continue
		}
		for _, host := range system.hosts {
			registries = append(registries, endpoint{host, 443})
		}
		for _, address := range webAddress().FindAllString(p.registrySettings(system), -1) {
			if e, ok := endpointOf(address); ok {
				registries = append(registries, e)
			}
		}
	}
	return registries
}

func (p *policy) registrySettings(system ecosystem) string {
	var texts []string
	for _, name := range system.variables {
		texts = append(texts, p.env.get(name))
	}
	for _, file := range system.files {
		if strings.HasPrefix(file, "./") {
			file = filepath.Join(p.checkouts[0], file)
		} else if !filepath.IsAbs(file) {
			file = filepath.Join(p.home, file)
		}
		text, _ := os.ReadFile(file) // most are missing
		texts = append(texts, registryLine().FindAllString(string(text), -1)...)
	}
	return strings.Join(texts, "\n")
}
