package judge

import (
	"cmp"
	"slices"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/state"
)

// Identity says who is calling. It comes from the operator, never from the
// call. What it leaves empty comes from the current task, then the configuration.
type Identity struct {
	Agent, Profile, Task string
	// Roles are added to the profile's.
	Roles []string
	// By is the person or account behind the agent. Requests, approvals and
	// history belong to them as well as to the agent.
	By string
	// Verified marks an identity from a token. It stands alone: it takes no
	// profile and no task from the workspace.
	Verified bool
}

// Check refuses a profile or role that the configuration does not have.
func (id Identity) Check(c *config.Config) error {
	if id.Profile != "" {
		if err := c.CheckProfile(id.Profile); err != nil {
			return err
		}
	}
	return c.CheckRoles(id.Roles)
}

// Complete fills the identity in. Its Roles then include the profile's.
func (id Identity) Complete(p *config.Project, st *state.State) (Identity, error) {
	id = id.inTask(st.Tasks[TaskKey(st, p.Files)])
	id.Agent = cmp.Or(id.Agent, p.Agent)
	if !id.Verified {
		id.Profile = cmp.Or(id.Profile, p.Profile)
	}
	if id.Profile == "" {
		return id, nil
	}
	id.Roles = slices.Concat(p.Profiles[id.Profile], id.Roles)
	return id, p.CheckProfile(id.Profile)
}

// TaskKey returns the workspace under which the state has the files' task. A log
// may hold one for a single worktree, which stands until it is ended.
func TaskKey(st *state.State, files *config.Files) string {
	if _, own := st.Tasks[files.Dir]; own {
		return files.Dir
	}
	return files.Main()
}

func (id Identity) inTask(current state.Task) Identity {
	if !id.Verified && (id.Task == "" || id.Task == current.ID) {
		id.Task = current.ID
		id.Profile = cmp.Or(id.Profile, current.Profile)
	}
	return id
}

// viewsOf returns the caller as each set of rules sees them. given is what the
// door said, and completed what the project's own rules made of it.
func (r *Rules) viewsOf(given, completed Identity, st *state.State) ([]Identity, error) {
	views := make([]Identity, len(r.sets))
	for i, set := range r.sets {
		var err error
		if views[i], err = set.viewOf(given, completed, st); err != nil {
			return nil, err
		}
	}
	return views, nil
}

func (s *ruleSet) viewOf(given, completed Identity, st *state.State) (Identity, error) {
	if s.kind == ownRules {
		return completed, nil
	}
	if s.kind == organisationRules {
		given = given.inTask(st.Tasks[TaskKey(st, s.Files)])
		given.Task = completed.Task
		if s.CheckProfile(given.Profile) != nil { // a lower layer's profile
			given.Profile = s.Profile
		}
		if given.Verified {
			given.Profile = ""
		}
		if given.Verified && s.Serve.OIDC.Issuer == "" { // a lower layer says what a token's claims give
			given.Roles = nil
		}
	}
	return given.Complete(s.Project, st)
}
