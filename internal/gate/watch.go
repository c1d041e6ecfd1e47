package gate

import (
	"sync"
	"time"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate/judge"
)

// Up to eagerFiles, every call looks for changed files; with more, one call in
// each lazyInterval does. Until then the earlier text stays in force.
const (
	eagerFiles   = 16
	lazyInterval = 100 * time.Millisecond
)

// ruleSource follows the files on disk, and remembers the rules made of them.
type ruleSource struct {
	mu sync.Mutex
	// path is empty for rules that never change. state is the state folder.
	path, state string
	// files is nil if they could not be read. working is what they build to,
	// trusted or not, and broken why they do not.
	files   *config.Files
	working *config.Project
	broken  error
	looked  time.Time

	// given are the files that Options.Trust accepted, until a person trusts later ones.
	given []config.File

	// snapshot was made from basis, and serves until that changes.
	snapshot *judge.Rules
	basis    basis
}

// basis is all that a snapshot of the rules depends on.
type basis struct {
	files  *config.Files
	trust  trustStatus
	hasKey bool
}

// open reads the files for the first time. If they are broken or gone, the
// project that it returns has only their settings; it is nil if even those fail.
func (s *ruleSource) open(path string) (*config.Project, error) {
	var err error
	if s.state, err = config.Home(); err != nil {
		return nil, err
	}
	s.path = path
	s.reload()
	if s.working != nil || s.files == nil {
		return s.working, s.broken
	}
	settings, _ := s.files.Locate() // broken says what is wrong with them
	if s.files.Gone != nil && settings != nil {
		return settings, nil
	}
	return settings, s.broken
}

// fix makes the source give one project from now on.
func (s *ruleSource) fix(p *config.Project) {
	s.path, s.files, s.working, s.broken = "", p.Files, p, nil
}

// refresh reads the files again if they seem to have changed.
func (s *ruleSource) refresh() {
	if s.path != "" && s.isStale() {
		s.reload()
	}
}

func (s *ruleSource) isStale() bool {
	if s.files == nil {
		return true
	}
	if s.files.Watched() > eagerFiles {
		if time.Since(s.looked) < lazyInterval {
			return false
		}
		s.looked = time.Now()
	}
	return s.files.Changed()
}

func (s *ruleSource) reload() {
	s.working = nil
	s.files, s.broken = config.Read(s.path)
	if s.broken == nil {
		s.working, s.broken = config.BuildIn(s.files, s.state)
	}
}

// forget has the next call look at trust again.
func (s *ruleSource) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.snapshot = nil
}
