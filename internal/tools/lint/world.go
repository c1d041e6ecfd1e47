package lint

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
	cedarschema "github.com/cedar-policy/cedar-go/x/exp/schema"
	"github.com/cedar-policy/cedar-go/x/exp/schema/resolved"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/model/argtype"
	"github.com/knotrust/knotrust/internal/model/policyast"
)

// A world is all that policies can speak of.
type world struct {
	*config.Project
	files  *config.Files
	schema *resolved.Schema
	// tools has the names of each known server's tools, and inputs the arguments
	// of each pinned tool by its action.
	tools  map[string][]string
	inputs map[string]*argtype.Type
	pinned []string // the keys of inputs, sorted
	// unknowable are the rules that a broken configuration would set off wrongly.
	unknowable []string
	// organisations holds the world of each organisation's layer, by its folder.
	organisations map[string]*world
}

// seenFrom returns what a file's policies can speak of. An organisation's are
// judged without the lower layers, so a label that only those define is unknown to them.
func (w *world) seenFrom(file config.File) (*world, error) {
	at := slices.IndexFunc(w.files.Layers, func(l config.Layer) bool {
		return slices.ContainsFunc(l.Policies, func(f config.File) bool { return f.Name == file.Name })
	})
	if file.Layer != config.Organisation || at < 0 {
		return w, nil
	}
	layer := w.files.Layers[at]
	if w.organisations[layer.Dir] == nil {
		alone := w.files.WithRepository(nil)
		alone.Layers = []config.Layer{layer}
		alone.Lock = w.files.Lock
		own, _, err := newWorld(alone) // the whole has reported the mistakes
		if err != nil {
			return nil, err
		}
		w.organisations[layer.Dir] = own
	}
	return w.organisations[layer.Dir], nil
}

// newWorld also returns the mistakes in the configuration and the lock. It goes
// on with what is left of them, so that the policies are still checked.
func newWorld(files *config.Files) (*world, []Finding, error) {
	w := &world{files: files, tools: map[string][]string{}, inputs: map[string]*argtype.Type{}, organisations: map[string]*world{}}
	settings := *files
	settings.Policies = nil
	settings.Layers = slices.Clone(files.Layers)
	for i := range settings.Layers {
		settings.Layers[i].Policies = nil
	}
	var findings []Finding
	var err error
	if w.Project, err = config.BuildIn(&settings, os.DevNull); err != nil {
		findings = configFindings(cmp.Or(files.Config.Name, config.FileName), err)
		if err := w.salvage(); err != nil {
			return nil, nil, err
		}
	}
	s, err := w.Schema()
	if err != nil {
		return nil, nil, err
	}
	var parsed cedarschema.Schema
	if err := parsed.UnmarshalCedar(s.Cedar()); err != nil {
		return nil, nil, fmt.Errorf("the schema: %w", err)
	}
	if w.schema, err = parsed.Resolve(); err != nil {
		return nil, nil, fmt.Errorf("the schema: %w", err)
	}
	for _, t := range w.Tools() {
		w.tools[t.Server] = append(w.tools[t.Server], t.Name)
		if t.Input != nil {
			w.inputs[t.Server+"/"+t.Name], err = argtype.Of(t.Input, t.Decimals, t.Defaulted)
			if err != nil {
				return nil, nil, err
			}
		}
	}
	w.pinned = slices.Sorted(maps.Keys(w.inputs))
	return w, findings, nil
}

func (w *world) salvage() error {
	var err error
	if w.Project, err = config.BuildIn(&config.Files{
		Path: w.files.Path, Dir: w.files.Dir, Config: config.File{Name: config.FileName, Text: []byte(`project = "lint"`)},
	}, os.DevNull); err != nil {
		return err
	}
	w.unknowable = []string{ruleUnpinned, ruleUncovered}
	if c, _ := w.files.Settings(); c != nil {
		w.Config = c
	} else {
		w.unknowable = append(w.unknowable, ruleUnknownRole, ruleUnknownLabel, ruleUnknownEntity, ruleUnknownClass)
	}
	if w.files.Lock != nil {
		if lock, _ := config.ParseLock(*w.files.Lock); lock != nil {
			w.Lock = lock
		}
	}
	return nil
}

func configFindings(file string, err error) []Finding {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var findings []Finding
		for _, each := range joined.Unwrap() {
			findings = append(findings, configFindings(file, each)...)
		}
		return findings
	}
	if e, ok := errors.AsType[*config.Error](err); ok {
		return []Finding{{Rule: ruleConfig, File: e.File, Line: e.Line, Column: e.Column, Message: e.Message}}
	}
	return []Finding{{Rule: ruleConfig, File: file, Line: 1, Column: 1, Message: strings.TrimPrefix(err.Error(), file+": ")}}
}

func (w *world) isPinned(server string) bool {
	_, pinned := w.Lock.Servers[server]
	return pinned
}

func actionUID(name string) types.EntityUID { return types.NewEntityUID("Action", types.String(name)) }

// uncovered reports the pinned tools of which nothing says what they do.
func (w *world) uncovered(policies []*policy) []Finding {
	if len(w.pinned) == 0 || slices.Contains(w.unknowable, ruleUncovered) {
		return nil
	}
	named := map[types.EntityUID]bool{}
	for _, p := range policies {
		for uid := range p.entities() {
			named[uid] = true
		}
	}
	lines := lockLines(w.files.Lock.Text)
	var findings []Finding
	for _, action := range w.pinned {
		server, name, _ := strings.Cut(action, "/")
		m, _ := w.Resolver.Map(w.MapName(server))
		_, mapped := m.Tools[name]
		if mapped || named[actionUID(action)] || named[types.NewEntityUID("Tool", types.String(action))] ||
			named[types.NewEntityUID("Server", types.String(server))] {
			continue
		}
		at := lines[action]
		findings = append(findings, Finding{Rule: ruleUncovered, File: w.files.Lock.Name, Line: max(1, at.Line), Column: max(1, at.Column),
			Message: fmt.Sprintf("no map says what %s touches, and no policy names it; "+
				"describe it under [maps.%s.tools] in %s, or permit or forbid Action::%s",
				action, w.MapName(server), w.files.Config.Name, policyast.Quote(action))})
	}
	return findings
}
