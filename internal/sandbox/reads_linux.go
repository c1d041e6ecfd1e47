package sandbox

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/sandbox/broker"
)

// hiddenEnv is what an ignored env file reads as. Many tools stop at one that they cannot open.
const hiddenEnv = "# knotrust hides this file in the sandbox.\n"

const systemGitSettings = "/etc/gitconfig"

// Read judges a read or a listing.
func (p *policy) Read(r broker.Read) broker.Reading {
	reading := p.readByName(r)
	if o, isObject := p.objectAt(r.Real); isObject && reading.Allowed && r.Type == broker.Regular {
		return p.readObject(o, r)
	}
	if reading.Allowed && (p.isHiddenLargeFile(r.Real) || p.listsHiddenLargeFile(r.Real)) {
		return broker.Reading{}
	}
	if reading.Allowed && p.isIndex(r.Path) && p.refreshIndex(r.Real) {
		return broker.Reading{Copy: r.Real} // the file that was found has been replaced
	}
	return p.withGitSettings(r, reading)
}

func (p *policy) readByName(r broker.Read) broker.Reading {
	if secret := p.secretLinkedTo(r); secret != "" && !p.mayRead(broker.Path{Real: secret}) {
		return broker.Reading{}
	}
	if r.Real == systemGitSettings && !r.Public { // git stops at settings that it cannot open
		return broker.Reading{StandIn: withoutCredentials(r.Real)}
	}
	access, given := p.readAccess(r.Path, r.Public)
	answer, judged := p.screen(access)
	if !judged {
		return broker.Reading{}
	}
	objections := p.readObjections(access, answer, given)
	if p.isToolsOwnSettings(r) && !slices.ContainsFunc(objections, func(o judge.Objection) bool { return o.Forbidden }) {
		return broker.Reading{StandIn: withoutCredentialLines(r.Real)}
	}
	if len(objections) == 0 {
		return broker.Reading{Allowed: p.noteSecret(access, answer), StandIn: p.excludes(r)}
	}
	onlySecret := answer.Has(model.Secret) && !slices.ContainsFunc(objections, func(o judge.Objection) bool {
		return o.Action == model.ReadFiles && (o.Forbidden || !given)
	})
	if onlySecret && p.isToolSettings(r.Real) {
		return broker.Reading{StandIn: withoutCredentials(r.Real)}
	}
	if onlySecret && p.isEmptyForGit(r) {
		return broker.Reading{StandIn: []byte{}}
	}
	if p.appeal(access, answer, objections) {
		return broker.Reading{Allowed: true}
	}
	if onlySecret && isEnvFile(r.Real) && p.ignored.has(r.Real, false) {
		return broker.Reading{StandIn: []byte(hiddenEnv)}
	}
	return broker.Reading{}
}

// mayRead judges the content of a file that gets another name, or has one.
func (p *policy) mayRead(file broker.Path) bool {
	if o, isObject := p.objectAt(file.Real); isObject && !p.readObject(o, broker.Read{Path: file}).Allowed {
		return false
	}
	if p.isHiddenLargeFile(file.Real) {
		return false
	}
	access, given := p.readAccess(file, false)
	answer, judged := p.screen(access)
	if !judged {
		return false
	}
	objections := p.readObjections(access, answer, given)
	if len(objections) == 0 {
		return p.noteSecret(access, answer)
	}
	return p.appeal(access, answer, objections)
}

// readAccess describes a read. given is true where every program may read without a permit.
func (p *policy) readAccess(file broker.Path, public bool) (access entities.Access, given bool) {
	access = entities.Access{Action: model.ReadFiles, Path: file.Real, Aliases: file.Aliases, Exists: true}
	access.Folder = file.Type == broker.Folder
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
	return p.isAllowed(model.ReadSecrets, answer.ID) || p.recordSecret(access.Path)
}

func isEnvFile(file string) bool {
	name := strings.ToLower(filepath.Base(file))
	return strings.HasPrefix(name, ".env") || strings.HasSuffix(name, ".env") || strings.HasPrefix(name, ".dev.vars")
}
