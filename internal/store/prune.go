package store

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/chain"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store/backend"
	"github.com/knotrust/knotrust/internal/store/index"
)

// sparedFor is how long a pruned decision can still be fetched, for a host that repeats its call.
const sparedFor = 10 * time.Minute

var errPrunedMeanwhile = errors.New("another process pruned or recovered the audit log meanwhile; try again")

// PruneOptions say what to prune, and how.
type PruneOptions struct {
	// Before is later than every record that goes. Limit, unless zero, is the last that may.
	Before time.Time
	Limit  uint64
	// Archive is a folder for a copy of what goes.
	Archive string
	By      string
	// Trusted are keys, beside the store's own, that may have signed the last base record.
	Trusted []ed25519.PublicKey

	// enough, if set, has the prune make do with the records read so far.
	enough func() bool
}

// Pruning is the records of a prune: none if Last is less than First.
type Pruning struct {
	First, Last uint64
	// Unshipped names a collector that has yet to get the next record, which therefore stays.
	Unshipped string
	// Archive is the file that holds them.
	Archive string
}

// Count returns how many they are.
func (p Pruning) Count() uint64 { return p.Last + 1 - p.First }

// PlanPrune returns what [Store.Prune] would remove: the records up to the first
// that is too recent. One that is dated in the future counts as old as the next.
func (s *Store) PlanPrune(ctx context.Context, opts PruneOptions) (Pruning, error) {
	first, err := s.First(ctx)
	if err != nil {
		return Pruning{}, err
	}
	stays, err := s.firstMatch(ctx, &Filter{Since: opts.Before, Until: time.Now().Add(time.Minute)})
	if err != nil {
		return Pruning{}, err
	}
	old, err := firstOf(s.SelectBackward(ctx, &Filter{Until: opts.Before, Before: stays}))
	plan := Pruning{First: first, Last: first - 1}
	if old == nil {
		return plan, err
	}
	plan.Last = old.Seq
	if opts.Limit > 0 {
		plan.Last = max(first-1, min(plan.Last, opts.Limit))
	}
	cursors, err := s.Cursors(ctx)
	for _, c := range cursors {
		if c.Seq < plan.Last {
			plan.Last = max(first-1, c.Seq)
			plan.Unshipped = c.To
		}
	}
	return plan, err
}

// Prune removes old records. It first checks them, copies them to the archive,
// and appends a signed base record with the state that they add up to. Only
// then does it delete any, so it may be killed at any time; the next prune
// finishes its work.
func (s *Store) Prune(ctx context.Context, opts PruneOptions) (Pruning, error) {
	if s.opts.ReadOnly {
		return Pruning{}, errReadOnly
	}
	p := pruner{log: s, opts: opts}
	if err := p.resume(ctx); err != nil {
		return Pruning{}, err
	}
	plan, err := s.PlanPrune(ctx, opts)
	if err != nil || plan.Count() == 0 {
		return plan, err
	}
	p.archive, err = s.newArchive(opts.Archive, plan.First)
	if err != nil {
		return Pruning{}, fmt.Errorf("archiving the audit log: %w", err)
	}
	defer p.archive.discard()
	if err := p.read(ctx, plan.Last); err != nil {
		return Pruning{}, err
	}
	plan.Last = p.state.Seq
	plan.Archive = p.archive.path
	if err := p.commit(ctx, plan); err != nil {
		return Pruning{}, err
	}
	return plan, s.drop(ctx, plan.Last, p.epoch)
}

// epoch changes with each prune and each recovery.
type epoch struct {
	base  uint64
	reset int64
}

func epochOf(st *state.State) epoch { return epoch{st.Base, st.Reset.UnixNano()} }

type pruner struct {
	log     *Store
	opts    PruneOptions
	signer  baseSigner
	archive *archive
	// epoch is that of the log that the work so far is good for.
	epoch epoch
	// state is what the records that go add up to.
	state *state.State
}

// resume starts from the last base, and deletes whatever a crash has left of its records.
func (p *pruner) resume(ctx context.Context) (err error) {
	p.signer, err = p.log.baseSigner(p.opts.Trusted)
	if err != nil {
		return err
	}
	err = p.log.View(ctx, func(st *state.State) error {
		p.epoch = epochOf(st)
		return nil
	})
	p.state = state.New()
	if err != nil || p.epoch.base == 0 {
		return err
	}
	r, err := p.log.Record(ctx, p.epoch.base)
	if err != nil {
		return err
	}
	base, err := p.signer.open(r)
	if err != nil {
		return err
	}
	p.state, err = stateOf(base)
	if err != nil {
		return err
	}
	return p.log.drop(ctx, base.Size, p.epoch)
}

