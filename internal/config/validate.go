package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/text/suggest"
	"github.com/knotrust/knotrust/internal/text/tomlfile"
)

func key(parts ...string) []string { return parts }

func (c *Config) validate(doc *tomlfile.Document, layer LayerName) {
	if c.Version != Version {
		doc.Reportf(key("version"), "version must be %d", Version)
	}
	if layer == "" && !folderName(c.Project) {
		doc.Reportf(key("project"), `project must be an id of up to 100 letters, digits and "._-", such as project = "shop-4f2a"`)
	}
	if c.Agent == "" {
		doc.Reportf(key("agent"), "agent must not be empty")
	}
	if c.Policies == "" {
		doc.Reportf(key("policies"), "policies must name a folder")
	}
	if c.Durability != SyncAuthority && c.Durability != SyncAll {
		doc.Reportf(key("durability"), "durability must be %q or %q", SyncAuthority, SyncAll)
	}
	startsStore := func(prefix string) bool { return strings.HasPrefix(c.Store, prefix) }
	if c.Store != "" && !slices.ContainsFunc([]string{"postgres://", "postgresql://", "${"}, startsStore) {
		doc.Reportf(key("store"), `store must be a postgres:// URL, or "${NAME}" to take one from the environment`)
	}
	if c.Approvals.Hold < 0 || c.Approvals.Expire <= 0 {
		doc.Reportf(key("approvals"), "hold must not be negative, and expire must be above zero")
	}
	check := func(err error, at ...string) {
		if err != nil {
			doc.Reportf(at, "%v", err)
		}
	}
	c.Check(func(at []string, problem string) { doc.Reportf(at, "%s", problem) })
	check(c.CheckProfile(c.Profile), "profile")
	for _, name := range c.ProfileNames() {
		check(c.CheckRoles(c.Profiles[name]), "profiles", name)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Issuers)) {
		issuer := c.Issuers[name]
		if name == LocalIssuer {
			doc.Reportf(key("issuers", name), "%q is the name of this machine's key; choose another", name)
		}
		_, err := keys.ParsePublic(issuer.Key)
		check(err, "issuers", name, "key")
		check(c.CheckRoles(issuer.Roles), "issuers", name, "roles")
		check(CheckActions(issuer.Actions), "issuers", name, "actions")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Servers)) {
		c.Servers[name].validate(doc, name)
	}
	c.validateServe(doc)
}

func folderName(s string) bool {
	odd := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("._-", r)
	}
	return s != "" && len(s) <= 100 && s[0] != '.' && !strings.ContainsFunc(s, odd)
}

// CheckProfile refuses a profile that the project does not have.
func (c *Config) CheckProfile(name string) error {
	if _, ok := c.Profiles[name]; !ok {
		return unknown("profile", name, c.ProfileNames())
	}
	return nil
}

// CheckRoles refuses a role that the project does not have.
func (c *Config) CheckRoles(roles []string) error {
	for _, role := range roles {
		if known := c.RoleNames(); !slices.Contains(known, role) {
			return unknown("role", role, known)
		}
	}
	return nil
}

// CheckActions refuses what is no capability, group or SERVER/TOOL.
func CheckActions(actions []string) error {
	known := model.Strings(append(model.Capabilities(), model.ToolsCall, model.ShellRun))
	for _, action := range actions {
		if strings.Contains(action, "*") {
			return fmt.Errorf(`%q is no action: list each by name, or a group (%s, %s), without "*"`,
				action, model.ToolsCall, model.ShellRun)
		}
		if !model.Action(action).IsTool() && !slices.Contains(known, action) {
			return unknown("action", action, append(known, "SERVER/TOOL"))
		}
	}
	return nil
}

func unknown(kind, name string, known []string) error {
	hint := suggest.Hint(name, known)
	if hint == "" {
		hint = "; there are: " + strings.Join(known, ", ")
	}
	return fmt.Errorf("unknown %s %q%s", kind, name, hint)
}
