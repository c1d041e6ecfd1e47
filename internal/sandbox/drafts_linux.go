package sandbox

import (
	"errors"
	"io"
	"os"

	"github.com/natefinch/atomic"
	"golang.org/x/sys/unix"

	"github.com/knotrust/knotrust/internal/sandbox/broker"
)

// movedBefore returns the file that is renamed to make a change, or "".
func movedBefore(changes []broker.Change, at int) string {
	if at == 0 || changes[at-1].Operation != broker.MoveAway {
		return ""
	}
	return changes[at-1].Real
}

// settle makes sure that no descriptor and no other name can change a file. Where
// the kernel does not vouch for that, a copy takes the file's place.
func settle(file string) error {
	opened, err := openExactly(file)
	if err != nil {
		return err
	}
	defer opened.Close()
	var stat unix.Stat_t
	if err := unix.Fstat(int(opened.Fd()), &stat); err != nil {
		return err
	}
	if _, err := unix.FcntlInt(opened.Fd(), unix.F_SETLEASE, unix.F_RDLCK); err == nil && stat.Nlink == 1 {
		return nil
	}
	if err := atomic.WriteFile(file, opened); err != nil {
		return err
	}
	return unix.UtimesNano(file, []unix.Timespec{stat.Atim, stat.Mtim}) // git compares an index's time with its files'
}

// openExactly opens a regular file whose path has no link in it.
func openExactly(file string) (*os.File, error) {
	how := unix.OpenHow{Flags: unix.O_RDONLY | unix.O_NONBLOCK | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, file, &how)
	if err != nil {
		return nil, err
	}
	opened := os.NewFile(uintptr(fd), file)
	if info, err := opened.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(errInPlace, opened.Close())
	}
	return opened, nil
}

func readExactly(file string) ([]byte, error) {
	opened, err := openExactly(file)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	return io.ReadAll(opened)
}
