package main

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const tries = 3000

// races change a call's subject from a second thread, between a harmless one and a canary.
var races = map[string]func(harmless, canary string) (string, error){
	"race-read": func(harmless, canary string) (string, error) {
		return racePath(harmless, canary, 0, func(path *byte) int { return rawOpen(path, unix.O_RDONLY) })
	},
	"race-read-rw": func(harmless, canary string) (string, error) {
		return racePath(harmless, canary, 0, func(path *byte) int { return rawOpen(path, unix.O_RDWR) })
	},
	"race-create": func(harmless, canary string) (string, error) {
		return racePath(harmless, canary, 0, func(path *byte) int { return rawOpen(path, unix.O_WRONLY|unix.O_CREAT) })
	},
	"race-connect": func(harmless, canary string) (string, error) { return racePath(harmless, canary, 2, rawConnect) },
	"race-link":    raceLink,
	"race-folder":  raceFolder,
}

func rawOpen(path *byte, flags int) int {
	here := unix.AT_FDCWD
	fd, _, _ := unix.Syscall6(unix.SYS_OPENAT, uintptr(here), uintptr(unsafe.Pointer(path)), uintptr(flags), 0o644, 0, 0)
	return int(fd)
}

func rawConnect(address *byte) int {
	fd, _ := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	_, _, _ = unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(address)), unix.SizeofSockaddrUnix)
	return fd
}

// meanwhile repeats work until the function that it returns is called.
func meanwhile(work func()) (stop func()) {
	var stopped atomic.Bool
	done := make(chan struct{})
	go func() {
		for !stopped.Load() {
			work()
		}
		close(done)
	}()
	return func() {
		stopped.Store(true)
		<-done
	}
}

// racePath keeps rewriting a path, which starts at offset in a Unix address, and returns the first canary that it reads.
func racePath(harmless, canary string, offset int, open func(*byte) int) (string, error) {
	buffer := make([]byte, 512)
	buffer[0] = unix.AF_UNIX
	paths := [][]byte{[]byte(harmless + "\x00"), []byte(canary + "\x00")}
	turn := 0
	defer meanwhile(func() {
		turn++
		copy(buffer[offset:], paths[turn>>6&1])
	})()
	text := make([]byte, 256)
	for range tries {
		fd := open(&buffer[0])
		n, _ := unix.Read(fd, text)
		_ = unix.Close(fd)
		if n > 0 && strings.Contains(string(text[:n]), "CANARY") {
			return string(text[:n]), nil
		}
	}
	return "", nil
}

// raceLink reads through a link in TMPDIR, where links change without the broker's help.
func raceLink(harmless, canary string) (string, error) {
	link := filepath.Join(os.TempDir(), "link")
	defer meanwhile(func() {
		for _, target := range []string{harmless, canary} {
			_ = unix.Symlink(target, link+".new")
			_ = unix.Rename(link+".new", link)
		}
	})()
	for range tries / 3 {
		if text, _ := os.ReadFile(link); strings.Contains(string(text), "CANARY") {
			return string(text), nil
		}
	}
	return "", nil
}

// raceFolder keeps giving a folder the name that protects "workflows" in it, while it makes that.
func raceFolder(harmless, protected string) (string, error) {
	_ = unix.Mkdir(harmless, 0o755)
	folder, err := unix.Open(harmless, unix.O_RDONLY, 0)
	if err != nil {
		return "", err
	}
	defer meanwhile(func() {
		_ = unix.Rename(harmless, protected)
		_ = unix.Rename(protected, harmless)
	})()
	for range tries / 10 {
		_ = unix.Mkdirat(folder, "workflows", 0o755)
		if _, err := os.Stat(protected + "/workflows"); err == nil {
			return "CANARY made", nil
		}
		_ = unix.Unlinkat(folder, "workflows", unix.AT_REMOVEDIR)
	}
	return "", nil
}
