package prove

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/tools/prove/symbolic"
)

// Example is one request. What it leaves out is empty, or does not matter.
type Example struct {
	Action   string       `json:"action"`
	Resource audit.Entity `json:"resource"`
	// Attributes and Labels are the resource's.
	Attributes json.RawMessage `json:"attributes"`
	Labels     []string        `json:"labels,omitempty"`
	// Tool is the tool that an effect comes from, unless it is a direct call.
	Tool  string          `json:"tool,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`
	// Contained is true for a call that runs in the sandbox.
	Contained bool `json:"contained,omitempty"`

	Agent         string          `json:"agent"`
	Roles         []string        `json:"roles"`
	Task          string          `json:"task,omitempty"`
	ApprovedBy    []string        `json:"approved_by,omitempty"`
	GrantedBy     []string        `json:"granted_by,omitempty"`
	ApprovedTasks []string        `json:"approved_task_ids,omitempty"`
	Tags          json.RawMessage `json:"tags,omitempty"`
	History       []string        `json:"history,omitempty"`
	Count         int64           `json:"count,omitempty"`
	Time          string          `json:"time,omitempty"`

	// Check is a command line whose call makes the request, if one was found.
	// Needs lists what must be so as well, since no flag can say it.
	Check string   `json:"check,omitempty"`
	Needs []string `json:"needs,omitempty"`

	request symbolic.Request
}

// example describes a wanted request, made as small and as real as it can be.
func (p *Prover) example(q question, found symbolic.Request) *Example {
	small := p.shrink(found, q.wanted)
	r, check := p.realize(q, small)
	set := func(name types.String) []string {
		return texts(symbolic.Field[types.Set](r.Principal.Attributes, name))
	}
	done, count := r.History()
	e := &Example{
		Action: string(r.Action), Resource: audit.Entity{Type: string(r.Resource.UID.Type), ID: string(r.Resource.UID.ID)},
		Attributes: toJSON(r.Resource.Attributes), Labels: parents(r.Resource, "Label"),
		Agent: string(r.Principal.UID.ID), Roles: parents(r.Principal, "Role"),
		Task:       string(symbolic.Field[types.String](r.Context, "task_id")),
		ApprovedBy: set("approved_by"), GrantedBy: set("granted_by"), ApprovedTasks: set("approved_task_ids"),
		Contained: bool(symbolic.Field[types.Boolean](r.Context, "contained")), Check: check, request: r,
	}
	if input, ok := r.Context.Get("input"); ok {
		e.Input = toJSON(input)
	} else if tool := string(r.Tool.UID.ID); tool != string(r.Action) && tool != "shell" {
		e.Tool = tool
	}
	if r.Principal.Tags.Len() > 0 {
		e.Tags = toJSON(r.Principal.Tags)
	}
	// The history of a real call also holds that call's other requests.
	if earlier, _ := small.History(); earlier.Len() > 0 {
		e.History = texts(done)
		e.Count = int64(count)
	}
	if readsClock(q.rules, r) {
		e.Time = symbolic.Field[types.Datetime](r.Context, "now").String()
	}
	for need, needed := range map[string]bool{
		"approval": e.ApprovedBy != nil, "grant": e.GrantedBy != nil || e.ApprovedTasks != nil || e.Tags != nil,
		"history": e.History != nil, "time": e.Time != "",
	} {
		if needed {
			e.Needs = append(e.Needs, need)
		}
	}
	slices.Sort(e.Needs)
	return e
}

// readsClock reports whether any policy looks at the time for this request.
func readsClock(all []*rules, r symbolic.Request) bool {
	timeless := r
	timeless.Context = symbolic.With(r.Context, "now", nil)
	return slices.ContainsFunc(all, func(set *rules) bool {
		return !slices.Equal(set.set.Decide(r.Cedar()).Errors, set.set.Decide(timeless.Cedar()).Errors)
	})
}

// texts returns a set's strings, or the ids of its entities.
func texts(set types.Set) (all []string) {
	for _, v := range sorted(set) {
		if uid, ok := v.(types.EntityUID); ok {
			v = uid.ID
		}
		all = append(all, v.String())
	}
	return all
}

// toJSON returns the JSON that the gate converts to v.
func toJSON(v types.Value) json.RawMessage {
	switch v := v.(type) {
	case types.String:
		return marshal(string(v))
	case types.Set:
		items := []json.RawMessage{}
		for _, item := range sorted(v) {
			items = append(items, toJSON(item))
		}
		return marshal(items)
	case types.Record:
		members := map[string]json.RawMessage{}
		for name, member := range v.All() {
			members[string(name)] = toJSON(member)
		}
		return marshal(members)
	}
	return json.RawMessage(v.String())
}

func marshal[T string | []json.RawMessage | map[string]json.RawMessage](v T) json.RawMessage {
	var text bytes.Buffer
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(v) // these types always can be
	return bytes.TrimSpace(text.Bytes())
}
