package judge

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/model"
)

// Call is a call, who makes it, and what its door can do with a refusal.
type Call struct {
	entities.Call
	Caller Identity
	// CanPrompt says that the host can put an ask to a person. Observe says that
	// the door runs a call even if it is refused.
	CanPrompt, Observe bool
	// Continuation names the earlier round of an input_required chain.
	Continuation string
	// ToolDigest is the tool as the live server lists it, if that is known.
	ToolDigest string
}

// Fault is a denial that no policy made.
type Fault struct {
	Reason model.Reason
	Cause  error
}

// Resolved is a call with all that the file system had to say about it.
type Resolved struct {
	Call
	// Reading is what the call touches under the project's own rules. It is nil
	// if a fault kept that from being worked out.
	Reading *entities.Resolved
	// FileState is a digest of the files that the call would write, as they are now.
	FileState string
	// Irreversible, if set, says why no copy can be kept of what the call would
	// destroy. The call then needs a person's approval.
	Irreversible error
	// LoggedHash, if set, replaces the hash of a call whose arguments were redacted.
	LoggedHash string

	fault *Fault
	// readings has one entry for each of the rules' sets.
	readings []*entities.Resolved
	// effects lists the requests of all the readings. places[set][request] is
	// where one stands in that list.
	effects []grants.Effect
	places  [][]int
}

// Resolve works out what a call would touch. It may walk folders, so it should
// not run under a lock. A failure becomes the call's denial.
func (r *Rules) Resolve(call Call) (resolved *Resolved) {
	defer func() { // one strange call must not end a door that serves many
		if cause := recover(); cause != nil {
			resolved = &Resolved{Call: call, fault: &Fault{model.BadInput, fmt.Errorf("knotrust failed on this call: %v", cause)}}
		}
	}()
	resolved = &Resolved{Call: call}
	for _, set := range r.sets {
		reading, fault := set.read(call)
		resolved.fault = cmp.Or(resolved.fault, fault)
		if reading == nil {
			return &Resolved{Call: resolved.Call, fault: resolved.fault}
		}
		resolved.add(reading)
		call.Arguments = resolved.readings[0].Arguments // the others judge what will be forwarded
	}
	resolved.Reading = resolved.readings[0]
	resolved.FileState = FileState(resolved.Reading.Written, PushedBranches(resolved.Reading))
	return resolved
}

// read resolves a call under one set. It returns both a reading and a fault if
// the call is refused, but would still run under observation.
func (s *ruleSet) read(call Call) (*entities.Resolved, *Fault) {
	described := s.describe(call.Call)
	var fault *Fault
	if !call.Method {
		var err error
		if described.Schema, err = s.pinnedSchema(call.Server, call.Tool, call.ToolDigest); err != nil {
			fault = &Fault{model.ToolChanged, err}
		}
	}
	reading, err := s.Resolver.Resolve(described, s.Set.Inputs)
	if err == nil && len(reading.Requests) == 0 {
		err = errors.New("the call names nothing that can be judged")
	}
	if err == nil {
		return reading, fault
	}
	fault = cmp.Or(fault, &Fault{model.BadInput, err})
	if !call.Observe || s.kind == organisationRules {
		return nil, fault
	}
	// Perhaps only a policy's view of the arguments failed.
	reading, err = s.Resolver.Resolve(described, func(string) [][]string { return nil })
	if err != nil || len(reading.Requests) == 0 {
		return nil, fault
	}
	return reading, fault
}

// describe completes a call with what the set's configuration says of its server.
func (s *ruleSet) describe(call entities.Call) entities.Call {
	if s.kind == organisationRules {
		call.Map = s.mapForOrganisation(call)
		call.Roots = slices.Concat(call.Recognised.Roots, call.Roots)
	}
	call.Map = cmp.Or(call.Map, s.MapName(call.Server))
	if len(call.Roots) == 0 {
		for _, root := range s.Servers[call.Server].Roots {
			call.Roots = append(call.Roots, s.Files.Abs(root))
		}
	}
	return call
}

// mapForOrganisation prefers every other word on a server's map to a lower layer's.
func (s *ruleSet) mapForOrganisation(call entities.Call) string {
	_, hasOwn := s.Maps[call.Server]
	switch {
	case hasOwn || s.Servers[call.Server].Map != "":
		return s.MapName(call.Server)
	case call.Recognised.Map != "":
		return call.Recognised.Map
	case slices.Contains(s.Resolver.Maps(), call.Server):
		return call.Server
	}
	return call.Map
}

// add takes in a reading. A request that an earlier reading has keeps its place.
func (r *Resolved) add(reading *entities.Resolved) {
	known := map[grants.Effect]int{}
	for place, effect := range slices.Backward(r.effects) {
		known[effect] = place
	}
	places := make([]int, len(reading.Requests))
	for i, request := range reading.Requests {
		effect := grants.Effect{Action: string(request.Action), Type: string(request.Resource.Type), ID: string(request.Resource.ID)}
		place, seen := known[effect]
		if !seen {
			place = len(r.effects)
			r.effects = append(r.effects, effect)
		}
		places[i] = place
	}
	r.readings = append(r.readings, reading)
	r.places = append(r.places, places)
}

// Forward returns the arguments to run the call with.
func (r *Resolved) Forward() json.RawMessage {
	if r.Reading == nil {
		return nil
	}
	return r.Reading.Arguments
}

// PushedBranches returns the remote branches that a call would push to. Its words
// may not name them, and then they follow whatever is checked out.
func PushedBranches(reading *entities.Resolved) (branches []string) {
	for i := range reading.Requests {
		if branch := pushedBranch(&reading.Requests[i]); branch != "" {
			branches = append(branches, branch)
		}
	}
	return branches
}

func pushedBranch(request *entities.Request) string {
	if request.Action != model.Push {
		return ""
	}
	repo, _ := request.Get(request.Resource)
	value, _ := repo.Attributes.Get("branch")
	branch, _ := value.(types.String)
	return string(branch)
}

// FileState digests the size and time of each file, or that it is missing, and the
// names of branches. An approval holds only while this stays the same for what its call writes.
func FileState(paths, branches []string) string {
	var text []byte
	for _, branch := range branches {
		text = fmt.Appendf(text, "%q", branch)
	}
	for _, path := range paths {
		text = append(text, 0)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			text = fmt.Appendf(text, "%d %d", info.Size(), info.ModTime().UnixNano())
		}
	}
	if text == nil {
		return ""
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(append([]byte("knotrust/files/v1\x00"), text...)))
}

// Fault returns why the call is denied whatever the policies say, or nil.
func (r *Resolved) Fault() *Fault { return r.fault }
