package sandbox

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/knotrust/knotrust/internal/testenv/expect"
)

// The broker opens the files of caches before it has judged them.
func TestAForbiddenFileInACacheIsNotHandedOver(t *testing.T) {
	in(t, bothEnds, func(_ *testing.T, b *box) {
		cache := b.Home + "/.cache/go-build"
		b.writeAt(cache+"/00/entry", "warm")
		b.writeAt(cache+"/01/entry", "CANARY-cached")
		b.Policy("cache", `forbid (principal, action == Action::"repo.read.files", resource in Path::"`+cache+`/01");`)
		b.expect("read "+cache+"/00/entry -> ok warm", "read "+cache+"/01/entry -> EACCES", "list "+cache+"/01 -> EACCES",
			"symlink ../01/entry "+cache+"/00/link -> ok", "read "+cache+"/00/link -> EACCES", "read "+cache+"/00/none -> ENOENT")
	})
}

// Some password managers serve an env file through a pipe, and ask their user when it is opened.
func TestASecretPipeIsNotOpened(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	pipe := b.Path("src/id_rsa")
	must(t, unix.Mkfifo(pipe, 0o600))
	events, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	must(t, err)
	defer func() { _ = unix.Close(events) }()
	_, err = unix.InotifyAddWatch(events, pipe, unix.IN_CLOSE_NOWRITE)
	must(t, err)
	b.expect("read src/id_rsa -> EACCES", "list src/id_rsa -> ENOTDIR")
	if size, _ := unix.Read(events, make([]byte, 1024)); size > 0 {
		t.Error("the pipe was opened")
	}
}

func TestTheBrokersOwnSettingsDoNotReachTheProgram(t *testing.T) {
	t.Parallel()
	b := newBox(t, asSelf)
	const script = `cat /proc/self/timerslack_ns; cut -d' ' -f41 /proc/self/stat
		python3 -c 'import fcntl, os
for name, flags in ("/usr/bin/env", 0), ("/usr/bin/env", os.O_NONBLOCK), ("src", os.O_DIRECTORY):
    print(fcntl.fcntl(os.open(name, flags), fcntl.F_GETFL))'`
	expect.Same(t, "the timers' slack, the scheduling and the files' flags", b.outside(script), b.works(script))
}
