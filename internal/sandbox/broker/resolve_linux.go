package broker

import (
	"errors"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const maxLinks = 40

// name is a path operand, and the descriptor of the folder that it starts from.
type name struct {
	dir     int
	address uint64
}

// place is where a path leads in the sandbox.
type place struct {
	Path
	// file is a descriptor of what is there, if something exists. It is an O_PATH one, unless it is ready to be read.
	file          int
	exists, ready bool
	// mode and mount are those of a file that exists.
	mode  uint32
	mount uint64
	// wantsFolder is true if the path ends in a slash or a dot, and dotted if in a dot.
	wantsFolder, dotted bool
	// through is the program's own descriptor that the path names, as /dev/stdout does, or -1.
	through int
}

// locate reads a path operand and resolves it.
func (c *call) locate(n name, follow bool) (*place, error) {
	text, err := c.text(n.address)
	if err != nil {
		return nil, err
	}
	if text, err = c.absolute(n.dir, text); err != nil {
		return nil, err
	}
	return c.resolve(text, follow)
}

// absolute joins a relative path to the name that its folder has now.
func (c *call) absolute(dir int, text string) (string, error) {
	if text == "" {
		return "", unix.ENOENT
	}
	if text[0] == '/' {
		return text, nil
	}
	link := "/cwd"
	if dir != unix.AT_FDCWD {
		link = "/fd/" + strconv.Itoa(dir)
	}
	base, err := c.readLink(c.proc, strconv.Itoa(int(c.thread))+link)
	switch {
	case errors.Is(err, unix.ENOENT):
		return "", unix.EBADF
	case err != nil:
		return "", err
	case !strings.HasPrefix(base, "/"):
		return "", unix.ENOTDIR
	}
	return base + "/" + text, nil
}

// openExactly opens a clean path without following any link. A link in the last place is opened itself.
func (c *call) openExactly(clean string) (int, error) {
	return c.openWith(clean, unix.O_PATH|unix.O_NOFOLLOW)
}

func (c *call) openWith(clean string, flags int) (int, error) {
	how := unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Resolve: unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_BENEATH}
	return c.hold(unix.Openat2(c.Root, "."+clean, &how))
}

// reach opens what is at p.Real. Where opening has no effect of its own, and the
// call only reads, it is opened for that at once, which saves a second open.
func (c *call) reach(p *place) (err error) {
	p.ready = c.onlyReads && (c.openFlags&unix.O_DIRECTORY != 0 || c.plannedZone(p.Real).Stock)
	if p.ready {
		p.file, err = c.openWith(p.Real, c.openFlags&unix.O_DIRECTORY|unix.O_NONBLOCK|unix.O_NOCTTY)
		if err == nil || errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ELOOP) {
			return err
		}
	}
	p.ready = false
	p.file, err = c.openExactly(p.Real)
	return err
}

// lookUp resolves the path of a call on a file, as against one on a folder's entry. There a closing slash follows a link in any case.
func (c *call) lookUp(text string, follow bool) (*place, error) {
	return c.resolve(text, follow || strings.HasSuffix(text, "/"))
}

// resolve follows an absolute path as the kernel would for the program. Only its last name may be missing.
func (c *call) resolve(text string, follow bool) (*place, error) {
	p := &place{through: -1}
	trimmed := strings.TrimRight(text, "/")
	p.dotted = strings.HasSuffix(trimmed, "/.") || strings.HasSuffix(trimmed, "/..")
	p.wantsFolder = p.dotted || trimmed != text
	if !p.wantsFolder && !strings.Contains(text, "/../") { // most paths have no link, and need no walk
		p.Real = path.Clean(text)
		err := c.look(p)
		if !errors.Is(err, unix.ELOOP) && (err != nil || p.Type != Symlink || !follow) {
			return p, err
		}
	}
	if err := c.walk(p, text, follow); err != nil {
		return p, err
	}
	err := c.look(p)
	if err == nil && p.exists && p.wantsFolder && p.Type != Folder {
		return p, unix.ENOTDIR
	}
	return p, err
}

