package gate

import (
	"context"
	"errors"
	"fmt"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/state"
)

var errRestart = errors.New("project, store or durability changed in knotrust.toml; restart this knotrust process")

// storeFailure is an error of the log, as against one of the configuration.
type storeFailure struct{ error }

func (f storeFailure) Unwrap() error { return f.error }

// Rules returns the snapshot that calls are judged by now, or why there is none.
// Everything in it is trusted. It must not be changed.
func (g *Gate) Rules(ctx context.Context) (*judge.Rules, error) {
	rules, err := g.buildRules(ctx)
	if err != nil {
		return nil, err
	}
	if rules.Project.Project != g.opened.Project || rules.Store != g.opened.Store || rules.Durability != g.opened.Durability {
		return nil, errRestart
	}
	g.retain(rules)
	return rules, nil
}

// faultOf turns an error of [Gate.Rules] into a denial.
func faultOf(err error) judge.Fault {
	if errors.Is(err, ErrUntrusted) {
		return judge.Fault{Reason: model.UntrustedConfig, Cause: err}
	}
	if _, ok := errors.AsType[storeFailure](err); ok {
		return judge.Fault{Reason: model.StoreError, Cause: err}
	}
	return judge.Fault{Reason: model.ConfigError, Cause: err}
}

// ReasonOf returns the reason of a denial for want of rules.
func ReasonOf(noRules error) model.Reason { return faultOf(noRules).Reason }

func (g *Gate) buildRules(ctx context.Context) (*judge.Rules, error) {
	s := &g.source
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh()
	if s.broken != nil && (s.files == nil || s.files.Gone == nil) {
		return nil, s.broken
	}
	key, err := g.key.public()
	if err != nil {
		return nil, err
	}
	now := basis{files: s.files, trust: s.basis.trust, hasKey: key != nil}
	if s.snapshot == nil || s.basis.files != s.files || !s.basis.trust.trusted {
		if now.trust, err = g.trustOf(ctx, s.files); err != nil {
			return nil, err
		}
	}
	if s.snapshot != nil && s.basis == now {
		return s.snapshot, nil
	}
	s.snapshot, s.basis = nil, now
	if now.trust.trusted {
		if s.files.Digest() != g.accepted {
			s.given = nil
		}
		s.snapshot, err = judge.New(s.working, nil, judge.RealKeys(key))
		return s.snapshot, err
	}
	last, err := g.lastTrusted(ctx, s.files, now.trust)
	if err != nil {
		return nil, err
	}
	s.snapshot, err = judge.New(last, s.working, judge.RealKeys(key))
	return s.snapshot, err
}

// trustStatus says whether files are trusted, and if not which were last.
type trustStatus struct {
	trusted bool
	// last is a digest, and workspace the folder that it was trusted in.
	last, workspace string
}

func (g *Gate) trustOf(ctx context.Context, files *config.Files) (trustStatus, error) {
	if !g.needsTrust(files) {
		return trustStatus{trusted: true}, nil
	}
	var status trustStatus
	err := g.local.View(ctx, func(st *state.State) error {
		status = statusIn(st, files)
		return nil
	})
	if err != nil {
		return status, storeFailure{err}
	}
	if !status.trusted && g.place.hasMoved(g.opened.State, files) {
		return status, errRestart
	}
	return status, nil
}

func (g *Gate) needsTrust(files *config.Files) bool {
	if g.local == nil {
		return false
	}
	return files.Gone != nil || files.HasRepository() && files.Digest() != g.accepted
}

func statusIn(st *state.State, files *config.Files) trustStatus {
	digest := files.Digest()
	if files.Gone == nil && (st.Trusts(files.Main(), digest) || st.Trusts(files.Dir, digest)) {
		return trustStatus{trusted: true}
	}
	if own := st.Trusted[files.Dir]; own != "" {
		return trustStatus{last: own, workspace: files.Dir}
	}
	return trustStatus{last: st.Trusted[files.Main()], workspace: files.Main()}
}

// lastTrusted returns what holds while the repository's files are unreviewed or
// gone: the last that were trusted, or else the user's policy.
func (g *Gate) lastTrusted(ctx context.Context, files *config.Files, status trustStatus) (*config.Project, error) {
	if g.source.given != nil {
		return config.BuildIn(files.WithRepository(g.source.given), g.opened.State)
	}
	if status.last == "" && g.place.private {
		return config.BuildIn(files.WithRepository(nil), g.opened.State)
	}
	kept := trustedFiles(ctx, g.local, status)
	switch {
	case kept != nil && kept[0].Name == files.ConfigName():
		return config.BuildIn(files.WithRepository(kept), g.opened.State)
	case files.Gone != nil:
		return nil, files.Gone
	}
	return nil, untrusted(files.Dir, status.last)
}

func untrusted(workspace, lastDigest string) error {
	if lastDigest == "" {
		return fmt.Errorf("the configuration in %s has not been trusted; %w", workspace, ErrUntrusted)
	}
	return fmt.Errorf("the configuration, policies or lock in %s changed since they were trusted; %w", workspace, ErrUntrusted)
}

// checkStillTrusted catches a recovery of the log, which withdraws all trust.
// st is the state of the gate's own log.
func (g *Gate) checkStillTrusted(st *state.State, rules *judge.Rules) error {
	if g.local != g.store || st.Reset.IsZero() || !g.needsTrust(rules.Files) || statusIn(st, rules.Files).trusted {
		return nil
	}
	return untrusted(rules.Dir, "")
}

// Notice returns what the person should be told about the rules in force, or "".
func (g *Gate) Notice(rules *judge.Rules) string {
	g.source.mu.Lock()
	gone := g.source.files != nil && g.source.files.Gone != nil
	g.source.mu.Unlock()
	switch {
	case gone:
		return `knotrust: the policy files are gone, so the last trusted ones hold; "knotrust trust" accepts their removal`
	case rules.Unreviewed() != nil:
		return `knotrust: the policy files are not reviewed; what they forbid holds now, and what they allow after "knotrust trust"`
	}
	return ""
}

// Listed reports whether a client should see the tool. It is false for one that
// can never be allowed, or that changed since it was pinned. Without rules it is
// true, since each call is then refused with the cause.
func (g *Gate) Listed(ctx context.Context, server string, tool *config.Tool) bool {
	rules, err := g.Rules(ctx)
	if err != nil || g.opts.Observe {
		return true
	}
	return rules.CheckPin(server, tool) == nil && rules.MayAllow(server, tool.Name)
}
