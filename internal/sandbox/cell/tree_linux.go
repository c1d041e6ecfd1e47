package cell

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// stage is where the new tree is built. Its sources are opened before it is covered.
const stage = "/dev"

// tree is a cell's file tree while it is built.
type tree struct {
	// host is the old top folder, and root the new one.
	host, root int
	// empty holds the folders that become read-only once their mount points are made.
	empty []int
}

// detachMounts keeps the cell's mounts and the host's from following each other.
func detachMounts() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return explainNamespaces(err)
	}
	return nil
}

// buildTree replaces the file tree by the mounts. It returns the targets that the program may write directly.
func buildTree(mounts []Mount) (direct []string, err error) {
	if err := detachMounts(); err != nil {
		return nil, err
	}
	t := &tree{}
	if t.host, err = unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0); err != nil {
		return nil, err
	}
	defer closeAll(t.host)
	parts := make([]int, len(mounts))
	for i, m := range mounts {
		parts[i], err = t.prepare(m)
		if err != nil && !m.Optional {
			return nil, fmt.Errorf("preparing %s: %w", m.Target, err)
		}
	}
	if t.root, err = t.prepare(Mount{Kind: Empty}); err != nil {
		return nil, err
	}
	if err := unix.MoveMount(t.root, "", unix.AT_FDCWD, stage, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return nil, fmt.Errorf("mounting the new top folder: %w", err)
	}
	for i, m := range mounts {
		err := t.place(m, parts[i])
		if err != nil && !m.Optional {
			return nil, fmt.Errorf("mounting %s: %w", m.Target, err)
		}
		if err == nil && m.Direct {
			direct = append(direct, m.Target)
		}
	}
	defer closeAll(append(parts, t.root)...)
	return direct, t.enter()
}

// enter makes the new tree the only one.
func (t *tree) enter() error {
	for _, folder := range t.empty {
		if err := unix.MountSetattr(folder, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
			return fmt.Errorf("sealing an empty folder: %w", err)
		}
	}
	if err := unix.Fchdir(t.root); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("changing the top folder: %w", err)
	}
	return unix.Unmount(".", unix.MNT_DETACH)
}

// prepare returns a mount that is not attached yet, or -1.
func (t *tree) prepare(m Mount) (int, error) {
	const plain = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	switch m.Kind {
	case ReadOnly:
		return t.clone(m.Source, plain|unix.MOUNT_ATTR_RDONLY)
	case ReadWrite:
		return t.clone(m.Source, plain)
	case Device:
		return t.clone(m.Source, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_RDONLY)
	case Empty:
		folder, err := newFileSystem("tmpfs", plain, "mode=755")
		t.empty = append(t.empty, folder)
		return folder, err
	case Scratch:
		return newFileSystem("tmpfs", plain, "mode=1777")
	case Terminals:
		return newFileSystem("devpts", unix.MOUNT_ATTR_NOSUID, "ptmxmode=666", "mode=600")
	case Layered:
		layered, err := t.overlay(m, plain)
		if err != nil && unix.Mount("tmpfs", m.Source, "tmpfs", 0, "") == nil { // not every file system can hold a layer
			layered, err = t.overlay(m, plain)
		}
		if err != nil {
			return t.clone(m.Lower[len(m.Lower)-1], plain|unix.MOUNT_ATTR_RDONLY)
		}
		return layered, nil
	}
	return -1, nil
}

// openBelow opens a path that must have no link in it.
func openBelow(top int, name string) (int, error) {
	return unix.Openat2(top, "."+name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

func (t *tree) clone(source string, attributes uint64) (int, error) {
	fd, err := openBelow(t.host, source)
	if err != nil {
		return -1, err
	}
	defer closeAll(fd)
	const whole = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	copied, err := unix.OpenTree(fd, "", whole|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return -1, err
	}
	if err := unix.MountSetattr(copied, "", whole, &unix.MountAttr{Attr_set: attributes}); err != nil {
		closeAll(copied)
		return -1, err
	}
	return copied, nil
}

func newFileSystem(kind string, attributes int, options ...string) (int, error) {
	context, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer closeAll(context)
	for _, option := range options {
		if key, value, hasValue := strings.Cut(option, "="); hasValue {
			err = unix.FsconfigSetString(context, key, value)
		} else {
			err = unix.FsconfigSetFlag(context, key)
		}
		if err != nil {
			return -1, err
		}
	}
	if err := unix.FsconfigCreate(context); err != nil {
		return -1, err
	}
	return unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, attributes)
}

// The folders of a layer.
const (
	// Changes holds what the program wrote.
	Changes = "/changes"
	work    = "/work"
	// A volatile overlay does not flush the whole disk when it ends. It makes this mark, which stops the next one.
	volatileMark = work + "/work/incompat"
)

func (t *tree) overlay(m Mount, attributes int) (int, error) {
	if err := os.RemoveAll(m.Source + volatileMark); err != nil {
		return -1, err
	}
	if err := errors.Join(os.MkdirAll(m.Source+Changes, 0o700), os.MkdirAll(m.Source+work, 0o700)); err != nil {
		return -1, err
	}
	var names []string // through descriptors, since the options cannot hold every character
	for _, folder := range append([]string{m.Source + Changes, m.Source + work}, m.Lower...) {
		fd, err := openBelow(t.host, folder)
		if err != nil {
			return -1, err
		}
		defer closeAll(fd)
		names = append(names, "/proc/self/fd/"+strconv.Itoa(fd))
	}
	defer makeRemovable(m.Source)
	return newFileSystem("overlay", attributes,
		"upperdir="+names[0], "workdir="+names[1], "lowerdir="+strings.Join(names[2:], ":"), "userxattr", "volatile")
}

// makeRemovable clears what the kernel makes in a layer with no rights, which its owner could not delete.
func makeRemovable(layer string) {
	os.RemoveAll(layer + volatileMark)
	_ = os.Chmod(path.Dir(layer+volatileMark), 0o700) // it is missing if the overlay was refused
}

func (t *tree) place(m Mount, part int) error {
	parent, err := t.folder(path.Dir(m.Target))
	if err != nil {
		return err
	}
	defer closeAll(parent)
	name := path.Base(m.Target)
	if m.Kind == Link {
		return unix.Symlinkat(m.Source, parent, name)
	}
	var stat unix.Stat_t
	if err := unix.Fstat(part, &stat); err != nil {
		return err
	}
	// If the mount point is neither there nor made, attaching fails.
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		_ = unix.Mkdirat(parent, name, 0o755)
	} else {
		_ = unix.Mknodat(parent, name, unix.S_IFREG|0o644, 0)
	}
	return unix.MoveMount(part, "", parent, name, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// folder opens a folder of the new tree, and makes it if need be.
func (t *tree) folder(name string) (int, error) {
	fd, err := openBelow(t.root, name)
	if !errors.Is(err, unix.ENOENT) || name == "/" {
		return fd, err
	}
	parent, err := t.folder(path.Dir(name))
	if err != nil {
		return -1, err
	}
	defer closeAll(parent)
	if err := unix.Mkdirat(parent, path.Base(name), 0o755); err != nil && !errors.Is(err, unix.EEXIST) {
		return -1, err
	}
	return openBelow(t.root, name)
}
