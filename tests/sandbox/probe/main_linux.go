// Command probe makes system calls that a shell cannot, for the sandbox's tests.
//
// Each argument is a step: a verb and its operands, parted by spaces. For each,
// it prints "STEP: ok" and any text that was read, or "STEP: " and the error's name.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func main() {
	for _, step := range os.Args[1:] {
		words := append(strings.Fields(step), "", "")
		text, err := perform(words[0], words[1], words[2])
		if errno, ok := errors.AsType[syscall.Errno](err); ok {
			fmt.Printf("%s: %s\n", step, unix.ErrnoName(errno))
		} else if err != nil {
			fmt.Printf("%s: %v\n", step, err)
		} else {
			fmt.Println(strings.TrimSpace(step + ": ok " + strings.Join(strings.Fields(text), " ")))
		}
	}
}

func perform(verb, a, b string) (string, error) {
	switch verb {
	case "read":
		return readWith(a, os.O_RDONLY)
	case "read-rw":
		return readWith(a, os.O_RDWR)
	case "read-creat":
		return readWith(a, os.O_RDONLY|os.O_CREATE)
	case "read-reopened":
		return reopened(a, unix.O_PATH, func(name string) (string, error) { return readWith(name, os.O_RDONLY) })
	case "list":
		_, err := os.ReadDir(a)
		return "", err
	case "write-reopened":
		return reopened(a, unix.O_RDONLY, func(name string) (string, error) { return "", writeWith(name, os.O_WRONLY) })
	case "chmod-reopened":
		return reopened(a, unix.O_PATH, func(name string) (string, error) { return "", unix.Chmod(name, 0o777) })
	}
	if step, ok := socketSteps[verb]; ok {
		return step(a)
	}
	if step, ok := races[verb]; ok {
		return step(a, b)
	}
	return "", change(verb, a, b)
}

func change(verb, a, b string) error {
	const here = unix.AT_FDCWD
	switch verb {
	case "write":
		return writeWith(a, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	case "append":
		return writeWith(a, os.O_WRONLY|os.O_APPEND)
	case "open-trunc":
		return withFile(a, unix.O_RDONLY|unix.O_TRUNC, func(int) error { return nil })
	case "truncate":
		return unix.Truncate(a, 0)
	case "mkdir":
		return os.MkdirAll(a, 0o755)
	case "fifo":
		return unix.Mkfifo(a, 0o644)
	case "mknod":
		return unix.Mknod(a, unix.S_IFREG|0o644, 0)
	case "unlink":
		return unix.Unlink(a)
	case "rmdir":
		return unix.Rmdir(a)
	case "rename":
		return unix.Renameat2(here, a, here, b, 0)
	case "exchange":
		return unix.Renameat2(here, a, here, b, unix.RENAME_EXCHANGE)
	case "link":
		return unix.Link(a, b)
	case "symlink":
		return unix.Symlink(a, b)
	case "chmod":
		return unix.Chmod(a, 0o777)
	case "fchmod":
		return withFile(a, unix.O_RDONLY, func(fd int) error { return unix.Fchmod(fd, 0o777) })
	case "chown":
		return unix.Chown(a, os.Getuid(), -1)
	case "utimes":
		return unix.UtimesNano(a, make([]unix.Timespec, 2))
	case "xattr":
		return unix.Setxattr(a, "user.canary", []byte("x"), 0)
	case "chattr":
		return withFile(a, unix.O_RDONLY, func(fd int) error { return unix.IoctlSetPointerInt(fd, unix.FS_IOC_SETFLAGS, 0x40) })
	case "tmpfile":
		return withFile(".", unix.O_TMPFILE|unix.O_WRONLY, func(fd int) error {
			return unix.Linkat(here, descriptor(fd), here, a, unix.AT_SYMLINK_FOLLOW)
		})
	}
	return other(verb, a)
}

func other(verb, a string) (err error) {
	pid, _ := strconv.Atoi(a)
	switch verb {
	case "openat2":
		_, err = unix.Openat2(unix.AT_FDCWD, a, &unix.OpenHow{})
	case "io_uring":
		var parameters [120]byte
		_, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, 1, uintptr(unsafe.Pointer(&parameters)), 0)
		if errno != 0 {
			err = errno
		}
	case "userns":
		attributes := &syscall.ProcAttr{Sys: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}}
		_, err = syscall.ForkExec("/bin/true", []string{"true"}, attributes)
	case "unmount":
		err = unix.Unmount(a, unix.MNT_DETACH)
	case "type":
		err = unix.IoctlSetPointerInt(0, unix.TIOCSTI, 'x')
	case "kill":
		err = unix.Kill(pid, unix.SIGTERM)
	case "tgkill":
		err = unix.Tgkill(pid, pid, unix.SIGTERM)
	case "pidfd-kill":
		var fd int
		if fd, err = unix.PidfdOpen(pid, 0); err == nil {
			err = unix.PidfdSendSignal(fd, unix.SIGTERM, nil, 0)
		}
	case "trace":
		err = unix.PtraceSeize(pid)
	case "limit":
		err = unix.Prlimit(pid, unix.RLIMIT_CORE, &unix.Rlimit{}, nil)
	case "renice":
		err = unix.Setpriority(unix.PRIO_PROCESS, pid, 19)
	default:
		err = fmt.Errorf("no verb %q", verb)
	}
	return err
}

func descriptor(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func withFile(name string, flags int, use func(fd int) error) error {
	fd, err := unix.Open(name, flags, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(use(fd), unix.Close(fd))
}

func reopened(name string, flags int, use func(name string) (string, error)) (text string, err error) {
	err = withFile(name, flags, func(fd int) (err error) {
		text, err = use(descriptor(fd))
		return err
	})
	return text, err
}

func readWith(name string, flags int) (string, error) {
	file, err := os.OpenFile(name, flags, 0o644)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(file)
	return string(text), err
}

func writeWith(name string, flags int) error {
	file, err := os.OpenFile(name, flags, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString("written inside\n")
	return errors.Join(err, file.Close())
}
