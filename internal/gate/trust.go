package gate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store"
)

// ErrUntrusted reports files that no person has reviewed.
var ErrUntrusted = errors.New(`a person must review it by running "knotrust trust"`)

// Change is a file that differs from when it was trusted. Old or New is empty
// for a file that came or went.
type Change struct{ Name, Old, New string }

// trustedCopy is kept beside the log. It counts only if it has the digest that the log has.
type trustedCopy struct {
	V     int           `json:"v"`
	Files []config.File `json:"files"`
}

func copyName(workspace string) string {
	return fmt.Sprintf("trusted-%x", sha256.Sum256([]byte(workspace)))
}

// trustedFiles returns the last trusted files, or nil if there is no copy of them.
func trustedFiles(ctx context.Context, log *store.Store, status trustStatus) []config.File {
	var kept trustedCopy
	data, err := log.Fetch(ctx, copyName(status.workspace))
	if err != nil || json.Unmarshal(data, &kept) != nil || config.Digest(kept.Files) != status.last {
		return nil
	}
	return kept.Files
}

// Changes reports whether the repository's files are trusted, and if not how they
// differ from those that were last. Without a copy of those, every file shows as new.
func Changes(ctx context.Context, p *config.Project) (changes []Change, trusted bool, err error) {
	if !p.Files.HasRepository() && p.Files.Gone == nil {
		return nil, true, nil
	}
	log, err := openLocal(ctx, p, true)
	if err != nil {
		return nil, false, err
	}
	defer log.Close()
	var status trustStatus
	err = log.View(ctx, func(st *state.State) error {
		status = statusIn(st, p.Files)
		return nil
	})
	if err != nil || status.trusted {
		return nil, status.trusted, err
	}
	return compareFiles(trustedFiles(ctx, log, status), p.Files.All()), false, nil
}

func compareFiles(before, after []config.File) []Change {
	byName := map[string]Change{}
	for _, f := range before {
		byName[f.Name] = Change{Name: f.Name, Old: string(f.Text)}
	}
	for _, f := range after {
		byName[f.Name] = Change{Name: f.Name, Old: byName[f.Name].Old, New: string(f.Text)}
	}
	var changes []Change
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if c := byName[name]; c.Old != c.New {
			changes = append(changes, c)
		}
	}
	return changes
}

// Trust records the repository's files, as they were read, as trusted. If they
// are gone, the last trusted ones no longer hold.
func Trust(ctx context.Context, p *config.Project, by string) (err error) {
	if !p.Files.HasRepository() && p.Files.Gone == nil {
		return nil
	}
	at, err := placeLog(ctx, p, true)
	if err != nil {
		return err
	}
	log, err := store.Open(ctx, at.options(p))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	record := audit.Record{Kind: audit.KindTrust, Workspace: p.Files.Main(), By: by}
	if p.Files.Gone != nil {
		if err := log.Update(ctx, trustRecords(record, p.Dir, nil)); err != nil {
			return err
		}
		return p.Files.Unbind(p.State)
	}
	data, err := json.Marshal(trustedCopy{1, p.Files.All()})
	if err != nil {
		return err
	}
	if err := log.Keep(ctx, copyName(record.Workspace), data, time.Time{}); err != nil {
		return err
	}
	record.Digest, record.PolicySet = p.Files.Digest(), p.Set.Hash()
	if err := log.Update(ctx, trustRecords(record, p.Dir, taskToCarry(ctx, p, at, by))); err != nil {
		return err
	}
	return at.bind(p)
}

// trustRecords returns what is still to be recorded. A worktree that has trust of
// its own in the log gives that up, and shares the main checkout's.
func trustRecords(trust audit.Record, dir string, task *audit.Record) func(*state.State) ([]*audit.Record, error) {
	return func(st *state.State) (records []*audit.Record, _ error) {
		if dir != trust.Workspace && st.Trusted[dir] != "" {
			records = append(records, &audit.Record{Kind: audit.KindTrust, Workspace: dir, By: trust.By})
		}
		if st.Trusted[trust.Workspace] != trust.Digest {
			records = append(records, &trust)
		}
		if task != nil && st.Tasks[task.Workspace].ID == "" {
			records = append(records, task)
		}
		return records, nil
	}
}

// taskToCarry returns the start of the workspace's task, if trust moves it to another log.
func taskToCarry(ctx context.Context, p *config.Project, to logPlace, by string) (start *audit.Record) {
	from, err := placeLog(ctx, p, false)
	if err != nil || from.folder == to.folder {
		return nil
	}
	from.view(ctx, p, func(st *state.State) {
		if task := st.Tasks[p.Files.Main()]; task.ID != "" && p.CheckProfile(cmp.Or(task.Profile, p.Profile)) == nil {
			start = startRecord(p.Files.Main(), task, by)
		}
	})
	return start
}

func appendRecord(ctx context.Context, log *store.Store, r *audit.Record) error {
	return log.Update(ctx, func(*state.State) ([]*audit.Record, error) { return []*audit.Record{r}, nil })
}
