package suite

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/text/suggest"
	"github.com/knotrust/knotrust/internal/text/textfile"
	"github.com/knotrust/knotrust/internal/text/tomlfile"
	"github.com/knotrust/knotrust/internal/tools/calls"
)

const (
	maxFile  = 16 << 20
	maxTimes = 10_000
)

type file struct {
	Version *int   `toml:"version"`
	Cases   []Case `toml:"case"`
}

// Find returns path if it is a file, or else the .toml files in and below it,
// other than hidden ones and a knotrust.toml.
func Find(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	var found []string
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, e fs.DirEntry, err error) error {
		hidden := err == nil && name != "." && strings.HasPrefix(e.Name(), ".")
		switch {
		case err != nil:
			return fmt.Errorf("in %s: %w", path, err)
		case hidden && e.IsDir():
			return fs.SkipDir
		case !hidden && !e.IsDir() && e.Name() != config.FileName && strings.EqualFold(filepath.Ext(name), ".toml"):
			found = append(found, filepath.Join(path, name))
		}
		return nil
	})
	return found, err
}

// Read returns the cases of the file at path, which messages call name.
func Read(p *config.Project, path, name string) ([]Case, error) {
	text, err := textfile.Read(path, maxFile)
	if err != nil {
		return nil, err
	}
	return Parse(p, name, string(text))
}

// Parse returns the cases in text, or all its mistakes, each with its line.
func Parse(p *config.Project, name, text string) ([]Case, error) {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	var head struct {
		Version int `toml:"version"`
	}
	if _, err := tomlfile.Decode(name, []byte(text), &head); err != nil {
		return nil, err
	} else if head.Version > Version {
		return nil, fmt.Errorf("%s has version %d, from a later knotrust; upgrade this one", name, head.Version)
	}
	var cases []Case
	var mistakes []error
	above := 0
	for _, part := range split(text) {
		var f file
		doc, err := tomlfile.Decode(name, []byte(part), &f)
		if err == nil {
			f.check(p, doc)
			err = doc.Err()
		}
		for _, c := range f.Cases {
			c.File, c.Line = name, above+1
			c.Name = cmp.Or(c.Name, strings.TrimSpace(c.Call+" "+string(c.Arguments)))
			cases = append(cases, c)
		}
		mistakes = append(mistakes, lowered(err, above))
		above += strings.Count(part, "\n")
	}
	if err := errors.Join(mistakes...); err != nil {
		return nil, err
	} else if len(cases) == 0 {
		return nil, fmt.Errorf("%s holds no [[case]]", name)
	}
	return cases, nil
}

// split cuts valid TOML before each [[case]], because the decoder knows only the
// last line on which a repeated key stands.
func split(text string) (parts []string) {
	start := 0
	for _, header := range regexp.MustCompile(`(?m)^[ \t]*\[\[[ \t]*case[ \t]*\]\]`).FindAllStringIndex(text, -1) {
		if _, err := toml.Decode(text[start:header[0]], new(struct{})); err == nil { // or else the header is inside a string
			parts, start = append(parts, text[start:header[0]]), header[0]
		}
	}
	return append(parts, text[start:])
}

// lowered moves the mistakes in err down by a number of lines.
func lowered(err error, lines int) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, one := range joined.Unwrap() {
			_ = lowered(one, lines)
		}
	} else if placed, ok := errors.AsType[*tomlfile.Error](err); ok {
		placed.Line += lines
	}
	return err
}

// reporter notes a mistake, if there is one, at a key of a table.
type reporter func(key string, mistake error)

func (f *file) check(p *config.Project, doc *tomlfile.Document) {
	in := func(table ...string) reporter {
		return func(key string, mistake error) {
			if mistake != nil {
				doc.Reportf(append(table, key), "%v", mistake)
			}
		}
	}
	// Only the last line of a repeated key is known, so one entry of several
	// is named by its number, at the line of its case.
	entry := func(list, noun string, i, of int) reporter {
		if of == 1 {
			return in("case", list)
		}
		return func(_ string, mistake error) {
			if mistake != nil {
				in()("case", fmt.Errorf("%s %d: %w", noun, i+1, mistake))
			}
		}
	}
	if f.Version != nil && *f.Version != Version {
		in()("version", fmt.Errorf("version must be %d", Version))
	}
	for _, c := range f.Cases {
		c.check(p, in("case"))
		if c.Outcome == "" {
			in("case")("outcome", errors.New(`the case has no outcome: "allow", "ask" or "deny"`))
		}
		for i, e := range c.Earlier {
			report := entry("earlier", "earlier call", i, len(c.Earlier))
			e.check(p, report)
			if e.Times != nil && (*e.Times < 1 || *e.Times > maxTimes) {
				report("times", fmt.Errorf("times must be from 1 to %d", maxTimes))
			}
		}
		for i, g := range c.Grants {
			g.check(p, entry("grants", "grant", i, len(c.Grants)))
		}
	}
}

func (s *Step) check(p *config.Project, report reporter) {
	_, err := calls.Named(s.Call)
	if s.Call == "" {
		err = errors.New(`there is no call: SERVER/TOOL, a capability or "shell"`)
	}
	report("call", err)
	if s.Profile != "" {
		report("profile", p.CheckProfile(s.Profile))
	}
	report("roles", p.CheckRoles(s.Roles))
	maps := p.Resolver.Maps()
	if s.Map != "" && !slices.Contains(maps, s.Map) {
		report("map", fmt.Errorf("there is no map named %q%s", s.Map, suggest.Hint(s.Map, maps)))
	}
	if !slices.Contains([]audit.Outcome{"", audit.Allow, audit.Ask, audit.Deny, Refuse}, s.Outcome) {
		report("outcome", fmt.Errorf(`the outcome %q is not "allow", "ask", "deny", or "refuse" for either of those two`, s.Outcome))
	}
	if s.Reason != "" && s.Outcome == audit.Allow {
		report("reason", errors.New("an allowed call has no reason; name its policy instead"))
	}
}

func (g *Grant) check(p *config.Project, report reporter) {
	report("roles", p.CheckRoles(g.Roles))
	report("actions", config.CheckActions(g.Actions))
	needsResource := func(a string) bool { return model.Action(a) != model.ToolsCall && !model.Action(a).IsTool() }
	switch {
	case g.Uses != nil && *g.Uses < 1:
		report("uses", errors.New("uses must be 1 or more; leave it out for no limit"))
	case g.Resource != "" && len(g.Actions) == 0:
		report("resource", errors.New("a grant's resource needs actions"))
	case g.Resource == "" && slices.ContainsFunc(g.Actions, needsResource):
		report("actions", errors.New(`a grant of a capability needs a resource, such as "src/**", or "**" for all`))
	}
}
