package gate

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
	// By is the person or account behind the agent.
	By string
	// Verified marks an identity from a token. It stands alone: it takes no
	// profile and no task from the workspace.
	Verified bool
}

func (id *Identity) check(c *config.Config) error {
	if id.Profile != "" {
		if err := c.CheckProfile(id.Profile); err != nil {
			return err
		}
	}
	return c.CheckRoles(id.Roles)
}

// complete fills the identity in. Its Roles then include the profile's.
func (id Identity) complete(p *config.Project, st *state.State) (Identity, error) {
	id.Agent = cmp.Or(id.Agent, p.Agent)
	if !id.Verified {
		if task := st.Tasks[p.Dir]; id.Task == "" || id.Task == task.ID {
			id.Task, id.Profile = task.ID, cmp.Or(id.Profile, task.Profile)
		}
		id.Profile = cmp.Or(id.Profile, p.Profile)
	}
	if id.Profile == "" {
		return id, nil
	}
	id.Roles = slices.Concat(p.Profiles[id.Profile], id.Roles)
	return id, p.CheckProfile(id.Profile)
}
