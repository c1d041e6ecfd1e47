package inbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/store"
	"github.com/knotrust/knotrust/internal/tools/learn"
	"github.com/knotrust/knotrust/internal/tools/scaffold"
)

// Proposal is the lasting rule that would end an ask.
type Proposal struct {
	learn.Rule
	Call *Call `json:"call"`
	// File is where the rule goes: among the personal rules, unless it has been added to the repository.
	File string `json:"file"`

	ask     *audit.Record
	project *config.Project
}

// Propose finds the rule for the ask with this request's or decision's id, or
// with no id for the last ask.
func (l Local) Propose(ctx context.Context, id string, reach learn.Reach) (*Proposal, error) {
	rules, err := l.Gate.Rules(ctx)
	if err != nil {
		return nil, err
	}
	ask, err := l.findAsk(ctx, id)
	if err != nil {
		return nil, err
	}
	call := CallOf(ask)
	rule, err := learn.Lasting(rules.Project, ask, reach)
	if err != nil {
		return nil, fmt.Errorf("there is no lasting rule for %s: %w", call, err)
	}
	file := filepath.Join(rules.Files.PersonalDir(), rule.FileName())
	return &Proposal{Rule: *rule, Call: call, File: file, ask: ask, project: rules.Project}, nil
}

func (l Local) findAsk(ctx context.Context, id string) (*audit.Record, error) {
	filter := &store.Filter{ID: id, Kind: string(audit.KindDecision)}
	if id == "" {
		filter.Outcome = string(audit.Ask)
	}
	for r, err := range l.Gate.SelectBackward(ctx, filter) {
		return r, err
	}
	if id == "" {
		return nil, closedError{"no call has asked yet"}
	}
	return nil, fmt.Errorf("the ask %q was %w", id, gate.ErrNotFound)
}

// AddPersonal puts the rule among the person's own for this repository, where it holds at once.
func (l Local) AddPersonal(ctx context.Context, p *Proposal) error {
	if config.UserDir() == "" {
		return errors.New("there is no home folder for personal rules; set HOME, or use --repo")
	}
	if err := p.write(); err != nil {
		return err
	}
	l.release(ctx, p)
	return nil
}

// AddToRepository puts the rule in the repository's policies, and trusts that one change.
func (l Local) AddToRepository(ctx context.Context, p *Proposal) error {
	if !p.project.Files.HasRepository() {
		return errors.New(`this repository has no trusted policy of its own; run "knotrust init", or leave out --repo`)
	}
	p.File = filepath.Join(p.project.Files.Abs(p.project.Policies), p.FileName())
	if err := p.write(); err != nil {
		return err
	}
	if err := l.trustOnly(ctx, p); err != nil {
		return errors.Join(err, os.Remove(p.File))
	}
	l.release(ctx, p)
	return nil
}

// trustOnly trusts the files if the rule is all that is new in them.
func (l Local) trustOnly(ctx context.Context, p *Proposal) error {
	now, err := config.Load(p.project.Files.Path)
	if err != nil {
		return err
	}
	var others []config.File
	for _, file := range now.Files.All() {
		if filepath.Base(file.Name) != p.FileName() || string(file.Text) != p.Cedar {
			others = append(others, file)
		}
	}
	if config.Digest(others) != p.project.Files.Digest() {
		return errors.New(`the repository's policy files have other changes; review those first with "knotrust trust"`)
	}
	return gate.Trust(ctx, now, l.By)
}

func (p *Proposal) write() error {
	written, err := scaffold.Create(p.File, p.Cedar)
	if err == nil && !written {
		return fmt.Errorf("%s exists and does not allow this call; remove it, or edit it", p.File)
	}
	return err
}

// release wakes the call if it still waits. An approval would stay unspent, and could
// later lift a forbid. A failure loses nothing, since the rule allows the agent's retry.
func (l Local) release(ctx context.Context, p *Proposal) {
	if p.ask.Approval != "" {
		_ = l.Gate.Settle(ctx, p.ask.Approval, l.By)
	}
}
