package hosts

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/config"
)

// AgentWrites reports whether an agent that works in dir could put a program in a folder of the PATH.
func AgentWrites(dir, folder string) bool {
	if !filepath.IsAbs(folder) {
		return true
	}
	inTemp := slices.ContainsFunc([]string{os.TempDir(), "/tmp", "/var/tmp"}, func(temp string) bool { return Holds(temp, folder) })
	top := GitRoot(dir)
	return inTemp || Holds(top, folder) || InWorkspace(config.MainCheckout(top), folder)
}

// SafePath returns the PATH without the folders that an agent in dir can write, such
// as an active virtual environment's. whole is true if it has none of those.
func SafePath(dir string) (path string, whole bool) {
	all := filepath.SplitList(os.Getenv("PATH"))
	safe := slices.DeleteFunc(slices.Clone(all), func(folder string) bool { return AgentWrites(dir, folder) })
	if len(safe) == 0 { // an empty PATH stands for the working folder
		return "/usr/bin:/bin", false
	}
	return strings.Join(safe, string(filepath.ListSeparator)), len(safe) == len(all)
}
