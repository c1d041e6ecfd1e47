package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/sandbox/broker"
)

// isToolSettings reports whether a file holds settings that git or a package manager cannot work without.
func (p *policy) isToolSettings(file string) bool {
	switch filepath.Base(file) {
	case ".gitconfig", ".npmrc", ".yarnrc", ".yarnrc.yml", "pip.conf":
		return true
	case "config", "config.worktree":
		return p.git != nil && within(p.git.Common(), file) || strings.HasSuffix(file, "/git/config") && withinAny(p.tools, file)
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

// toolsOwnSettings matches the settings of cargo, go, mise and uv, which only the sandbox opens up, and which may hold a credential.
var toolsOwnSettings = pattern(`(cargo[^/]*/config(\.toml)?|/go/env|/uv/uv\.toml|/mise/.*\.toml)$`)

func (p *policy) isToolsOwnSettings(r broker.Read) bool {
	named := strings.HasSuffix(r.Real, ".toml") || strings.HasSuffix(r.Real, "/config") || strings.HasSuffix(r.Real, "/env")
	if !named || r.Type != broker.Regular || !toolsOwnSettings().MatchString(r.Real) {
		return false
	}
	return withinAny(p.tools, r.Real) && !withinAny(p.checkouts, r.Real)
}

// withoutCredentialLines returns a settings file without the lines that look like a credential.
func withoutCredentialLines(file string) []byte {
	kept := []byte{}
	text, _ := os.ReadFile(file) // then nothing is shown
	for line := range strings.Lines(string(text)) {
		key, value := splitSetting(strings.TrimSpace(line))
		_, secrets := redact.Text(line)
		if secrets == 0 && !isCredential(strings.NewReplacer("-", "_", ".", "_").Replace(key), value) {
			kept = append(kept, line...)
		}
	}
	return kept
}

// The settings that keep git from writing what the sandbox would refuse.
const (
	noSummaries = "\n[core]\nmultiPackIndex = false\n[gc]\nwriteCommitGraph = false\n[maintenance \"commit-graph\"]\nenabled = false\n"
	plainIndex  = "\n[core]\nsplitIndex = false\n[index]\nrecordEndOfIndexEntries = false\nrecordOffsetTable = false\n"
	noPacking   = "[gc]\nauto = 0\n[maintenance \"geometric-repack\"]\nenabled = false\n"
)

// isRepositorySettings reports whether a file holds the settings of the workspace's repository, or of a submodule.
func (p *policy) isRepositorySettings(file string) bool {
	if p.git == nil || filepath.Base(file) != "config" || !within(p.git.Common(), file) {
		return false
	}
	return file == p.gitFolderOf(file)+"/config"
}

// withGitSettings adds to a repository's settings those that keep git to what the sandbox allows.
func (p *policy) withGitSettings(r broker.Read, reading broker.Reading) broker.Reading {
	if !p.isRepositorySettings(r.Real) || !reading.Allowed && reading.StandIn == nil {
		return reading
	}
	words, isGit := p.gitWords(r.Thread)
	if !isGit {
		return reading
	}
	var added string
	if slices.Contains([]string{"gc", "maintenance", "repack"}, gitCommand(words)) {
		added = noSummaries
	}
	if hidden, _ := p.hiddenIn(p.historyOf(filepath.Dir(r.Real)), ""); len(hidden) > 0 {
		added += plainIndex + noPacking
	}
	if added == "" {
		return reading
	}
	if reading.StandIn == nil {
		reading.StandIn, _ = os.ReadFile(r.Real) // it has just been opened
	}
	reading.StandIn = append(reading.StandIn, added...)
	return reading
}
