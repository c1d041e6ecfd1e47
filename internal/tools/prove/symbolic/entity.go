package symbolic

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/internal/tools/prove/smt"
)

// entity is a part of the request, or a reference to some entity. Attributes,
// roles, labels and tags get their variables when a policy first asks for them.
type entity struct {
	typ  types.EntityType
	name string // the prefix of its variables
	id   *smt.Term
	// reference is true unless this is the principal, the resource or the tool.
	reference  bool
	attributes map[string]value
	fixed      map[string]value // overrides attributes
	groups     map[types.EntityUID]*smt.Term
	tags       map[*smt.Term]value
}

func (w *World) newEntity(typ types.EntityType, name string, id *smt.Term) *entity {
	if id == nil {
		id = w.Var(smt.String, name+" id")
	}
	return &entity{
		typ: typ, name: name, id: id, attributes: map[string]value{}, groups: map[types.EntityUID]*smt.Term{}, tags: map[*smt.Term]value{},
	}
}

func (w *World) reference(typ types.EntityType, name string, id *smt.Term) *entity {
	e := w.newEntity(typ, name, id)
	e.reference = true
	return e
}

func (w *World) named(uid types.EntityUID) *entity {
	if w.literals[uid] == nil {
		w.literals[uid] = w.reference(uid.Type, uid.String(), w.Str(string(uid.ID)))
	}
	return w.literals[uid]
}

// attributeKinds is schema/model.cedarschema, in brief.
func attributeKinds(typ types.EntityType) map[string]kind {
	switch typ {
	case "Agent":
		return map[string]kind{
			"granted": kindBool, "approved": kindBool, "approved_task_ids": kindSet, "granted_by": kindSet, "approved_by": kindSet,
		}
	case "Tool":
		return map[string]kind{"name": kindString, "mapped": kindBool}
	case "Path":
		return map[string]kind{"path": kindString, "name": kindString, "exists": kindBool}
	case "Command":
		return map[string]kind{"program": kindString, "args": kindSet, "text": kindString, "class": kindString, "purpose": kindString}
	case "Url":
		return map[string]kind{"scheme": kindString, "host": kindString, "port": kindLong, "path": kindString}
	case "Repo":
		return map[string]kind{"host": kindString, "owner": kindString, "name": kindString, "branch": kindString, "force": kindBool}
	case "Resource":
		return map[string]kind{"uri": kindString}
	case "Prompt":
		return map[string]kind{"name": kindString}
	}
	return nil
}

func (w *World) attribute(e *entity, name string) value {
	if v, ok := e.fixed[name]; ok {
		return v
	}
	k, declared := attributeKinds(e.typ)[name]
	if !declared {
		return nil
	}
	if e.reference {
		return w.elsewhere(e, name, func(at string) value { return w.attributeVariable(k, name, at) })
	}
	if e.attributes[name] == nil {
		e.attributes[name] = w.attributeVariable(k, name, e.name+"."+name)
		w.assumeAttribute(e, name)
	}
	return e.attributes[name]
}

func (w *World) attributeVariable(k kind, attribute, name string) value {
	switch {
	case k != kindSet:
		return w.variable(k, name)
	case strings.HasSuffix(attribute, "_by"):
		return w.openSet(name, false, func(name string) value { return entityValue(w.reference("Issuer", name, nil)) })
	}
	return w.stringSet(name)
}

// elsewhere is data of an entity that a policy names. The gate has it only if
// the same call touches it, so it may be missing, or anything.
func (w *World) elsewhere(e *entity, what string, variable func(name string) value) value {
	// Approval changes what the principal holds, and this may be the principal.
	name := fmt.Sprintf("%s %q %s", e.name, what, w.variables["principal"][0].entity.fixed["approved_by"].key())
	return w.where(w.guess(kindBool, "reading from the entity "+e.name, name)[0].term, variable(name))
}

func (w *World) tag(e *entity, key *smt.Term) value {
	name := fmt.Sprintf("%s tag %d", e.name, key.ID())
	switch {
	case e.typ != "Agent":
		return nil
	case e.reference:
		return w.elsewhere(e, name, w.stringSet)
	case e.tags[key] == nil:
		tag := w.where(w.Var(smt.Bool, name), w.stringSet(name))
		for _, otherKey := range e.tagKeys() {
			if same := w.Equal(key, otherKey); same != smt.False {
				other := e.tags[otherKey]
				w.Assume(w.Implies(same, w.Equal(tag[0].when, other[0].when)))
				w.tie(same, tag[0].set, other[0].set)
			}
		}
		e.tags[key] = tag
	}
	return e.tags[key]
}

func (e *entity) tagKeys() []*smt.Term {
	return slices.SortedFunc(maps.Keys(e.tags), func(a, b *smt.Term) int { return a.ID() - b.ID() })
}

// group returns whether e has a role or a label. Nothing ties one to another.
func (w *World) group(e, parent *entity) *smt.Term {
	id, _ := parent.id.Text() // roles and labels are only ever written as literals
	uid := types.NewEntityUID(parent.typ, types.String(id))
	if e.groups[uid] == nil {
		e.groups[uid] = w.Var(smt.Bool, e.name+" in "+parent.name)
	}
	return e.groups[uid]
}
