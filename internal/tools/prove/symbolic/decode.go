package symbolic

import (
	"path/filepath"
	"strings"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/tools/prove/smt"
)

// maxDepth cuts off a model in which a set holds itself, as a gap can permit.
const maxDepth = 12

type decoder struct {
	*smt.Model
	w *World
}

// Request returns the request that a model describes. It is only a candidate
// until cedar-go has judged it.
func (w *World) Request(m *smt.Model) Request {
	d := decoder{m, w}
	context, _ := d.value(w.context, 0).(types.Record)
	return Request{
		Principal: d.entity(w.principal), Resource: d.entity(w.resource), Tool: d.entity(w.tool),
		Action: model.Action(d.text(w.action.id)), Context: With(context, "tool", nil),
	}
}

func (d decoder) text(t *smt.Term) string { return strings.ToValidUTF8(d.Str(t), "?") }

// value returns nil for an error or an absent field.
func (d decoder) value(v value, depth int) types.Value {
	for _, c := range v {
		if depth < maxDepth && d.Bool(c.when) {
			return d.choice(c, depth+1)
		}
	}
	return nil
}

func (d decoder) choice(c choice, depth int) types.Value {
	switch c.kind {
	case kindBool:
		return types.Boolean(d.Bool(c.term))
	case kindString:
		return types.String(d.text(c.term))
	case kindLong:
		return types.Long(d.Int(c.term))
	case kindDecimal:
		decimal, _ := types.NewDecimal(d.Int(c.term), -4) // every int64 fits
		return decimal
	case kindDatetime:
		return types.NewDatetimeFromMillis(d.Int(c.term))
	case kindEntity:
		return types.NewEntityUID(c.entity.typ, types.String(d.text(c.entity.id)))
	case kindSet:
		return d.set(c.set, depth)
	case kindRecord:
		return d.record(c.record, depth)
	}
	return nil // no request holds another kind
}

func (d decoder) set(s *set, depth int) types.Set {
	elements := append([]value(nil), s.elements...)
	for _, p := range s.points {
		p.when = p.member
		elements = append(elements, value{p.choice})
	}
	var members []types.Value
	for _, element := range elements {
		if member := d.value(element, depth); member != nil {
			members = append(members, member)
		}
	}
	return types.NewSet(members...)
}

func (d decoder) record(r *record, depth int) types.Record {
	fields := types.RecordMap{}
	for _, name := range r.names() {
		if field := d.value(r.fields[name], depth); field != nil {
			fields[types.String(name)] = field
		}
	}
	if len(r.limits) > 0 && d.Bool(d.w.extra(r)) {
		name := "other"
		for r.fields[name] != nil {
			name += "_"
		}
		fields[types.String(name)] = types.True
	}
	return types.NewRecord(fields)
}

func (d decoder) entity(e *entity) types.Entity {
	id := d.text(e.id)
	attributes := defaults(e.typ, id)
	for name, v := range e.attributes {
		attributes[types.String(name)] = d.value(v, 0)
	}
	text := func(name types.String) string { return string(attributes[name].(types.String)) }
	var parents []types.EntityUID
	in := func(typ types.EntityType, id string) {
		parents = append(parents, types.NewEntityUID(typ, types.String(id)))
	}
	for uid, member := range e.groups {
		if d.Bool(member) {
			parents = append(parents, uid)
		}
	}
	switch e.typ {
	case "Agent":
		for _, name := range []types.String{"granted", "approved"} {
			if e.attributes[string(name)+"_by"] == nil && attributes[name] == types.True {
				attributes[name+"_by"] = types.NewSet(types.NewEntityUID("Issuer", "local"))
			}
		}
	case "Path":
		for i := range len(id) {
			if id[i] == '/' {
				in("Path", id[:max(i, 1)])
			}
		}
		if !strings.HasPrefix(id, "/") && filepath.VolumeName(id) == "" {
			in("Path", ".")
		}
	case "Url":
		host := text("host")
		id = urlID(text("scheme"), host, int64(attributes["port"].(types.Long)), text("path"))
		for more := host != ""; more; more = more && !address(host) {
			in("Domain", host)
			_, host, more = strings.Cut(host, ".")
		}
	case "Repo":
		id = text("host") + "/" + text("owner") + "/" + text("name")
	case "Tool", "Prompt", "Resource":
		if server, _, ok := strings.Cut(id, "/"); ok {
			in("Server", server)
		}
	}
	tags := types.RecordMap{}
	for key, tag := range e.tags {
		if v := d.value(tag, 0); v != nil {
			tags[types.String(d.text(key))] = v
		}
	}
	return types.Entity{
		UID: types.NewEntityUID(e.typ, types.String(id)), Parents: types.NewEntityUIDSet(parents...),
		Attributes: types.NewRecord(attributes), Tags: types.NewRecord(tags),
	}
}

// defaults returns the attributes that no policy asked for.
func defaults(typ types.EntityType, id string) types.RecordMap {
	none := types.NewSet()
	whole := types.String(id)
	switch typ {
	case "Agent":
		return types.RecordMap{
			"granted": types.False, "approved": types.False, "approved_task_ids": none, "granted_by": none, "approved_by": none,
		}
	case "Tool":
		return types.RecordMap{"name": types.String(afterServer(id)), "mapped": types.False}
	case "Path":
		return types.RecordMap{"path": whole, "name": whole[strings.LastIndexByte(id, '/')+1:], "exists": types.False}
	case "Command":
		program, _, _ := strings.Cut(id, " ")
		return types.RecordMap{
			"program": types.String(program), "args": none, "text": whole, "class": types.String("other"), "purpose": types.String(""),
		}
	case "Url":
		return types.RecordMap{
			"scheme": types.String("https"), "host": types.String("example.org"), "port": types.Long(443), "path": types.String("/"),
		}
	case "Repo":
		return types.RecordMap{
			"host": types.String("github.com"), "owner": types.String("example"), "name": types.String("repo"),
			"branch": types.String(""), "force": types.False,
		}
	case "Resource":
		return types.RecordMap{"uri": types.String(afterServer(id))}
	case "Prompt":
		return types.RecordMap{"name": types.String(afterServer(id))}
	}
	return types.RecordMap{}
}
