package scaffold

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/natefinch/atomic"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/config/starter"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/text/textfile"
)

const (
	pairProfile = "pair"
	maxFile     = 16 << 20
)

// Change is a file before and after an upgrade, under its name in the workspace.
type Change struct{ Name, Old, New string }

// Upgrade is what it takes to bring a workspace's starter files up to date.
type Upgrade struct {
	Changes   []Change
	Conflicts []Conflict
	// ToPair is true if the default profile becomes pair.
	ToPair bool

	project *config.Project
	// digest is that of the files that trust covers, once they are upgraded.
	digest string
}

// PlanUpgrade works out an upgrade, and changes nothing. A starter file that the
// user removed stays removed.
func PlanUpgrade(p *config.Project) (*Upgrade, error) {
	if !p.Files.HasRepository() {
		return nil, errors.New("this workspace has no knotrust.toml of its own, so there is nothing to upgrade")
	}
	u := &Upgrade{project: p}
	var policyChanged bool
	for _, f := range starter.Files() {
		isPolicy := f.Name == starter.PolicyFile
		if path.Dir(f.Name) == path.Dir(starter.PolicyFile) {
			f.Name = path.Join(filepath.ToSlash(p.Policies), path.Base(f.Name))
		}
		changed, err := u.mergeFile(f)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
		policyChanged = policyChanged || isPolicy && changed
	}
	if err := u.planConfig(policyChanged); err != nil {
		return nil, err
	}
	next := *p.Files
	next.Config = u.upgraded(next.Config)
	next.Policies = nil
	for _, f := range p.Files.Policies {
		next.Policies = append(next.Policies, u.upgraded(f))
	}
	if _, err := config.Build(&next); err != nil {
		return nil, fmt.Errorf("nothing was changed, because your edits and the upgrade do not fit together: %w", err)
	}
	u.digest = next.Digest()
	return u, nil
}

func (u *Upgrade) upgraded(f config.File) config.File {
	if at := slices.IndexFunc(u.Changes, func(c Change) bool { return c.Name == f.Name }); at >= 0 {
		f.Text = []byte(u.Changes[at].New)
	}
	return f
}

func (u *Upgrade) mergeFile(f starter.File) (changed bool, err error) {
	text, err := textfile.Read(u.project.Files.Abs(f.Name), maxFile)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	merged, conflicts, err := merge(f, withLF(string(text)))
	if err != nil {
		return false, err
	}
	u.Conflicts = append(u.Conflicts, conflicts...)
	return u.add(f.Name, string(text), merged), nil
}

func withLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// add records a file's next text, with the line ends that it had, if that is a change.
func (u *Upgrade) add(name, old, next string) bool {
	if next == withLF(old) {
		return false
	}
	if strings.Contains(old, "\r\n") {
		next = strings.ReplaceAll(next, "\n", "\r\n")
	}
	u.Changes = append(u.Changes, Change{name, old, next})
	return true
}

// planConfig replaces the lists that are now built in, unless the user changed
// them. With the policy, it also sets the profile and excepts fixtures.
func (u *Upgrade) planConfig(withPolicy bool) error {
	p := u.project
	old := string(p.Files.Config.Text)
	text := strings.Replace(withLF(old), starter.ListsV1, starter.Settings{}.Lists(), 1)
	if !withPolicy {
		u.add(p.Files.Config.Name, old, text)
		return nil
	}
	var written struct{ Profile *string }
	if _, err := toml.Decode(old, &written); err != nil {
		return err
	}
	if written.Profile == nil && pairExtendsEdit(p.Config) {
		text, u.ToPair = insertAfter(text, `(?m)^[ \t]*project[ \t]*=.*\n`, "profile = \""+pairProfile+"\"\n")
	}
	found, err := fixtures(p.Dir)
	if err != nil {
		return err
	}
	excepted := func(glob string) bool { return slices.Contains(p.Labels[string(model.Secret)], "!"+glob) }
	more := starter.Settings{Fixtures: slices.DeleteFunc(literalGlobs(found), excepted)}
	text, _ = insertAfter(text, `(?m)^secret[ \t]*=[ \t]*\[`, more.Exceptions())
	u.add(p.Files.Config.Name, old, text)
	return nil
}

// pairExtendsEdit reports whether pair is edit with the role supervised. If the
// user changed either, the choice between them is theirs.
func pairExtendsEdit(c *config.Config) bool {
	want := append(slices.Clone(c.Profiles[c.Profile]), string(model.Supervised))
	return slices.Equal(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(c.Profiles[pairProfile])))
}

func insertAfter(text, pattern, more string) (result string, found bool) {
	at := regexp.MustCompile(pattern).FindStringIndex(text)
	if at == nil {
		return text, false
	}
	return text[:at[1]] + more + text[at[1]:], true
}

// Apply writes the files. It trusts them only if they were trusted before, so
// that the upgrade vouches for nothing but the changes that it showed.
func (u *Upgrade) Apply(ctx context.Context, by string) (trusted bool, err error) {
	files := u.project.Files
	_, trusted, err = gate.Changes(ctx, u.project)
	if err != nil {
		return false, err
	}
	for _, c := range u.Changes {
		now, err := textfile.Read(files.Abs(c.Name), maxFile)
		if err != nil || string(now) != c.Old {
			return false, fmt.Errorf("%s changed meanwhile; nothing was written, so run the upgrade again", c.Name)
		}
	}
	for _, c := range u.Changes {
		if err := replace(files.Abs(c.Name), c.New); err != nil {
			return false, err
		}
	}
	p, err := config.Load(files.Path)
	if err != nil {
		return false, err
	}
	if !missing(p.SchemaPath()) {
		if err := p.WriteSchema(); err != nil {
			return false, err
		}
	}
	if !trusted || p.Files.Digest() != u.digest {
		return false, nil
	}
	return true, gate.Trust(ctx, p, by)
}

// replace rewrites the file that a path leads to, whole or not at all.
func replace(file, text string) error {
	file, err := filepath.EvalSymlinks(file)
	if err != nil {
		return err
	}
	return atomic.WriteFile(file, strings.NewReader(text))
}
