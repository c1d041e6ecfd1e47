package broker

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// change makes a call if the policy permits those of its changes that are judged.
func (c *call) change(do func() error, changes ...Change) error {
	changes = slices.DeleteFunc(changes, func(change Change) bool { return c.zone(change.Real).Access >= Private })
	if err := c.stillWaiting(); err != nil {
		return err
	}
	if len(changes) == 0 {
		return do()
	}
	if strings.HasPrefix(changes[0].Real, "/proc/") || !c.Policy.Permit(int(c.thread), changes) {
		return unix.EACCES
	}
	if slices.ContainsFunc(changes, Change.redirects) {
		redirecting := slices.DeleteFunc(slices.Clone(changes), func(change Change) bool { return !change.redirects() })
		done, err := c.Policy.Redirect(redirecting, c.waited)
		if errors.Is(err, ErrLater) {
			return err
		}
		if err != nil {
			return unix.EBUSY
		}
		defer done()
	}
	err := do()
	if err == nil {
		c.Policy.Changed(changes)
	}
	return err
}

// locateToChange resolves the path of a call that Landlock judges too. It
// returns errProceed where the program may make that call by itself.
func (c *call) locateToChange(n name, follow bool) (*place, error) {
	if !c.locked {
		if err := c.exclude(unix.LOCK_SH); err != nil {
			return nil, err
		}
	}
	p, err := c.locate(n, follow)
	if err == nil && c.plannedZone(p.Real).Access >= Direct {
		return p, errProceed
	}
	return p, err
}

// makeEntry judges a new file, and has it made in its folder.
func (c *call) makeEntry(p *place, kind FileType, do func(dir int, base string) error) error {
	if p.exists {
		return unix.EEXIST
	}
	dir, base, err := c.parent(p)
	if err != nil {
		return err
	}
	umask, err := c.own("Umask", 8)
	if err != nil {
		return err
	}
	p.Type = kind
	return c.change(func() error {
		defer unix.Umask(unix.Umask(umask)) // the policy writes files on this thread too
		return do(dir, base)
	}, Change{p.Path, Create})
}

func (c *call) mkdir(n name, mode uint32) error {
	p, err := c.locateToChange(n, false)
	if p != nil && p.exists { // also for a link to a folder, named with a slash
		return unix.EEXIST
	}
	if err != nil {
		return err
	}
	return c.makeEntry(p, Folder, func(dir int, base string) error { return unix.Mkdirat(dir, base, mode) })
}

func (c *call) mknod(n name, mode uint32) error {
	kind := Special
	switch mode & unix.S_IFMT {
	case 0, unix.S_IFREG:
		kind = Regular
	case unix.S_IFIFO, unix.S_IFSOCK:
	default:
		return unix.EPERM
	}
	p, err := c.locateToChange(n, false)
	if err != nil {
		return err
	}
	return c.makeEntry(p, kind, func(dir int, base string) error { return unix.Mknodat(dir, base, mode&(unix.S_IFMT|permissions), 0) })
}

func (c *call) symlink(target uint64, n name) error {
	text, err := c.text(target)
	if err != nil {
		return err
	}
	p, err := c.locateToChange(n, false)
	if err != nil {
		return err
	}
	if p.wantsFolder && !p.exists {
		return unix.ENOENT
	}
	return c.makeEntry(p, Symlink, func(dir int, base string) error { return unix.Symlinkat(text, dir, base) })
}

func (c *call) unlink(n name, flags int) error {
	p, err := c.locateToChange(n, false)
	folder := flags&unix.AT_REMOVEDIR != 0
	switch {
	case err != nil:
		return err
	case !p.exists:
		return unix.ENOENT
	case !folder && p.Type == Folder:
		return unix.EISDIR
	case folder && p.Type != Folder:
		return unix.ENOTDIR
	case p.dotted:
		return unix.EINVAL
	case folder && hasEntries(p.file): // git tries this on .git, which is nothing to report
		return unix.ENOTEMPTY
	case c.holdsZone(p.Real):
		return unix.EBUSY
	}
	dir, base, err := c.parent(p)
	if err != nil {
		return err
	}
	return c.change(func() error { return unix.Unlinkat(dir, base, flags) }, Change{p.Path, Remove})
}

