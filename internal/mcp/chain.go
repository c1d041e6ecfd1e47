package mcp

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/knotrust/knotrust/internal/text/rawjson"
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
	params  rawjson.Object
	changed bool
	// continuation is the digest of the state that the client came back with.
	continuation string
	// asked is true when the client has just put the relay's question to its user.
	asked bool
}

// sealState returns an input_required result with the relay's state, and that state's digest.
func sealState(result rawjson.Object) (rawjson.Object, string) {
	state := chainPrefix + rand.Text()
	if bytes.HasPrefix(result.Value("requestState"), []byte(`"`)) {
		state += "." + result.Text("requestState")
	}
	sealed := rawjson.Quote(state)
	return result.With("requestState", sealed), stateDigest(rawjson.Unquote(sealed))
}

func stateDigest(state string) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte("knotrust/state/v1\x00"+state)))
}

// resume undoes what the relay added in an earlier round of the call.
func (s *Session) resume(x *exchange) (*round, error) {
	r := &round{params: x.msg.Params}
	if strings.HasPrefix(r.params.Text("requestState"), questionPrefix) {
		var err error
		r.params, err = s.takeAnswer(x)
		if err != nil {
			return nil, err
		}
		r.changed = true
		r.asked = true
	}
	state := r.params.Text("requestState")
	rest, ours := strings.CutPrefix(state, chainPrefix)
	if !ours {
		return r, nil
	}
	r.changed = true
	r.continuation = stateDigest(state)
	nonce, theirs, had := strings.Cut(rest, ".")
	switch {
	case !isNonce(nonce):
		return nil, errStaleState
	case had:
		r.params = r.params.With("requestState", rawjson.Quote(theirs))
	default:
		r.params = r.params.Without("requestState")
	}
	return r, nil
}

var errStaleState = errors.New("the requestState was altered, has expired or has been used; make the call again without it")

// isNonce reports text that [rand.Text] could have made.
func isNonce(s string) bool {
	return len(s) >= 26 && len(s) <= 64 && strings.Trim(s, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == ""
}
