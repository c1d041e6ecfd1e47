package store_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store"
	"github.com/knotrust/knotrust/internal/store/storetest"
)

// randomRecord draws from few names, so that records bear on one another.
func randomRecord(random *rand.Rand, at time.Time) *audit.Record {
	name := func(prefix string) string { return fmt.Sprint(prefix, random.IntN(4)) }
	task := []string{"", "", "t0", "t1"}[random.IntN(4)]
	expires := at.Add(time.Duration(random.IntN(600)) * time.Minute)
	r := storetest.Decision(random.IntN(4))
	r.Task = task
	switch random.IntN(14) {
	case 0:
		r = &audit.Record{Kind: audit.KindGrant, ID: name("g"), Token: name("token"), Task: task, Expires: expires}
	case 1:
		r = &audit.Record{Kind: audit.KindRevoke, ID: name("g")}
	case 2:
		r = &audit.Record{Kind: audit.KindTrust, Workspace: name("/w"), Digest: name("digest")}
	case 3:
		r = &audit.Record{Kind: audit.KindTask, Event: []string{state.TaskStart, state.TaskEnd}[random.IntN(2)], Task: task,
			Workspace: "/w"}
	case 4:
		r = &audit.Record{Kind: audit.KindApproval, ID: name("a"), CallHash: r.CallHash, Event: state.Rejected, Message: "no"}
	case 5:
		r = &audit.Record{Kind: audit.KindRedeem, ID: name("d"), Expires: expires}
	case 6:
		r = &audit.Record{Kind: audit.KindResult, Decision: r.ID, Event: state.Declined, Continuation: name("c"), Expires: expires}
	case 7, 8:
		r.Outcome, r.Approval, r.Expires = audit.Ask, name("a"), expires
	case 9:
		r.Outcome, r.Prompted, r.HostCall = audit.Ask, true, name("call")
	case 10, 11:
		r.Spent = []string{name("g")}
	}
	r.Time = at
	return r
}

// A decision is a function of the state, so the state is what must not change.
func TestPruningAtAnyPointChangesNoState(t *testing.T) {
	for seed := range uint64(4) {
		eachShared(t, func(t *testing.T, opts store.Options) {
			random, archive := rand.New(rand.NewPCG(seed, 16)), t.TempDir()
			writer, pruner, idle := open(t, opts), open(t, opts), open(t, opts)
			at := time.Now().AddDate(0, 0, -30)
			for round := range 8 {
				var batch []*audit.Record
				for range 1 + random.IntN(60) {
					at = at.Add([]time.Duration{time.Second, time.Minute, 50 * time.Minute, -time.Minute,
						14 * time.Hour}[random.IntN(5)] / 2)
					batch = append(batch, randomRecord(random, at))
				}
				storetest.Append(t, writer, batch...)
				before := span(t, writer)
				last := before.First + random.Uint64N(before.Last+1-before.First)
				equal(t, "last pruned", last, prune(t, pruner, through(last, archive)).Last)
				equal(t, "first", last+1, span(t, writer).First)

				want := foldOf(t, whole(t, writer, archive))
				what := fmt.Sprintf("seed %d, round %d", seed, round)
				equal(t, what+", a running process", want, folded(t, writer))
				equal(t, what+", from the snapshot", want, folded(t, open(t, opts)))
				removeBlobs(t, opts, "snapshot")
				equal(t, what+", from the base", want, folded(t, open(t, opts)))
				if round%4 == 0 {
					equal(t, what+", a process that slept through prunes", want, folded(t, idle))
				}
			}
		})
	}
}

// foldOf folds a whole log that was never pruned.
func foldOf(t *testing.T, log []byte) *state.State {
	opts := store.Options{Dir: t.TempDir(), ReadOnly: true}
	must(t, os.Mkdir(filepath.Join(opts.Dir, "log"), 0o700))
	must(t, os.WriteFile(filepath.Join(opts.Dir, "log", fmt.Sprintf("%020d.jsonl", 1)), log, 0o600))
	return folded(t, open(t, opts))
}
