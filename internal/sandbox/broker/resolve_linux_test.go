package broker

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// FuzzResolve compares the broker's reading of a path with the kernel's, in a
// tree with two links of the fuzzer's choice. A canary lies just above the tree.
func FuzzResolve(f *testing.F) {
	for _, seed := range [][3]string{
		{"a/file", "a", "b"}, {"one/file", "a", ""}, {"one/../file", "a/b", ""}, {"a/two/b/..//./file", "", "/a"},
		{"one", "a/two", "../one"}, {"one/", "file", ""}, {"one", "file/", ""}, {"../canary", "", ""}, {"one/canary", "/..", ""},
		{"a/two/canary", "", "../.."}, {"one", "missing", ""}, {"missing/../file", "", ""}, {"file/..", "", ""}, {"file/.", "", ""},
		{"one/.", "a/two", "b/"}, {"one/new", "a/two/", "/a/b/../b"},
	} {
		f.Add(seed[0], seed[1], seed[2], true)
		f.Add(seed[0], seed[1], seed[2], false)
	}
	top, err := filepath.EvalSymlinks(f.TempDir())
	must(f, err)
	tree := top + "/tree"
	must(f, os.MkdirAll(tree+"/a/b", 0o755))
	for _, file := range []string{"/../canary", "/file", "/a/file", "/a/b/file"} {
		must(f, os.WriteFile(tree+file, nil, 0o644))
	}
	root, err := unix.Open(tree, unix.O_PATH, 0)
	must(f, err)
	b, err := newBroker(Config{Root: root, Zones: []Zone{{Path: "/", Stock: true}}})
	must(f, err)
	f.Fuzz(func(t *testing.T, text, first, second string, follow bool) {
		all := text + first + second
		if strings.Contains(all, "\x00") || strings.Contains(all, "proc") || len(all) > 200 {
			t.Skip()
		}
		for link, target := range map[string]string{"/one": first, "/a/two": second} {
			_ = os.Symlink(target, tree+link) // an empty target makes no link
			defer os.Remove(tree + link)
		}
		c := &call{worker: &worker{Broker: b}, onlyReads: follow && len(all)%2 == 0}
		defer func() { closeAll(c.held...) }()
		p, err := c.lookUp("/"+text, follow)
		want := kernelsReading(t, root, "/"+text, follow)
		switch found := err == nil && p.exists; {
		case found && path.Join(tree, p.Real) != want:
			t.Errorf("the broker finds %q, and the kernel %q", p.Real, want)
		case !found && want != "":
			t.Errorf("the broker finds nothing (%v), and the kernel %q", err, want)
		case err == nil && (p.Real != path.Clean(p.Real) || !path.IsAbs(p.Real)):
			t.Errorf("%q is not clean", p.Real)
		}
	})
}

// kernelsReading returns the real path that the kernel opens, or "".
func kernelsReading(t *testing.T, root int, text string, follow bool) string {
	how := unix.OpenHow{Flags: unix.O_PATH, Resolve: unix.RESOLVE_IN_ROOT}
	if !follow {
		how.Flags |= unix.O_NOFOLLOW
	}
	fd, err := unix.Openat2(root, text, &how)
	if errors.Is(err, unix.EAGAIN) { // something on the machine was renamed meanwhile
		return kernelsReading(t, root, text, follow)
	}
	if err != nil {
		return ""
	}
	defer closeAll(fd)
	found, err := os.Readlink(throughProc(fd))
	must(t, err)
	return found
}

func TestZones(t *testing.T) {
	root, err := unix.Open("/", unix.O_PATH, 0)
	must(t, err)
	zones := []Zone{{Path: "/proc", Access: Direct}, {Path: "/proc/a/work"}, {Path: "/proc/a/work/unmounted", Access: Direct}}
	b, err := newBroker(Config{Root: root, Zones: zones})
	must(t, err)
	defer closeAll(root, b.proc, b.descriptors)
	for name, want := range map[string]Access{
		"/": Frame, "/procx": Frame, "/proc/a/works": Direct, "/proc/a/work": Judged, "/proc/a/work/unmounted/x": Judged,
	} {
		if got := b.zone(name).Access; got != want {
			t.Errorf("%s has access %d, want %d", name, got, want)
		}
	}
	for name, want := range map[string]bool{"/": true, "/proc/a": true, "/proc/a/work/x": false, "/proc/a/wo": false} {
		if b.holdsZone(name) != want {
			t.Errorf("%s holds a mount point: want %t", name, want)
		}
	}
}
