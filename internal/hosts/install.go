package hosts

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/hosts/settings"
	"github.com/knotrust/knotrust/internal/redact"
)

// Setup is what a host's settings are to point at. Its paths are absolute.
type Setup struct {
	// Program is the knotrust binary and Config the knotrust.toml in Workspace.
	Program, Config, Workspace string
	// Project is that configuration, or nil if it could not be read.
	Project *config.Project
	// State is the state folder. PassState says that servers must be told of it.
	State     string
	PassState bool
	// User picks the user's settings instead of the workspace's.
	User    bool
	Observe bool
}

// NewSetup returns the setup for this program and the configuration at path,
// which need not exist.
func NewSetup(path string) (*Setup, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	s := &Setup{PassState: os.Getenv(stateVariable) != "" || os.Getenv("XDG_STATE_HOME") != ""}
	if s.Workspace, err = filepath.EvalSymlinks(filepath.Dir(path)); err != nil {
		return nil, err
	}
	s.Config = filepath.Join(s.Workspace, filepath.Base(path))
	if s.State, err = config.Home(); err != nil {
		return nil, err
	}
	if s.Program, err = os.Executable(); err != nil {
		return nil, err
	}
	// A package manager's link on the PATH outlives the version that it leads to.
	if link, err := exec.LookPath("knotrust"); err == nil && sameFile(link, s.Program) {
		s.Program = link
	}
	return s, nil
}

// Change is an edit to one settings file that has not been made yet.
type Change struct {
	File string `json:"file"`
	// Diff is a unified diff with credentials taken out.
	Diff string `json:"diff"`

	old, new    content
	receipt     receipt
	receiptPath string
	uninstall   bool
}

// targets returns the files that install and uninstall edit.
func (s *Setup) targets(h Host) ([]location, error) {
	user := s.User || h == ClaudeDesktop
	if user && h.userDir() == "" {
		return nil, fmt.Errorf("there is no home folder in which to find the settings of %s", h.Title())
	}
	return slices.DeleteFunc(h.locations(s.Workspace), func(at location) bool {
		return at.user != user || !at.ours && at.servers == nil
	}), nil
}

// Install returns the changes that add the hook to a host and wrap its servers.
func (s *Setup) Install(h Host) ([]Change, error) {
	return s.plan(h, func(c *Change, doc *settings.Document, at location, servers []server) (err error) {
		original, err := h.without(c, at)
		if err != nil {
			return err
		}
		if at.ours {
			err = h.addHook(doc, append([]string{s.Program, "hook", string(h), "--config", s.Config}, s.modeFlags()...))
		}
		for _, srv := range servers {
			s.wrap(h, doc, srv)
		}
		var textErr error
		c.new, textErr = c.old.edited(doc)
		text := c.new.text
		c.receipt = receipt{
			V: receiptVersion, Digest: digest(text), Undo: udiff.Strings(text, original.text), Existed: original.exists,
			Folders: append(missingFolders(at.file), c.receipt.Folders...),
		}
		return cmp.Or(err, textErr)
	})
}

// Uninstall returns the changes that undo [Setup.Install].
func (s *Setup) Uninstall(h Host) ([]Change, error) {
	return s.plan(h, func(c *Change, _ *settings.Document, at location, _ []server) (err error) {
		c.uninstall = true
		c.new, err = h.without(c, at)
		return err
	})
}

// plan runs edit for each file, and returns the changes that make a difference.
// One unreadable file stops them all.
func (s *Setup) plan(h Host, edit func(*Change, *settings.Document, location, []server) error) ([]Change, error) {
	targets, err := s.targets(h)
	if err != nil {
		return nil, err
	}
	var changes []Change
	for _, at := range targets {
		doc, old, err := load(at.file)
		if err != nil {
			return nil, err
		}
		servers, err := readServers(doc, at)
		if err != nil {
			return nil, err
		}
		c := Change{File: at.file, old: old, receiptPath: receiptPath(s.State, at)}
		c.receipt = readReceipt(c.receiptPath)
		if err := edit(&c, doc, at, servers); err != nil {
			return nil, err
		}
		if c.new != c.old {
			c.Diff = mask(udiff.Unified(at.file, at.file, c.old.text, c.new.text), servers)
			changes = append(changes, c)
		}
	}
	return changes, nil
}

// without returns the file of a change as it would be without knotrust.
func (h Host) without(c *Change, at location) (content, error) {
	if original, ok := c.receipt.original(c.old); ok {
		return original, nil
	}
	doc, err := settings.Parse(at.file, c.old.text)
	if err != nil {
		return content{}, err
	}
	servers, err := readServers(doc, at)
	if err == nil && at.ours {
		err = h.removeHook(doc)
	}
	for _, srv := range servers {
		h.unwrap(doc, srv)
	}
	result, textErr := c.old.edited(doc)
	return result, cmp.Or(err, textErr)
}

// mask takes out of a diff what the servers are given to sign in with, and
// whatever else looks like a secret.
func mask(diff string, servers []server) string {
	const shortest = 8 // a shorter value would match ordinary text
	var values []string
	for _, srv := range servers {
		for name, value := range srv.Env {
			if strings.HasPrefix(name, headerPrefix) {
				values = append(values, strings.Trim(string(value), `"`))
			}
		}
		for _, headers := range []map[string]string{srv.Headers, srv.HTTPHeaders} {
			for _, value := range headers {
				values = append(values, value)
			}
		}
	}
	for _, value := range values {
		if len(value) >= shortest && !strings.Contains(value, "${") {
			diff = strings.ReplaceAll(diff, value, "[redacted]")
		}
	}
	diff, _ = redact.Text(diff)
	return diff
}

// Apply writes the file in one step, unless it has changed since it was read.
func (c *Change) Apply() error {
	if now, err := readFile(c.File); err != nil || now != c.old {
		return cmp.Or(err, fmt.Errorf("%s has just changed; run the command again", c.File))
	}
	if !c.uninstall {
		if err := c.receipt.write(c.receiptPath); err != nil {
			return fmt.Errorf("recording how to undo the change: %w", err)
		}
	}
	if err := writeFile(c.File, c.new); err != nil {
		return fmt.Errorf("writing %s: %w", c.File, err)
	}
	if c.uninstall {
		os.Remove(c.receiptPath)
		for _, dir := range c.receipt.Folders {
			os.Remove(dir) // which fails if anything else has come to live there
		}
	}
	return nil
}
