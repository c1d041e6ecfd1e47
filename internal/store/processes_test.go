//go:build unix

package store_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store"
	"github.com/knotrust/knotrust/internal/store/storetest"
)

func init() {
	if role := os.Getenv("STORE_TEST_CHILD"); role != "" {
		child(role)
		os.Exit(0)
	}
}

// child is the test binary as another process that uses a log.
func child(role string) {
	ctx := context.Background()
	s, err := store.Open(ctx, store.Lowered(store.Options{Dir: os.Args[1], URL: os.Args[2], Project: os.Args[3], Key: signer}, 20<<10,
		patient))
	if err != nil {
		log.Fatal(err)
	}
	switch role {
	case "write": // until killed, printing each acknowledged record
		for i := 0; err == nil; i++ {
			var spent bool
			var r *audit.Record
			err = s.Update(ctx, func(state *state.State) ([]*audit.Record, error) {
				records, _ := spend("g", 40, &spent)(state)
				r = records[0]
				r.ID, r.Message = fmt.Sprint(os.Getpid(), "-", i), strings.Repeat("x", i%8*1500)
				return records, nil
			})
			if err == nil {
				fmt.Println(r.ID)
			}
		}
	case "prune": // until killed, a little at a time
		for err == nil {
			var first uint64
			if first, err = s.First(ctx); err == nil {
				fmt.Println("pruning")
				_, err = s.Prune(ctx, through(first+rand.Uint64N(40), os.Getenv("STORE_TEST_ARCHIVE")))
			}
		}
	case "spend":
		var spent bool
		if err = s.Update(ctx, spend("g", 5, &spent)); spent {
			fmt.Println("spent")
		}
	case "hold":
		err = s.View(ctx, func(*state.State) error {
			fmt.Println("holding")
			time.Sleep(time.Hour)
			return nil
		})
	case "fill": // a disk that fills up, then has room again
		var room syscall.Rlimit
		_ = syscall.Getrlimit(syscall.RLIMIT_FSIZE, &room)
		_ = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 5000, Max: room.Max})
		var report fillReport
		for err == nil {
			if err = s.Update(ctx, spend("g", 1000, new(bool))); err == nil {
				report.Acknowledged++
			}
		}
		report.Error = err.Error()
		s.Later(&audit.Record{Kind: audit.KindResult, Message: strings.Repeat("x", 5000)})
		_ = s.Update(ctx, spend("g", 1000, new(bool)))
		_ = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &room)
		err = s.View(ctx, func(state *state.State) error { report.Used = state.Grants["g"].Used; return nil })
		_ = json.NewEncoder(os.Stdout).Encode(report)
	}
	if err != nil {
		log.Fatal(err)
	}
	if err := s.Close(); err != nil {
		log.Fatal(err)
	}
}

type fillReport struct {
	Acknowledged, Used int
	Error              string
}

func command(t *testing.T, role string, opts store.Options) *exec.Cmd {
	if testing.Short() {
		t.Skip("starts processes")
	}
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self, opts.Dir, opts.URL, opts.Project)
	cmd.Env, cmd.Stderr = append(os.Environ(), "STORE_TEST_CHILD="+role), os.Stderr
	return cmd
}

func start(t *testing.T, cmd *exec.Cmd) *bufio.Scanner {
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	return bufio.NewScanner(out)
}