// look fills in what is at p.Real.
func (c *call) look(p *place) error {
	err := c.reach(p)
	p.exists = err == nil
	p.Type = Regular
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	if err != nil {
		return err
	}
	var stat unix.Statx_t
	const wanted = unix.STATX_TYPE | unix.STATX_MODE | unix.STATX_NLINK | unix.STATX_INO | unix.STATX_MNT_ID
	if err := unix.Statx(p.file, "", unix.AT_EMPTY_PATH, wanted, &stat); err != nil {
		return err
	}
	p.mode = uint32(stat.Mode)
	p.mount = stat.Mnt_id
	p.Type = typeOf(p.mode)
	p.Links = uint64(stat.Nlink)
	p.File = FileID{unix.Mkdev(stat.Dev_major, stat.Dev_minor), stat.Ino}
	if p.Real == "/proc" || strings.HasPrefix(p.Real, "/proc/") {
		return c.checkProc(p.Real)
	}
	if c.isProcfs(p) { // a chroot's, for one, which would show the broker itself
		return unix.EACCES
	}
	return nil
}

func (c *call) isProcfs(p *place) bool {
	_, own := c.ownMounts[p.mount]
	onDisk := unix.Major(p.File.Device) != 0
	if own || onDisk {
		return false
	}
	var system unix.Statfs_t
	return unix.Fstatfs(p.file, &system) == nil && system.Type == unix.PROC_SUPER_MAGIC
}

func typeOf(mode uint32) FileType {
	switch mode & unix.S_IFMT {
	case unix.S_IFREG:
		return Regular
	case unix.S_IFDIR:
		return Folder
	case unix.S_IFLNK:
		return Symlink
	}
	return Special
}

// walk works out p.Real one name at a time. It needs no guard against a change
// under its feet, since its result is only a text, which is then opened exactly.
func (c *call) walk(p *place, rest string, follow bool) error {
	at := "/"
	for links := 0; rest != ""; {
		var step string
		step, rest, _ = strings.Cut(strings.TrimLeft(rest, "/"), "/")
		last := strings.Trim(rest, "/") == ""
		next := path.Join(at, step)
		if step == "" || step == "." || step == ".." || last && !follow {
			at = next
			continue
		}
		target, err := c.linkAt(p, next, last)
		if err != nil {
			return err
		}
		if target == "" {
			at = next
			continue
		}
		links++
		if links > maxLinks {
			return unix.ELOOP
		}
		if !strings.HasPrefix(next, "/proc/") && !strings.HasPrefix(next, "/dev/") {
			p.Aliases = append(p.Aliases, path.Join(next, rest))
		}
		if target[0] == '/' {
			at = "/"
		}
		p.wantsFolder = p.wantsFolder || last && strings.HasSuffix(target, "/")
		rest = target + "/" + rest
	}
	p.Real = at
	return nil
}

// linkAt returns the text of the link at a clean path, or "" if there is none.
func (c *call) linkAt(p *place, clean string, last bool) (string, error) {
	if strings.HasPrefix(clean, "/proc/") {
		target, err := c.procLink(p, clean, last)
		if target != "" || err != nil {
			return target, err
		}
	}
	var stat unix.Stat_t
	err := unix.Fstatat(c.Root, "."+clean, &stat, unix.AT_SYMLINK_NOFOLLOW)
	switch {
	case errors.Is(err, unix.ENOENT) && last:
		return "", nil
	case err != nil:
		return "", err
	case typeOf(stat.Mode) == Symlink:
		return c.readLink(c.Root, "."+clean)
	case typeOf(stat.Mode) != Folder && !last:
		return "", unix.ENOTDIR
	}
	return "", nil
}

// parent opens the folder of a place, and returns the place's name in it.
func (c *call) parent(p *place) (dir int, base string, err error) {
	dir, err = c.openExactly(path.Dir(p.Real))
	return dir, path.Base(p.Real), err
}

// throughProc names one of the broker's descriptors, for the calls that take no descriptor.
func throughProc(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }
