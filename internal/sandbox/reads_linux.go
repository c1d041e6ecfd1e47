package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/sandbox/broker"
)

// hiddenEnv is what an ignored env file reads as. Many tools stop at one that they cannot open.
const hiddenEnv = "# knotrust hides this file in the sandbox.\n"

const systemGitSettings = "/etc/gitconfig"

// Read judges a read or a listing.
func (p *policy) Read(r broker.Read) broker.Reading {
	if r.Links > 1 && r.Type == broker.Regular {
		if secret := p.secrets.otherNameOf(r); secret != "" && !p.mayRead(broker.Path{Real: secret}, false) {
			return broker.Reading{}
		}
	}
	if r.Real == systemGitSettings && !r.Public { // git stops at settings that it cannot open
		return broker.Reading{StandIn: withoutCredentials(r.Real)}
	}
	access, given := p.readAccess(r.Path, r.Public)
	answer, _ := p.inside.Screen(access) // a program that runs keeps reading by the last rules that it had
	objections := p.readObjections(access, answer, given)
	if len(objections) == 0 {
		return broker.Reading{Allowed: p.noteSecret(access, answer), StandIn: p.secrets.excludes(r)}
	}
	onlySecret := answer.Has(model.Secret) && !slices.ContainsFunc(objections, func(o judge.Objection) bool {
		return o.Action == model.ReadFiles && (o.Forbidden || !given)
	})
	if onlySecret && p.isToolSettings(r.Real) {
		return broker.Reading{StandIn: withoutCredentials(r.Real)}
	}
	if onlySecret && p.secrets.gitOnlyCompares(r) || p.appeal(access, answer, objections) {
		return broker.Reading{Allowed: true}
	}
	if onlySecret && isEnvFile(r.Real) && p.ignored.has(r.Real, false) {
		return broker.Reading{StandIn: []byte(hiddenEnv)}
	}
	return broker.Reading{}
}

// mayRead judges the content of a file that gets another name, or has one.
func (p *policy) mayRead(file broker.Path, public bool) bool {
	access, given := p.readAccess(file, public)
	answer, _ := p.inside.Screen(access)
	objections := p.readObjections(access, answer, given)
	if len(objections) == 0 {
		return p.noteSecret(access, answer)
	}
	return p.appeal(access, answer, objections)
}

// readAccess describes a read. given is true where every program may read without a permit.
func (p *policy) readAccess(file broker.Path, public bool) (access entities.Access, given bool) {
	access = entities.Access{Action: model.ReadFiles, Path: file.Real, Aliases: file.Aliases, Exists: true, Folder: file.Type == broker.Folder}
	if p.git != nil && within(p.git.Common(), file.Real) {
		access.Foreign = within(p.git.Common()+"/objects", file.Real)
		return access, true
	}
	if withinAny(p.checkouts, file.Real) {
		return access, false
	}
	inSystem := public && withinAny(p.system, file.Real) && (!within(p.home, file.Real) || p.home == "/")
	access.Foreign = inSystem || withinAny(p.caches, file.Real)
	return access, access.Foreign || withinAny(p.tools, file.Real) || p.isGitFile(file)
}

// isGitFile reports whether git needs a file that lies above a workspace in a folder of the repository.
func (p *policy) isGitFile(file broker.Path) bool {
	if p.git == nil || !within(p.git.Top, file.Real) {
		return false
	}
	return file.Type == broker.Folder || slices.Contains([]string{".git", ".gitignore", ".gitattributes"}, filepath.Base(file.Real))
}

func (p *policy) readObjections(access entities.Access, answer judge.Screening, given bool) []judge.Objection {
	objections := p.standing(answer)
	given = given || answer.Has(model.Readable)
	cached := access.Foreign && withinAny(p.caches, access.Path)
	return slices.DeleteFunc(objections, func(o judge.Objection) bool {
		return !o.Forbidden && (cached || given && o.Action == model.ReadFiles)
	})
}

// noteSecret records the allowed reading of a secret, unless the call's own decision has.
func (p *policy) noteSecret(access entities.Access, answer judge.Screening) bool {
	if access.Folder || !answer.Has(model.Secret) || withinAny(p.caches, access.Path) {
		return true
	}
	p.mu.Lock()
	recorded := p.allowed[gate.Allowance{Action: model.ReadSecrets, ID: answer.ID}]
	p.mu.Unlock()
	return recorded || p.recordSecret(access.Path)
}

func isEnvFile(file string) bool {
	name := strings.ToLower(filepath.Base(file))
	return strings.HasPrefix(name, ".env") || strings.HasSuffix(name, ".env") || strings.HasPrefix(name, ".dev.vars")
}

// isToolSettings reports whether a file holds settings that git or a package manager cannot work without.
func (p *policy) isToolSettings(file string) bool {
	switch filepath.Base(file) {
	case ".gitconfig", ".npmrc", ".yarnrc", ".yarnrc.yml", "pip.conf":
		return true
	case "config", "config.worktree":
		return p.git != nil && within(p.git.Common(), file) || filepath.Base(filepath.Dir(file)) == "git"
	}
	return false
}

// harmlessSettings are the keys of the settings that are passed on from a file with a credential in it.
var harmlessSettings = []string{
	"repositoryformatversion", "filemode", "bare", "logallrefupdates", "ignorecase", "symlinks", "autocrlf", "eol", "worktree",
	"hookspath", "excludesfile", "sparsecheckout", "sparsecheckoutcone", "objectformat", "refstorage", "worktreeconfig",
	"name", "email", "defaultbranch", "fetch", "remote", "merge", "rebase", "directory", "url", "active",
	"registry", "index-url", "extra-index-url", "cafile", "cert", "nodedir", "legacy-peer-deps", "engine-strict", "save-exact",
	"ignore-scripts", "fund", "audit", "update-notifier", "node-linker", "shamefully-hoist", "nodelinker", "yarnpath",
}

// withoutCredentials returns the lines of a settings file that are known to be harmless.
func withoutCredentials(file string) []byte {
	kept := []byte("# knotrust shows only some of this file in the sandbox, since it holds a credential.\n")
	text, _ := os.ReadFile(file) // then nothing is shown
	for line := range strings.Lines(string(text)) {
		trimmed := strings.TrimSpace(line)
		key, value := splitSetting(trimmed)
		_, secrets := redact.Text(line)
		clean := secrets == 0 && !strings.ContainsAny(line, `#;?\`) && (!strings.Contains(value, "://") || !strings.Contains(value, "@"))
		isSection := strings.HasPrefix(trimmed, "[")
		switch {
		case isSection && (!clean || strings.Contains(trimmed, "@") || !strings.HasSuffix(trimmed, "]")):
			kept = append(kept, "[hidden]\n"...)
		case isSection || clean && slices.Contains(harmlessSettings, key):
			kept = append(kept, line...)
		}
	}
	return kept
}

// splitSetting takes "key = value" or "key: value" apart. For npm's "@scope:registry" the key is the last part.
func splitSetting(line string) (key, value string) {
	key, value, found := strings.Cut(line, "=")
	if !found {
		key, value, _ = strings.Cut(line, ": ")
	}
	if strings.HasPrefix(key, "@") {
		key = key[strings.LastIndexByte(key, ':')+1:]
	}
	return strings.ToLower(strings.TrimSpace(key)), value
}
