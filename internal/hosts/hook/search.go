package hook

import (
	"os"
	"slices"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/model"
)

// DistrustContainedWork keeps a line that leaves the sandbox from using a program, or a stand-in for
// a commit, that a contained program could have made. It returns the PATH that it set, or "".
func DistrustContainedWork(dir string, w gate.Warrant) (path string, err error) {
	if err := os.Setenv("GIT_NO_REPLACE_OBJECTS", "1"); err != nil {
		return "", err
	}
	path = outsidePath(dir, w)
	if path == "" {
		return "", nil
	}
	return path, os.Setenv("PATH", path)
}

// outsidePath returns the PATH for a line that leaves the sandbox, or "" if the usual one
// will do. The line was judged by its programs' names, and a contained program could have
// put a file of such a name in the workspace. So those folders are left out, or come last
// once a person has approved. A line that was judged as running any code keeps its PATH.
func outsidePath(dir string, w gate.Warrant) string {
	if allowsCode(w) {
		return ""
	}
	safe, whole := hosts.SafePath(dir)
	switch {
	case whole:
		return ""
	case w.Approved:
		return safe + ":" + os.Getenv("PATH")
	}
	return safe
}

func allowsCode(w gate.Warrant) bool {
	return slices.ContainsFunc(w.Allowed, func(a gate.Allowance) bool { return isCode(a.Action) })
}

func isCode(action model.Action) bool { return action == model.RunTests || action == model.RunOther }
