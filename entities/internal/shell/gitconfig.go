package shell

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/credential"
	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/gitrepo"
)

const configWriters = "--add --unset --unset-all --replace-all --remove-section --rename-section"

func (c *call) gitConfig() {
	operands := c.takeOperands()
	verb := ""
	if len(operands) > 0 && operands[0].kind == exact && in(operands[0].text, "get list") {
		verb = operands[0].text
		operands = operands[1:]
	}
	oneKey := len(operands) == 1 && operands[0].kind == exact && operands[0].contains(".")
	reads := verb != "" || oneKey || c.has("--get --get-all --get-regexp -l --list")
	if !reads || c.has(configWriters) {
		c.writeConfig()
		return
	}
	if c.has("--name-only -f --file") {
		return
	}
	c.printsSettings(func(key string) bool {
		if len(operands) == 0 || operands[0].kind != exact {
			return true
		}
		if c.has("--get-regexp") {
			pattern, err := regexp.Compile("(?i)" + operands[0].text)
			return err != nil || pattern.MatchString(key)
		}
		return strings.EqualFold(key, operands[0].text)
	})
}

func (c *call) writeConfig() {
	c.doubt("git's configuration can run programs")
	for _, file := range c.given("-f --file") {
		c.use(file, effect.Write)
	}
	switch r := c.repository(); {
	case c.has("-f --file"):
	case c.has("--global"):
		c.host = true
		c.use(literal(c.env.Home+"/.gitconfig"), effect.Write)
	case r.found():
		c.changesSetup()
		c.use(literal(filepath.Join(r.Common(), "config")), effect.Write)
	}
}

// printsRemotes judges a command that prints the addresses of remotes: with none named, of all.
func (c *call) printsRemotes(remotes []word) {
	c.printsSettings(func(key string) bool {
		rest, isRemote := strings.CutPrefix(key, "remote.")
		named := slices.ContainsFunc(remotes, func(w word) bool { return w.kind != exact || strings.HasPrefix(rest, w.text+".") })
		return strings.HasPrefix(key, "url.") || isRemote && (named || len(remotes) == 0)
	})
}

// printsSettings judges a command that prints some of git's settings. If one
// holds a credential, the command reads the files that git's settings are in.
func (c *call) printsSettings(printed func(key string) bool) {
	r := c.repository()
	load := r.Config
	if !r.found() || c.has("--global") {
		load = gitrepo.UserConfig
	}
	config, err := load()
	c.unchecked(err)
	for _, key := range slices.Sorted(maps.Keys(config)) {
		if !printed(key) || !slices.ContainsFunc(config[key], func(value string) bool { return holdsCredential(key + " = " + value) }) {
			continue
		}
		files := []string{filepath.Join(c.env.Home, ".gitconfig"), filepath.Join(c.env.Home, ".config", "git", "config")}
		if r.found() && !c.has("--global") {
			files = append(files, filepath.Join(r.Common(), "config"))
		}
		for _, file := range slices.DeleteFunc(files, func(file string) bool { return !filepath.IsAbs(file) || !exists(file) }) {
			c.file(effect.File{Path: file, Shelved: true})
		}
		// The setting may also come from a file that no label covers.
		command := effectOf(classUnchecked, c.words)
		command.Why = "it would print a credential from git's configuration"
		command.Hint = "git remote lists the remotes' names, and git config NAME prints one setting"
		c.command(command)
		return
	}
}

func holdsCredential(text string) bool { return credential.InSettings([]byte(text)) }
