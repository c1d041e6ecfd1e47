package prove

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/knotrust/knotrust/internal/config"
)

// Setting is a change outside the policies that bears on what is allowed.
type Setting struct {
	// Key is the key of knotrust.toml, or the lock's name and a server.
	Key     string  `json:"setting"`
	Verdict Verdict `json:"verdict"`
	// Wider and Narrower say in words what changed in each direction.
	Wider    []string `json:"wider,omitempty"`
	Narrower []string `json:"narrower,omitempty"`
}

// widens and narrows note one change. A setting without a note allows what it did.
func (s *Setting) widens(format string, args ...any) {
	s.Wider = append(s.Wider, fmt.Sprintf(format, args...))
}

func (s *Setting) narrows(format string, args ...any) {
	s.Narrower = append(s.Narrower, fmt.Sprintf(format, args...))
}

// DiffSettings compares an earlier configuration and lock with the project's. A
// change that is not known to allow no more counts as wider.
func (p *Prover) DiffSettings(ctx context.Context, old *config.Config, lock *config.Lock) []Setting {
	c := &settingsComparison{prover: p, old: old}
	c.rules = c.keyRules(ctx)
	c.walk(nil, reflect.ValueOf(*old), reflect.ValueOf(*p.project.Config))
	for _, server := range union(lock.Servers, p.project.Lock.Servers) {
		s := &Setting{Key: config.LockName + ": " + server}
		p.comparePins(s, server, lock)
		c.keep(s)
	}
	return c.found
}

type settingsComparison struct {
	prover *Prover
	old    *config.Config
	rules  []keyRule
	found  []Setting
}

// keyRule weighs a change to the keys that match a pattern, in which "*" is any one name.
type keyRule struct {
	pattern string
	weigh   func(s *Setting, key toml.Key, old, now reflect.Value)
}

// rule makes a keyRule for values of one type.
func rule[T any](pattern string, weigh func(s *Setting, key toml.Key, old, now T)) keyRule {
	return keyRule{pattern, func(s *Setting, key toml.Key, old, now reflect.Value) {
		oldValue, fits := reflect.TypeAssert[T](old)
		newValue, _ := reflect.TypeAssert[T](now)
		if !fits {
			s.widens(unweighed)
			return
		}
		weigh(s, key, oldValue, newValue)
	}}
}

func (r keyRule) matches(key toml.Key) bool {
	return slices.EqualFunc(strings.Split(r.pattern, "."), key, func(want, name string) bool { return want == "*" || want == name })
}

const unweighed = "changed, and may allow more"

// walk goes by the struct's own fields, so that a key without a rule cannot be overlooked.
func (c *settingsComparison) walk(key toml.Key, old, now reflect.Value) {
	if reflect.DeepEqual(old.Interface(), now.Interface()) {
		return
	}
	s := &Setting{Key: key.String()}
	known := slices.IndexFunc(c.rules, func(r keyRule) bool { return r.matches(key) })
	switch {
	case known >= 0:
		c.rules[known].weigh(s, key, old, now)
	case old.Kind() == reflect.Struct:
		c.walkFields(key, old, now)
	case old.Kind() == reflect.Map:
		oldEntries, newEntries := entries(old), entries(now)
		absent := reflect.Zero(old.Type().Elem())
		for _, name := range union(oldEntries, newEntries) {
			c.walk(append(slices.Clip(key), name), cmp.Or(oldEntries[name], absent), cmp.Or(newEntries[name], absent))
		}
	default:
		s.widens(unweighed)
	}
	c.keep(s)
}

func (c *settingsComparison) walkFields(key toml.Key, old, now reflect.Value) {
	for i := range old.NumField() {
		field := old.Type().Field(i)
		name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		switch {
		case !field.IsExported() || name == "-":
		case field.Anonymous:
			c.walk(key, old.Field(i), now.Field(i))
		default:
			c.walk(append(slices.Clip(key), cmp.Or(name, field.Name)), old.Field(i), now.Field(i))
		}
	}
}

func (c *settingsComparison) keep(s *Setting) {
	switch {
	case len(s.Wider) > 0 && len(s.Narrower) > 0:
		s.Verdict = Both
	case len(s.Wider) > 0:
		s.Verdict = Wider
	case len(s.Narrower) > 0:
		s.Verdict = Narrower
	default:
		return
	}
	c.found = append(c.found, *s)
}

func (p *Prover) comparePins(s *Setting, server string, old *config.Lock) {
	_, wasPinned := old.Servers[server]
	pinned, isPinned := p.project.Lock.Servers[server]
	if !isPinned {
		s.widens("is no longer pinned, so it may offer any tool")
		return
	}
	if !wasPinned {
		s.narrows("is pinned")
	}
	for _, tool := range pinned.Tools {
		before, _ := old.Tool(server, tool.Name)
		switch {
		case before != nil && !slices.Equal(before.Digests(), tool.Digests()):
			s.widens("accepts a changed tool %q", tool.Name)
		case before == nil && wasPinned:
			s.widens("gains the tool %q", tool.Name)
		case before == nil && len(p.rules.set.Inputs(server+"/"+tool.Name)) > 0:
			s.widens("gives types and defaults to arguments of %q that a policy reads", tool.Name)
		}
	}
	for _, tool := range old.Servers[server].Tools {
		kept, _ := p.project.Lock.Tool(server, tool.Name)
		if kept == nil {
			s.narrows("loses the tool %q", tool.Name)
		}
	}
}

func entries(table reflect.Value) map[string]reflect.Value {
	byName := map[string]reflect.Value{}
	for name, value := range table.Seq2() {
		byName[name.String()] = value
	}
	return byName
}

// union returns the keys of both maps, sorted.
func union[V any](a, b map[string]V) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)
	return slices.Compact(names)
}
