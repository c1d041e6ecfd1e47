package mcp

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
)

// A server may answer a call with input_required, and the client then repeats
// the call with the server's requestState. One approval should cover all those
// rounds, yet a requestState proves nothing. So the client gets
//
//	knotrust.1.NONCE           if the server gave no state, or else
//	knotrust.1.NONCE.STATE
//
// and the digest of that goes into the log with the call's hash, its grants and
// an expiry. The gate honours a digest once, and only for that call. Any other
// state makes a new call, which is judged as one.
const chainPrefix = "knotrust.1."

// round is a call's parameters with the relay's own state taken out.
type round struct {
	params  object
	changed bool
	// continuation is the digest of the state that the client came back with.
	continuation string
	// asked is true when the client has just put the relay's question to its user.
	asked bool
}

// sealState returns an input_required result with the relay's state, and that state's digest.
func sealState(result object) (object, string) {
	state := chainPrefix + rand.Text()
	if theirs := unquote(result.get("requestState")); theirs != nil {
		state += "." + string(theirs)
	}
	sealed := quote(state)
	return result.with("requestState", sealed), stateDigest(string(unquote(sealed)))
}

func stateDigest(state string) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte("knotrust/state/v1\x00"+state)))
}

// resume undoes what the relay added in an earlier round of the call.
func (s *Session) resume(x *exchange) (*round, error) {
	r := &round{params: x.msg.params}
	if strings.HasPrefix(r.params.text("requestState"), questionPrefix) {
		var err error
		if r.params, err = s.takeAnswer(x); err != nil {
			return nil, err
		}
		r.changed, r.asked = true, true
	}
	state := r.params.text("requestState")
	rest, ours := strings.CutPrefix(state, chainPrefix)
	if !ours {
		return r, nil
	}
	r.changed, r.continuation = true, stateDigest(state)
	nonce, theirs, had := strings.Cut(rest, ".")
	switch {
	case !isNonce(nonce):
		return nil, errStaleState
	case had:
		r.params = r.params.with("requestState", quote(theirs))
	default:
		r.params = r.params.without("requestState")
	}
	return r, nil
}

var errStaleState = errors.New("the requestState was altered, has expired or has been used; make the call again without it")

// isNonce reports text that [rand.Text] could have made.
func isNonce(s string) bool {
	return len(s) >= 26 && len(s) <= 64 && strings.Trim(s, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == ""
}
