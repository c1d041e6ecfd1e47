package authority

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

// allowed returns the calls that the log allowed, as [world.ran] writes them.
func allowed(w *world) []string {
	var calls []string
	for _, r := range w.decisions() {
		if r.Outcome == audit.Allow {
			calls = append(calls, r.Tool+" "+string(r.Arguments))
		}
	}
	return calls
}

func sorted(s []string) []string { return slices.Sorted(slices.Values(s)) }

func TestRaceForCountedGrant(t *testing.T) {
	w := newWorld(t)
	var racers []*wrapper
	for range 32 {
		racers = append(racers, w.wrap("db", "1ms"))
	}
	total := 0
	for _, uses := range []int{1, 7, 31} {
		grant := w.issue("--action", "db/drop", "--uses", fmt.Sprint(uses))
		var wg sync.WaitGroup
		start := make(chan struct{})
		for i, racer := range racers {
			wg.Go(func() {
				<-start
				racer.call("drop", fmt.Sprintf(`{"round":%d,"racer":%d}`, uses, i))
			})
		}
		close(start)
		wg.Wait()
		total += uses
		expect.Same(t, "calls run so far", total, len(w.ran()))
		expect.Same(t, "uses spent", uses, w.grant("grant", "show", grant.ID).Used)
	}
	expect.Same(t, "calls run and recorded", sorted(allowed(w)), sorted(w.ran()))
}

// Four wrappers at a time are flooded with calls, and each is killed after a
// random number of replies and a random pause.
func TestKillAtRandomMoments(t *testing.T) {
	w := newWorld(t)
	const rounds, wrappers, calls, uses = 10, 4, 20, 6
	for round := range rounds {
		w.issue("--action", "db/drop", "--uses", fmt.Sprint(uses))
		var victims []*wrapper
		for range wrappers {
			victims = append(victims, w.wrap("db", "1ms"))
		}
		var wg sync.WaitGroup
		for i, victim := range victims {
			wg.Go(func() {
				for n := range calls {
					victim.start("drop", fmt.Sprintf(`{"n":"%d.%d.%d"}`, round, i, n))
				}
				for range rand.IntN(3) {
					victim.reply()
				}
				time.Sleep(rand.N(2 * time.Millisecond))
				victim.kill()
				victim.close()
			})
		}
		wg.Wait()
	}
	// A survivor takes whatever is left, and no more.
	survivor := w.wrap("db", "1ms")
	for n := 0; n <= rounds*uses && survivor.call("drop", fmt.Sprintf(`{"n":%d}`, n)).ran(); n++ {
		continue
	}

	recorded, ran := allowed(w), w.ran()
	expect.Same(t, "calls allowed", rounds*uses, len(recorded))
	expect.Same(t, "distinct calls run", len(ran), len(slices.Compact(sorted(ran))))
	for _, call := range ran {
		if !slices.Contains(recorded, call) {
			t.Errorf("%s was forwarded with no record", call)
		}
	}
	if len(ran) == 0 {
		t.Error("no call ran")
	}
	t.Logf("%d of %d allowed calls were cut off before the server", len(recorded)-len(ran), len(recorded))
}

func TestManyDoorsKeepOneChain(t *testing.T) {
	w := newWorld(t)
	w.issue("--action", "db/select")
	var want []string
	var wg sync.WaitGroup
	for i, db := range []*wrapper{w.wrap("db", "1ms"), w.wrap("db", "1ms")} {
		var mine []string
		for n := range 100 {
			mine = append(mine, fmt.Sprintf(`{"n":"%d.%d"}`, i, n))
			want = append(want, "select "+mine[n])
		}
		wg.Go(func() {
			for _, arguments := range mine {
				db.call("select", arguments)
			}
		})
	}
	for n := range 40 {
		input := fmt.Sprintf(`{"command":"echo %d"}`, n)
		want = append(want, "Bash "+input)
		wg.Go(func() { w.hook("claude", "Bash", input) })
	}
	wg.Wait()
	expect.Same(t, "recorded calls", sorted(want), sorted(allowed(w)))
}
