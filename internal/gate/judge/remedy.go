package judge

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/text/shellword"
)

// missingAuthority looks for an approved task, or one role, that would change the answer.
func (t *trial) missingAuthority(r *refusal) (reason model.Reason, remedy string) {
	if task := cmp.Or(t.caller.Task, "ID"); t.taskApprovalSuffices(r.question, task) {
		remedy = "a grant that approves the task: " + t.issueCommand() + " --approve-task " + shellword.Quote(task)
		if t.caller.Task == "" {
			remedy = "a task (knotrust task start ID) and " + remedy
		}
		return model.MissingAttribute, remedy
	}
	if role := t.missingRole(r.question); role != "" {
		return model.MissingRole, fmt.Sprintf("the role %s, from a profile or %s", role, t.grantCommand(r, role))
	}
	return "", ""
}

func (t *trial) taskApprovalSuffices(q *question, task string) bool {
	approvesTask := &grants.Grant{ApproveTask: task}
	if t.askInTask(q, t.grantsFor(q, approvesTask), task).Allow && !t.askInTask(q, t.grantsFor(q), task).Allow {
		return true
	}
	return t.caller.Task != "" && t.askApproved(q, approvesTask).Allow
}

// missingRole prefers a role that is enough alone to one that needs an approval too.
func (t *trial) missingRole(q *question) string {
	roles := q.set.RoleNames()
	giving := func(role string) *grants.Grant { return &grants.Grant{Roles: []string{role}} }
	at := slices.IndexFunc(roles, func(role string) bool { return t.ask(q, t.grantsFor(q, giving(role))).Allow })
	if at < 0 {
		at = slices.IndexFunc(roles, func(role string) bool { return t.askApproved(q, giving(role)).Allow })
	}
	if at < 0 {
		return ""
	}
	return roles[at]
}

// exactScope covers only the question's action and resource.
func (q *question) exactScope() grants.Scope {
	return grants.Scope{Actions: []string{string(q.request.Action)}, Resource: model.LiteralGlob(string(q.request.Resource.ID))}
}

func (t *trial) scopeSuffices(q *question) bool {
	scoped := &grants.Grant{Issuer: config.LocalIssuer, Scopes: []grants.Scope{q.exactScope()}}
	return t.ask(q, t.grantsFor(q, scoped)).Allow
}

func (t *trial) issueCommand() string {
	if t.caller.Agent != t.rules.Agent {
		return "knotrust grant issue --agent " + shellword.Quote(t.caller.Agent) + " --for 1h"
	}
	return "knotrust grant issue --for 1h"
}

// grantCommand spells out the narrowest grant for a request, with a role or without.
func (t *trial) grantCommand(r *refusal, role string) string {
	command := t.issueCommand()
	if role != "" {
		command += " --role " + shellword.Quote(role)
	}
	command += " --action " + shellword.Quote(r.report.Action)
	if id := r.report.Resource.ID; id == string(r.request.Resource.ID) && len(id) <= MaxName {
		return "a grant: " + command + " --resource " + shellword.Quote(model.LiteralGlob(id))
	}
	return "a grant: " + command + " --resource GLOB"
}

// NarrowestScopes returns the least that a lasting grant must cover for the call
// with this hash to run, or says why no such grant should be given.
func (r *Rules) NarrowestScopes(st *state.State, call *Resolved, callHash string, now time.Time) ([]grants.Scope, error) {
	t, fault := r.newTrial(st, call, now)
	if fault != nil || call.fault != nil || t.callHash != callHash {
		return nil, errors.New("it no longer touches what it did when it was held")
	}
	var scopes []grants.Scope
	scoped := map[int]bool{}
	for _, a := range t.answerAll() {
		if a.Allow {
			continue
		}
		if err := t.checkLastingScope(a.question); err != nil {
			return nil, err
		}
		if !scoped[a.place] {
			scoped[a.place] = true
			scopes = append(scopes, a.exactScope())
		}
	}
	if len(scopes) == 0 {
		return nil, errors.New("it needs no further grant")
	}
	return scopes, nil
}

func (t *trial) checkLastingScope(q *question) error {
	_, credentials := redact.Text(string(q.request.Resource.ID))
	switch {
	case credentials > 0:
		return errors.New("a grant would have to hold the credential in it")
	case q.request.UnseenCode:
		return errors.New("the code that it runs is not in its command's name, so a grant would cover any code")
	case !t.scopeSuffices(q):
		return fmt.Errorf("the policies want an approval of each %s, and no grant replaces that", q.request.Action)
	}
	return nil
}
