package prove

import (
	"cmp"
	"context"
	"slices"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/tools/prove/symbolic"
)

// Difference is all that a diff finds.
type Difference struct {
	Actions  []Change
	Settings []Setting
	Notes    []string
}

// Change says how the policies now treat one action.
type Change struct {
	// Action is "tools.call" for all the tools that no policy names.
	Action  model.Action `json:"action"`
	Verdict Verdict      `json:"verdict"`
	// Widenings holds an example of each kind of move toward allow.
	Widenings []Widening `json:"widenings,omitempty"`
	// Cause says what is unknown. With widenings, there may be other changes too.
	Cause string `json:"cause,omitempty"`

	narrower bool
}

// Widening is a request that gets a more generous answer than before.
type Widening struct {
	From    audit.Outcome `json:"from"`
	To      audit.Outcome `json:"to"`
	Example *Example      `json:"example"`
	// AllowedBy are the permits that allow it now, if need be after approval.
	AllowedBy []Place `json:"allowed_by"`
}

// Compare compares a baseline's policies and settings with the project's. An
// error is a mistake in the baseline's files.
func (p *Prover) Compare(ctx context.Context, old *Baseline) (*Difference, error) {
	actions, err := p.Diff(ctx, old.Policies)
	if err != nil {
		return nil, err
	}
	d := &Difference{Actions: actions, Notes: old.Notes}
	if old.Config != nil {
		d.Settings = p.DiffSettings(ctx, old.Config, old.Lock)
	}
	return d, nil
}

// Verdicts returns the verdict on each action and changed setting.
func (d *Difference) Verdicts() []Verdict {
	return slices.Concat(d.actionVerdicts(), d.settingVerdicts())
}

func (d *Difference) actionVerdicts() (verdicts []Verdict) {
	for _, change := range d.Actions {
		verdicts = append(verdicts, change.Verdict)
	}
	return verdicts
}

func (d *Difference) settingVerdicts() (verdicts []Verdict) {
	for _, setting := range d.Settings {
		verdicts = append(verdicts, setting.Verdict)
	}
	return verdicts
}

// Diff compares earlier policy files with the project's, action by action. An
// error is a mistake in those files.
func (p *Prover) Diff(ctx context.Context, files []config.File) ([]Change, error) {
	old, err := enforced(files)
	if err != nil {
		return nil, err
	}
	names := p.namesWithLabels(old)
	var changes []Change
	for _, shape := range names.Shapes() {
		if len(changes) == 0 || changes[len(changes)-1].Action != shape.Action {
			changes = append(changes, Change{Action: shape.Action})
		}
		change := &changes[len(changes)-1]
		change.gather(ctx, p.contrast(symbolic.New(shape, names), old, p.rules))
		change.Verdict = change.verdict()
	}
	return changes, nil
}

// namesWithLabels also has the labels that other rules name, since a label may
// have left the configuration with its policy.
func (p *Prover) namesWithLabels(other *rules) symbolic.Names {
	names := p.names(other, p.rules)
	for _, uid := range other.named {
		if uid.Type == "Label" {
			names.Labels = append(names.Labels, string(uid.ID))
		}
	}
	return names
}

// gather adds what one shape of the action shows.
func (c *Change) gather(ctx context.Context, between contrast) {
	if !c.narrower {
		_, found, err := between.reversed().find(ctx, wideningMoves...)
		c.doubt(err)
		c.narrower = found != nil
	}
	for _, m := range wideningMoves {
		repeats := func(seen Widening) bool { return m.approved || seen.From == m.from && seen.To == m.to }
		if slices.ContainsFunc(c.Widenings, repeats) {
			continue
		}
		q, found, err := between.find(ctx, m)
		c.doubt(err)
		if found != nil {
			example := between.prover.illustrate(ctx, q, *found)
			c.Widenings = append(c.Widenings, Widening{m.from, m.to, example, between.prover.permits(example.request)})
		}
	}
}

func (c *Change) doubt(err error) {
	if err != nil {
		c.Cause = cmp.Or(c.Cause, err.Error())
	}
}

func (c *Change) verdict() Verdict {
	wider := len(c.Widenings) > 0
	switch {
	case wider && c.narrower:
		return Both
	case wider:
		return Wider
	case c.Cause != "":
		return Unknown
	case c.narrower:
		return Narrower
	}
	return Equal
}

// permits names the policies that allow a request, if need be after approval.
func (p *Prover) permits(r symbolic.Request) []Place {
	for i := 0; i < len(p.approvers) && !p.rules.set.Decide(r.Cedar()).Allow; i++ {
		r = r.Approving(p.approvers[i])
	}
	return p.rules.deciding(r)
}
