package state

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/model"
)

// Reach outlines the calls that a grant could bear on, so that a process that
// judges one call need not decode every token. It is pairs of an action and the
// start of a resource, or of no action and a call hash, each text ending in NUL.
// The empty Reach covers every call.
type Reach string

// reachOf reads what a token claims. Whoever uses the grant verifies it.
func reachOf(token string) Reach {
	var claimed grants.Grant // the payload spells its call hash and scopes alike
	if json.Unmarshal(keys.UnverifiedPayload(token), &claimed) != nil {
		return ""
	}
	var texts []string
	for _, s := range claimed.Scopes {
		for _, action := range s.Actions {
			texts = append(texts, action, model.GlobStart(s.Resource))
		}
	}
	if claimed.CallHash != "" {
		texts = []string{"", claimed.CallHash}
	}
	// Many actions on a long glob would make the outline far larger than the token.
	size := 0
	for _, text := range texts {
		size += len(text)
	}
	if size == 0 || size > len(token) || slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, "\x00") }) {
		return ""
	}
	return Reach(strings.Join(texts, "\x00") + "\x00")
}

// Covers is false only if the grant can match no effect of the call.
func (r Reach) Covers(callHash string, effects []grants.Effect) bool {
	for rest := string(r); rest != ""; {
		var action, start string
		action, rest, _ = strings.Cut(rest, "\x00")
		start, rest, _ = strings.Cut(rest, "\x00")
		if action == "" && start == callHash {
			return true
		}
		for _, e := range effects {
			if strings.HasPrefix(e.ID, start) && (action == e.Action || model.Action(action) == model.Action(e.Action).Group()) {
				return true
			}
		}
	}
	return r == ""
}
