package symbolic

import (
	"net"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/tools/prove/smt"
)

// This file holds all that is assumed about how the gate builds entities. A
// false assumption here makes a false proof.

// otherTool returns the action of any tool that has no shape of its own.
func (w *World) otherTool() *entity {
	e := w.reference("Action", "action", nil)
	w.Assume(w.Like(e.id, "", "/", ""))
	for _, name := range w.names.Tools {
		w.Assume(w.Not(w.Equal(e.id, w.Str(name))))
	}
	return e
}

func (w *World) slashless(s *smt.Term) *smt.Term { return w.Not(w.Like(s, "", "/", "")) }

func (w *World) text(e *entity, attribute string) *smt.Term { return w.attribute(e, attribute)[0].term }

func (w *World) assumeModel() {
	r := w.resource
	switch r.typ {
	case "Prompt", "Resource":
		w.Assume(w.Not(w.slashless(r.id)))
	case "Path":
		w.plain = append(w.plain, w.Not(w.Or(w.Like(r.id, ""), w.Like(r.id, "", "/"), w.Like(r.id, "", "//", ""))))
	case "Tool":
		w.plain = append(w.plain, w.Not(w.Or(w.Like(r.id, "/", ""), w.Like(r.id, "", "/"))))
	}
}

// assumeAttribute ties an attribute, just made, to the rest of its entity.
func (w *World) assumeAttribute(e *entity, name string) {
	c := e.attributes[name][0]
	switch string(e.typ) + "." + name {
	case "Agent.approved_by":
		w.Assume(w.Equal(w.Approved(), w.Not(w.empty(c.set))))
	case "Agent.granted_by":
		w.Assume(w.Equal(w.text(e, "granted"), w.Not(w.empty(c.set))))
	case "Agent.approved_task_ids":
		w.Assume(w.Not(w.contains(c.set, scalar(kindString, w.Str(""))[0])))
	case "Path.path":
		e.attributes[name] = scalar(kindString, e.id)
	case "Command.text":
		w.assumeRedacted(e, w.Equal(e.id, c.term))
	case "Resource.uri":
		w.assumeRedacted(e, w.afterServer(e, c.term))
	case "Tool.mapped":
		if id, ok := e.id.Text(); ok && !slices.Contains(w.names.Mapped, afterServer(id)) {
			e.attributes[name] = boolean(smt.False)
		}
	case "Path.name":
		folder := w.Var(smt.String, e.name+" folder")
		w.Assume(w.If(w.Like(e.id, "/"), w.Like(c.term, "/"), w.And(
			w.Equal(e.id, w.Concat(folder, c.term)), w.slashless(c.term), w.Or(w.Like(folder, ""), w.Like(folder, "", "/")))))
	case "Tool.name", "Prompt.name":
		if id, ok := e.id.Text(); ok {
			e.attributes[name] = scalar(kindString, w.Str(afterServer(id)))
			break
		}
		w.Assume(w.afterServer(e, c.term))
	case "Url.port":
		w.Assume(w.Between(0, c.term, 65535))
	case "Url.host":
		w.plain = append(w.plain, w.Not(w.Or(w.Like(c.term, ""), w.Like(c.term, ".", ""))))
	case "Url.path":
		w.Assume(w.Like(c.term, "/", ""))
	}
}

// assumeRedacted ties an id to the text that it was made of, unless that held a credential.
func (w *World) assumeRedacted(e *entity, same *smt.Term) {
	w.Assume(w.Or(same, w.Like(e.id, "", redact.Mark, "")))
	w.plain = append(w.plain, same)
}

func (w *World) afterServer(e *entity, name *smt.Term) *smt.Term {
	server := w.Var(smt.String, e.name+" server")
	return w.If(w.slashless(e.id), w.Equal(e.id, name), w.And(w.Equal(e.id, w.Concat(server, w.Str("/"), name)), w.slashless(server)))
}

// afterServer returns the name in "SERVER/NAME". A direct call has no server.
func afterServer(id string) string { return id[strings.IndexByte(id, '/')+1:] }

func (w *World) sameEntity(a, b *entity) *smt.Term {
	if a.id.Constant() {
		a, b = b, a
	}
	id, literal := b.id.Text()
	switch {
	case a.typ != b.typ:
		return smt.False
	case !literal || a.id.Constant():
	case a.id == w.action.id:
		if _, named := slices.BinarySearch(w.names.Tools, id); named || !model.Action(id).IsTool() {
			return smt.False
		}
	case a.typ == "Url":
		return w.isURL(a, id)
	case a.typ == "Repo":
		return w.isRepo(a, id)
	}
	return w.Equal(a.id, b.id)
}