func TestProcessesRaceForAGrant(t *testing.T) {
	eachShared(t, func(t *testing.T, opts store.Options) {
		s := open(t, opts)
		storetest.Append(t, s, grant("g"))
		var wg sync.WaitGroup
		said := make([]string, 32)
		for i := range said {
			cmd := command(t, "spend", opts)
			wg.Go(func() {
				out, err := cmd.Output()
				if said[i] = string(out); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		equal(t, "output", strings.Repeat("spent\n", 5), strings.Join(said, ""))
		equal(t, "size", 33, verified(t, s))
	})
}

func TestKilledWritersLoseNothing(t *testing.T) {
	eachShared(t, func(t *testing.T, opts store.Options) {
		s := open(t, opts)
		storetest.Append(t, s, grant("g"))
		var acknowledged sync.Map
		for range 8 {
			var wg sync.WaitGroup
			for range 3 {
				cmd := command(t, "write", opts)
				ids := start(t, cmd)
				wg.Go(func() {
					for first := true; ids.Scan(); first = false {
						if acknowledged.Store(ids.Text(), true); first {
							time.AfterFunc(rand.N(20*time.Millisecond), func() { _ = cmd.Process.Kill() })
						}
					}
					if err := cmd.Wait(); cmd.ProcessState.Exited() {
						t.Errorf("a writer ended by itself: %v", err)
					}
				})
			}
			wg.Wait()
		}
		addDecisions(t, s, 1)
		uses := 0
		for _, r := range records(t, s, 1) {
			acknowledged.Delete(r.ID)
			uses += len(r.Spent)
		}
		for id := range acknowledged.Range {
			t.Errorf("record %v was acknowledged, and is not in the log", id)
		}
		equal(t, "uses", min(40, int(verified(t, s))-2), uses)
	})
}

func TestKilledPrunesLoseNothing(t *testing.T) {
	eachShared(t, func(t *testing.T, opts store.Options) {
		s, archive := open(t, opts), t.TempDir()
		storetest.Append(t, s, grant("g"))
		var known []byte
		for round := range 25 {
			addDecisions(t, s, 40)
			must(t, s.Update(t.Context(), spend("g", 1000, new(bool))))
			cmd := command(t, "prune", opts)
			cmd.Env = append(cmd.Env, "STORE_TEST_ARCHIVE="+archive)
			lines := start(t, cmd)
			lines.Scan()
			began := time.Now()
			lines.Scan()
			time.Sleep(rand.N(time.Since(began))) // somewhere in the second prune
			must(t, cmd.Process.Kill())
			if err := cmd.Wait(); cmd.ProcessState.Exited() {
				t.Fatalf("a pruner ended by itself: %v", err)
			}
			if round%2 == 0 {
				removeBlobs(t, opts, "snapshot")
			}
			after := open(t, opts)
			equal(t, "uses", round+1, folded(t, after).Grants["g"].Used)
			span(t, after)
			all := whole(t, after, archive)
			if !bytes.HasPrefix(all, known) {
				t.Fatalf("round %d lost or changed records", round)
			}
			known = all
			must(t, after.Close())
		}
	})
}

func TestStuckLockHolder(t *testing.T) {
	eachShared(t, func(t *testing.T, opts store.Options) {
		s := open(t, opts)
		addDecisions(t, s, 1)
		holder := command(t, "hold", opts)
		start(t, holder).Scan()
		hasty := open(t, store.Lowered(opts, 20<<10, time.Second))
		var wg sync.WaitGroup
		errs := make([]error, 20)
		for i := range errs {
			wg.Go(func() { errs[i] = add(t, hasty, grant("g")) })
		}
		wg.Wait()
		for _, err := range errs {
			wantError(t, err, "has held the lock")
		}
		opts.ReadOnly = true
		equal(t, "a reader's size", 1, folded(t, open(t, opts)).Seq)
		must(t, holder.Process.Kill())
		_ = holder.Wait()
		addDecisions(t, hasty, 1)
		equal(t, "size", 2, verified(t, s))
	})
}

// A limit on file size stands for the disk: both let a write stop part-way.
func TestFullDisk(t *testing.T) {
	opts := inFiles(t)
	s := open(t, opts)
	storetest.Append(t, s, grant("g"))
	out, err := command(t, "fill", opts).Output()
	must(t, err)
	var got fillReport
	must(t, json.Unmarshal(out, &got))
	if !strings.Contains(got.Error, "writing the audit log") || !strings.Contains(got.Error, "file too large") || got.Acknowledged == 0 {
		t.Fatalf("%+v", got)
	}
	equal(t, "uses", got.Acknowledged, got.Used)
	all := records(t, s, 1)
	equal(t, "records", got.Acknowledged+2, int(verified(t, s)))
	equal(t, "the record that waited for room", audit.KindResult, all[len(all)-1].Kind)
}

func TestReadOnlyFolder(t *testing.T) {
	opts := inFiles(t)
	storetest.Fill(t, opts, 3)
	cmd := command(t, "spend", opts)
	if os.Geteuid() == 0 { // root must give up its right to ignore modes
		cmd.Args = append([]string{"setpriv", "--bounding-set=-all", "--inh-caps=-all"}, cmd.Args...)
		cmd.Path, cmd.Err = exec.LookPath("setpriv")
	}
	must(t, exec.Command("chmod", "-R", "a-w", opts.Dir).Run())
	cmd.Stderr = nil
	out, err := cmd.CombinedOutput()
	must(t, exec.Command("chmod", "-R", "u+w", opts.Dir).Run())
	wantError(t, fmt.Errorf("%w: %s", err, out), "exit status 1", "writing the audit log", opts.Dir, "permission denied")
	equal(t, "size", 3, verified(t, open(t, opts)))
}