// read checks, folds and archives the records up to last.
func (p *pruner) read(ctx context.Context, last uint64) error {
	start := p.state.Seq
	err := p.log.foldInto(ctx, p.state, last, func(line []byte) bool {
		p.archive.add(line)
		return p.opts.enough == nil || p.state.Seq-start < index.BlockSize || !p.opts.enough()
	})
	if err == nil {
		err = p.log.leadsOn(ctx, markOf(p.state))
	}
	if errors.Is(err, ErrDamaged) && p.overtaken(ctx) || err == nil && p.state.Seq == start {
		return errPrunedMeanwhile
	} else if err != nil {
		return err
	}
	if err := p.archive.finish(ctx); err != nil {
		return fmt.Errorf("archiving the audit log: %w", err)
	}
	return p.spareRepeatable(ctx)
}

func (p *pruner) overtaken(ctx context.Context) bool {
	return errors.Is(p.log.View(ctx, p.checkEpoch), errPrunedMeanwhile)
}

func (p *pruner) checkEpoch(st *state.State) error {
	if epochOf(st) != p.epoch {
		return errPrunedMeanwhile
	}
	return nil
}

// leadsOn checks that the record after a mark, if there is one, vouches for it.
func (s *Store) leadsOn(ctx context.Context, at backend.Mark) error {
	next, err := firstOf(s.Records(ctx, at.Seq+1))
	if next != nil && (next.Seq != at.Seq+1 || next.Prev != at.Head) {
		return damaged("the chain breaks after record %d", at.Seq)
	}
	return err
}

func sparedName(seq uint64) string { return fmt.Sprint("record-", seq) }

// spareRepeatable keeps, for [Store.Record], the recent decisions that the state points at.
func (p *pruner) spareRepeatable(ctx context.Context) error {
	for _, call := range p.state.HostCalls {
		if time.Since(call.Time).Abs() > sparedFor {
			continue
		}
		for line, err := range p.log.Lines(ctx, call.Seq) {
			if seq, _, _ := chain.Link(line); seq == call.Seq {
				err = p.log.Keep(ctx, sparedName(seq), line, call.Time.Add(sparedFor))
			}
			if err != nil {
				return err
			}
			break
		}
	}
	return nil
}

// commit gives the archive its name and appends the base record, under one lock:
// of two prunes, only one may do either.
func (p *pruner) commit(ctx context.Context, plan Pruning) error {
	encoded, err := p.state.MarshalBinary()
	if err != nil {
		return err
	}
	base := chain.Base{Project: p.log.opts.Project, Size: p.state.Seq, Head: p.state.Head, State: encoded}
	message := fmt.Sprintf("records %d to %d were pruned", plan.First, plan.Last)
	if plan.Archive != "" {
		message += ", and archived in " + plan.Archive
	}
	var r *audit.Record
	err = p.log.Update(ctx, func(st *state.State) (_ []*audit.Record, err error) {
		if err := p.checkEpoch(st); err != nil {
			return nil, err
		}
		r, err = p.signer.record(base, st.Head, p.opts.By, message)
		if err != nil {
			return nil, err
		}
		p.log.unsaved += snapshotAfter // the last snapshot may be of a record that goes
		return []*audit.Record{r}, p.archive.publish()
	})
	if err != nil {
		return err
	}
	p.epoch.base = r.Seq
	p.log.save(ctx)
	return nil
}

// drop deletes the records up to last, in steps between which others write.
func (s *Store) drop(ctx context.Context, last uint64, within epoch) error {
	for before := uint64(0); ; {
		first, err := s.First(ctx)
		switch {
		case err != nil:
			return err
		case first > last:
			s.trimCaches(ctx, first)
			return nil
		case first == before:
			return fmt.Errorf("record %d of the audit log could not be deleted", first)
		}
		before = first
		err = s.run(&job{ctx: ctx, alone: func() error { return s.dropStep(ctx, last, within) }})
		if errors.Is(err, errPrunedMeanwhile) {
			return nil // that prune has finished this one
		} else if err != nil {
			return fmt.Errorf("deleting the pruned records, which the next prune will try again: %w", err)
		}
	}
}

func (s *Store) dropStep(ctx context.Context, last uint64, within epoch) error {
	defer s.log.Unlock(ctx)
	if _, err := s.enter(ctx, always); err != nil {
		return err
	}
	if epochOf(s.state) != within {
		return errPrunedMeanwhile
	}
	return s.log.Drop(ctx, last)
}