var urlParts = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)^([^:]*)://\[?([^/\]]*)\]?:(\d+)(/.*)$`) })

func urlID(scheme, host string, port int64, path string) string {
	if scheme == "file" {
		return "file://" + path
	}
	return scheme + "://" + net.JoinHostPort(host, strconv.FormatInt(port, 10)) + path
}

func (w *World) isURL(e *entity, id string) *smt.Term {
	if hidden, _ := redact.Text(id); hidden != id || strings.Contains(id, redact.Mark) {
		return w.guess(kindBool, "a Url whose id holds a credential", e.name, id)[0].term
	}
	is := func(attribute, text string) *smt.Term { return w.Like(w.text(e, attribute), text) }
	if path, ok := strings.CutPrefix(id, "file://"); ok {
		return w.And(is("scheme", "file"), is("path", path))
	}
	parts := urlParts().FindStringSubmatch(id)
	if parts == nil {
		return smt.False
	}
	port, err := strconv.ParseInt(parts[3], 10, 64)
	return w.And(smt.Truth(err == nil && urlID(parts[1], parts[2], port, parts[4]) == id),
		is("scheme", parts[1]), is("host", parts[2]), w.Equal(w.text(e, "port"), w.Int(port)), is("path", parts[4]))
}

func (w *World) isRepo(e *entity, id string) *smt.Term {
	host := w.text(e, "host")
	owner := w.text(e, "owner")
	name := w.text(e, "name")
	if parts := strings.Split(id, "/"); len(parts) == 3 {
		return w.And(w.Like(host, parts[0]), w.Like(owner, parts[1]), w.Like(name, parts[2]))
	}
	w.plain = append(w.plain, w.slashless(host), w.slashless(name))
	return w.Like(w.Concat(host, w.Str("/"), owner, w.Str("/"), name), id)
}

// within is Cedar's "in".
func (w *World) within(e, parent *entity) *smt.Term {
	if e.name == parent.name {
		return smt.True
	}
	return w.Or(w.sameEntity(e, parent), w.below(e, parent))
}

func (w *World) below(e, parent *entity) *smt.Term {
	id, _ := parent.id.Text() // only a Server can be another entity's parent without being a literal
	pair := string(e.typ) + " in " + string(parent.typ)
	if e.reference && e != w.action {
		switch pair {
		case "Agent in Role", "Action in Action", "Path in Path", "Path in Label", "Command in Label",
			"Url in Domain", "Domain in Domain", "Tool in Server", "Resource in Server", "Prompt in Server":
			return w.guess(kindBool, e.name+` on the left of "in"`, parent.name)[0].term
		}
		return smt.False
	}
	switch pair {
	case "Agent in Role":
		return w.group(e, parent)
	case "Action in Action":
		group := model.ToolsCall
		if action, ok := e.id.Text(); ok {
			group = model.Action(action).Group()
		}
		return smt.Truth(group != "" && model.Action(id) == group)
	case "Path in Label", "Command in Label":
		if slices.Contains(w.names.Labels, id) && (e.typ == "Path" || id == "knotrust") {
			return w.group(e, parent)
		}
	case "Path in Path":
		return w.belowPath(e.id, id)
	case "Url in Domain":
		return w.inDomain(w.text(e, "host"), id)
	case "Tool in Server", "Prompt in Server", "Resource in Server":
		return w.And(w.slashless(parent.id), w.HasPrefix(e.id, w.Concat(parent.id, w.Str("/"))))
	}
	return smt.False
}

func (w *World) belowPath(path *smt.Term, folder string) *smt.Term {
	switch folder {
	case "":
		return smt.False
	case ".":
		drive := w.And(smt.Truth(runtime.GOOS == "windows"), w.Like(path, "", ":", ""))
		return w.Not(w.Or(w.Like(path, "/", ""), drive))
	case "/":
		return w.Like(path, "/", "")
	}
	return w.And(smt.Truth(!strings.HasSuffix(folder, "/")), w.Like(path, folder+"/", ""))
}

func (w *World) inDomain(host *smt.Term, domain string) *smt.Term {
	if domain == "" {
		return smt.False
	}
	return w.Or(w.Like(host, domain), w.And(smt.Truth(!address(domain)), w.Like(host, "", "."+domain)))
}

// address reports whether a host ends as only an IP address can. It has no domain above it.
func address(host string) bool {
	return strings.Trim(host[strings.LastIndexByte(host, '.')+1:], "0123456789") == ""
}
