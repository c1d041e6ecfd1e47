// Package install adds knotrust to a host's settings, and takes it out again.
//
// It plans every change before it makes one, so a file that it cannot read
// leaves all of them as they were. It never edits a file that git tracks, and
// has git ignore the others.
package install

import (
	"os"
	"os/exec"
	"path/filepath"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/table"
)

// Setup is what a host's settings are to point at. Its paths are absolute.
type Setup struct {
	// Program is the knotrust binary.
	Program string
	// Config is the knotrust.toml in Workspace. If it is empty, each call is
	// judged by the configuration of the folder in which the host started.
	Config, Workspace string
	// Project is the configuration, or nil if there is none that can be read.
	Project *config.Project
	// State is the state folder. PassState says that servers must be told of it.
	State     string
	PassState bool
	// Scope says whose settings to edit: the workspace's, the user's or everybody's.
	Scope   table.Scope
	Observe bool
	// Contain says that commands are to run in the sandbox, where the host allows it.
	Contain bool
	// Reach tries a remote server that is sent no credential; see [Setup.Obstacle].
	// If it is nil, no server is tried.
	Reach func(address string) error

	machine table.Machine
	reached map[string]error
}

// NewSetup returns the setup for this program and a path from [config.Find],
// which need not exist. A worktree is set up through its main checkout.
func NewSetup(path string) (*Setup, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	s := &Setup{Scope: table.Project, machine: table.Current(), reached: map[string]error{}}
	s.PassState = os.Getenv(hosts.StateVariable) != "" || os.Getenv("XDG_STATE_HOME") != ""
	dir, name := filepath.Split(path)
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		dir, name = path, "" // the user's layer stands in for a knotrust.toml
	}
	s.Workspace, err = filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	main := config.MainCheckout(s.Workspace)
	if hosts.Exists(filepath.Join(main, name)) {
		s.Workspace = main
	}
	if name != "" {
		s.Config = filepath.Join(s.Workspace, name)
	}
	s.State, err = config.Home()
	if err != nil {
		return nil, err
	}
	s.Program, err = os.Executable()
	if err != nil {
		return nil, err
	}
	// A package manager's link on the PATH outlives the version that it leads to.
	link, err := exec.LookPath("knotrust")
	if err == nil && hosts.SameFile(link, s.Program) {
		s.Program = link
	}
	return s, nil
}

// ServerURL returns the address of the remote server that some host, started in dir, knows by that name.
func ServerURL(dir, name string) (string, bool) {
	for _, h := range table.All() {
		for _, f := range hosts.Sources(h, dir) {
			for _, server := range serversIn(f) {
				if server.PolicyName() == name && server.Address() != "" {
					return server.Address(), true
				}
			}
		}
	}
	return "", false
}

// serversIn returns none for a file that cannot be read.
func serversIn(f table.File) []hosts.Server {
	doc, _, err := hosts.Load(f.Path)
	if err != nil {
		return nil
	}
	servers, _ := hosts.Servers(doc, f)
	return servers
}
