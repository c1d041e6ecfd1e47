package prove

import (
	"context"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/model/policyast"
)

// keyRules says which way each key leans. The first rule that matches holds.
func (c *settingsComparison) keyRules(ctx context.Context) []keyRule {
	now := c.prover.project.Config
	return []keyRule{
		harmless("version"),
		harmless("policies"), // the policies in the folder are compared
		harmless("durability"),
		harmless("approvals.hold"),
		rule("roles", func(s *Setting, key toml.Key, old, names []string) {
			if now.Serve.OIDC.Issuer != "" { // a token may then claim them
				moreIsWider(s, key, old, names)
			}
		}),
		rule("profile", func(s *Setting, _ toml.Key, old, name string) {
			c.prover.compareRoles(ctx, s, c.old.Profiles[old], now.Profiles[name])
		}),
		rule("profiles.*", func(s *Setting, key toml.Key, old, roles []string) {
			if !slices.Contains(now.ProfileNames(), key[1]) {
				s.narrows("is gone")
				return
			}
			c.prover.compareRoles(ctx, s, old, roles)
		}),
		rule("labels.*", func(s *Setting, key toml.Key, _, _ []string) {
			c.prover.compareLabel(ctx, s, key[1], c.old.Globs(key[1]), now.Globs(key[1]))
		}),
		rule("issuers.*", compareIssuer),
		rule("trust_local", widerWhen(true)),
		rule("skip_host_prompt", widerWhen(true)),
		rule("approvals.elicitation", widerWhen(true)),
		rule("approvals.expire", limit[time.Duration]),
		opaque("commands.*", "changes what a program is taken to do"),
		opaque("maps.*.tools.*", "changes what the tool is taken to touch"),
		rule("servers.*.allow_methods", moreIsWider),
		rule("servers.*.sandbox", widerWhen(false)),
		rule("servers.*.pass_env", moreIsWider),
		rule("servers.*.results.redact", widerWhen(false)),
		rule("servers.*.results.max_text", limit[int]),
		rule("serve.hosts", moreIsWider),
		rule("serve.max_body", limit[int]),
		rule("serve.max_sessions", limit[int]),
		rule("serve.max_caller_sessions", limit[int]),
		rule("serve.rate", limit[int]),
		rule("serve.idle", limit[time.Duration]),
		// Without its last entry, the table lets each value of the claim be a role.
		opaque("serve.oidc.roles", "changes the roles that tokens give"),
	}
}

func harmless(pattern string) keyRule {
	return keyRule{pattern, func(*Setting, toml.Key, reflect.Value, reflect.Value) {}}
}

// opaque is for a table that is weighed as a whole, and whose changes have no order.
func opaque(pattern, what string) keyRule {
	return keyRule{pattern, func(s *Setting, _ toml.Key, _, _ reflect.Value) { s.widens("%s, which may allow more", what) }}
}

func widerWhen(loose bool) func(*Setting, toml.Key, bool, bool) {
	return func(s *Setting, _ toml.Key, _, now bool) {
		if now == loose {
			s.widens("is now %t", now)
		} else {
			s.narrows("is now %t", now)
		}
	}
}

// limit weighs a bound, where zero is none.
func limit[N int | time.Duration](s *Setting, _ toml.Key, old, now N) {
	if now == 0 || old != 0 && now > old {
		s.widens("goes from %v to %v", old, now)
	} else {
		s.narrows("goes from %v to %v", old, now)
	}
}

func moreIsWider(s *Setting, _ toml.Key, old, now []string) {
	for _, name := range without(now, old) {
		s.widens("gains %q", name)
	}
	for _, name := range without(old, now) {
		s.narrows("loses %q", name)
	}
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}

func compareIssuer(s *Setting, key toml.Key, old, now config.Issuer) {
	switch {
	case now.Key == "":
		s.narrows("is no longer trusted")
		return
	case now.Key != old.Key:
		s.widens("trusts a new key")
	}
	moreIsWider(s, key, slices.Concat(old.Roles, old.Actions), slices.Concat(now.Roles, now.Actions))
}

// compareRoles counts each gained role as wider, since a role is authority.
func (p *Prover) compareRoles(ctx context.Context, s *Setting, old, now []string) {
	for _, role := range without(now, old) {
		s.widens("gains the role %q", role)
	}
	for _, role := range without(old, now) {
		if p.roleLeaning(ctx, role).losingWidens {
			s.widens("loses the role %q, without which the policies may allow more", role)
		} else {
			s.narrows("loses the role %q", role)
		}
	}
}

func (p *Prover) compareLabel(ctx context.Context, s *Setting, label string, old, now []string) {
	oldGlobs, oldExceptions := splitGlobs(old)
	newGlobs, newExceptions := splitGlobs(now)
	var grows, shrinks []string
	grows = appendUncovered(grows, "now covers", newGlobs, oldGlobs)
	grows = appendUncovered(grows, "no longer excepts", oldExceptions, newExceptions)
	shrinks = appendUncovered(shrinks, "no longer covers", oldGlobs, newGlobs)
	shrinks = appendUncovered(shrinks, "now excepts", newExceptions, oldExceptions)
	if len(grows)+len(shrinks) == 0 {
		return
	}
	leans := p.labelLeaning(ctx, label)
	note := func(changes []string, widens, narrows bool) {
		if widens {
			s.Wider = append(s.Wider, changes...)
		} else if narrows {
			s.Narrower = append(s.Narrower, changes...)
		}
	}
	note(grows, leans.gainingWidens, leans.losingWidens)
	note(shrinks, leans.losingWidens, leans.gainingWidens)
}

func splitGlobs(list []string) (globs, exceptions []string) {
	for _, glob := range list {
		exception, is := strings.CutPrefix(glob, "!")
		if is {
			exceptions = append(exceptions, exception)
		} else {
			globs = append(globs, glob)
		}
	}
	return globs, exceptions
}

// appendUncovered adds a note on the globs that may match a path that none of the others does.
func appendUncovered(notes []string, verb string, globs, others []string) []string {
	var uncovered []string
	for _, glob := range globs {
		if !slices.ContainsFunc(others, func(other string) bool { return covers(other, glob) }) {
			uncovered = append(uncovered, policyast.Quote(glob))
		}
	}
	if len(uncovered) == 0 {
		return notes
	}
	return append(notes, verb+" "+brief(uncovered))
}

// covers reports whether wide plainly matches all that narrow does.
func covers(wide, narrow string) bool {
	switch wide {
	case narrow:
		return true
	case "**": // the workspace alone, while "**/" may start anywhere
		return !filepath.IsAbs(narrow) && !strings.ContainsAny(narrow[:min(1, len(narrow))], "/~*")
	}
	folder, isTree := strings.CutSuffix(wide, "/**")
	return isTree && strings.HasPrefix(narrow, folder+"/")
}