func hasEntries(dir int) bool {
	folder, err := os.Open(throughProc(dir))
	if err != nil {
		return false
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(1)
	return len(names) > 0
}

// pair is the two ends of a rename or a link, with their folders open.
type pair struct {
	from, to         *place
	fromDir, toDir   int
	fromBase, toBase string
}

func (c *call) locatePair(from, to name, follow bool) (p pair, err error) {
	if err := c.exclude(unix.LOCK_EX); err != nil {
		return p, err
	}
	if p.to, err = c.locateToChange(to, false); err != nil {
		return p, err
	}
	if p.from, err = c.locate(from, follow); err != nil {
		return p, err
	}
	if p.toDir, p.toBase, err = c.parent(p.to); err != nil {
		return p, err
	}
	if p.fromDir, p.fromBase, err = c.parent(p.from); err != nil {
		return p, err
	}
	switch {
	case !p.from.exists:
		return p, unix.ENOENT
	case c.zone(p.from.Real) != c.zone(p.to.Real):
		return p, unix.EXDEV
	case p.to.wantsFolder && p.from.Type != Folder:
		return p, unix.ENOTDIR
	}
	return p, nil
}

func (c *call) link(from, to name, flags int) error {
	if flags&^unix.AT_SYMLINK_FOLLOW != 0 {
		return unix.ENOENT // as for AT_EMPTY_PATH without the capability
	}
	p, err := c.locatePair(from, to, flags != 0)
	switch {
	case err != nil:
		return err
	case p.to.exists:
		return unix.EEXIST
	}
	p.to.Type = p.from.Type
	link := func() error { return unix.Linkat(p.fromDir, p.fromBase, p.toDir, p.toBase, 0) }
	return c.change(link, Change{p.from.Path, Share}, Change{p.to.Path, Create})
}

func (c *call) rename(from, to name, flags int) error {
	if flags&^(unix.RENAME_NOREPLACE|unix.RENAME_EXCHANGE) != 0 {
		return unix.EINVAL
	}
	p, err := c.locatePair(from, to, false)
	switch {
	case err != nil:
		return err
	case p.from.dotted || p.to.dotted || c.holdsZone(p.from.Real) || c.holdsZone(p.to.Real):
		return unix.EBUSY
	case flags&unix.RENAME_NOREPLACE != 0 && p.to.exists:
		return unix.EEXIST
	case flags&unix.RENAME_EXCHANGE != 0 && !p.to.exists:
		return unix.ENOENT
	}
	var changes []Change
	switch {
	case flags&unix.RENAME_EXCHANGE != 0:
		changes, err = moves(p.to, p.from.Path)
	case p.to.exists:
		changes = []Change{{p.to.Path, Replace}}
	}
	if err != nil {
		return err
	}
	more, err := moves(p.from, p.to.Path)
	if err != nil {
		return err
	}
	rename := func() error { return unix.Renameat2(p.fromDir, p.fromBase, p.toDir, p.toBase, uint(flags)) }
	return c.change(rename, append(changes, more...)...)
}

// moves lists what moving a file changes: for a folder, that is each name below it, old and new.
func moves(from *place, to Path) ([]Change, error) {
	var changes []Change
	add := func(rel string, kind FileType) {
		changes = append(changes, Change{from.below(rel, kind), MoveAway}, Change{to.below(rel, kind), Create})
	}
	if from.Type != Folder {
		add("", from.Type)
		return changes, nil
	}
	top := throughProc(from.file)
	err := filepath.WalkDir(top+"/", func(name string, entry fs.DirEntry, err error) error {
		if err == nil {
			add(strings.TrimPrefix(name, top), entryType(entry))
		}
		return err // what cannot be listed cannot be judged
	})
	return changes, err
}

func (p Path) below(rel string, kind FileType) Path {
	below := Path{Real: path.Join(p.Real, rel), Type: kind}
	for _, alias := range p.Aliases {
		below.Aliases = append(below.Aliases, path.Join(alias, rel))
	}
	return below
}

func entryType(entry fs.DirEntry) FileType {
	switch entry.Type() {
	case 0:
		return Regular
	case fs.ModeDir:
		return Folder
	case fs.ModeSymlink:
		return Symlink
	}
	return Special
}
