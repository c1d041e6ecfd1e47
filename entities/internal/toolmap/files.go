package toolmap

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/entities/internal/patch"
	"github.com/knotrust/knotrust/entities/internal/paths"
	"github.com/knotrust/knotrust/entities/internal/weburl"
)

// locations returns the absolute paths that an argument may stand for: one for
// each path if it can be rewritten, and else every reading.
func (x *expansion) locations(name string, e *Effect) (all []string) {
	texts := x.texts(name, e.Optional)
	for _, text := range texts {
		if err := paths.Check(text); err != nil {
			x.fail(err)
			return nil
		}
	}
	if e.URI {
		return x.filesOfURIs(texts)
	}
	member := strings.TrimSuffix(name, "[]")
	value, _ := x.Arguments.Get(member) // texts has reported the error
	if x.Rewrite && !e.Glob && !e.Split && value != nil && !strings.Contains(name, ".") && x.Doubt == "" {
		return x.pin(member, texts, e.NoFollow)
	}
	for _, text := range texts {
		all = append(all, x.readings(text)...)
		if e.Split {
			all = append(all, x.splitReadings(text)...)
		}
		if e.MustExist {
			x.requireExisting(text)
		}
	}
	return all
}

// pin chooses one reading of each path in an argument, and rewrites the argument to it.
func (x *expansion) pin(member string, texts []string, noFollow bool) (readings []string) {
	var pinned []string
	for _, text := range texts {
		reading, target := x.Workspace.Pin(text, x.Dirs, noFollow)
		readings = append(readings, reading)
		pinned = append(pinned, target)
	}
	if slices.Equal(pinned, texts) {
		return readings
	}
	var value []byte
	var err error
	if x.Arguments.Value(member).Kind() == '[' {
		value, err = json.Marshal(pinned)
	} else {
		value, err = json.Marshal(pinned[0])
	}
	x.fail(err)
	x.Rewritten = x.Rewritten.With(member, value)
	return readings
}

func (x *expansion) files(e *Effect) {
	access := effect.List
	if e.Read != "" {
		access = effect.Read
	} else if e.Write != "" {
		access = effect.Write
	}
	for _, at := range x.withExtensions(x.locations(e.subject(), e), e.Extensions) {
		onlyPattern := e.Glob && strings.ContainsAny(at, "*?") && !x.Workspace.Exists(at)
		if !onlyPattern {
			x.file(e, effect.File{Path: at, Access: access, NoFollow: e.NoFollow})
		}
	}
	if e.Glob {
		for _, pattern := range x.texts(e.subject(), true) {
			x.glob(pattern, access)
		}
	}
}

// file adds one path, and what the effect reaches below it.
func (x *expansion) file(e *Effect, f effect.File) {
	switch {
	case e.Chdir != "" && !x.Workspace.Same(f.Path, x.Dirs[0]):
		x.doubt("later calls would run in a folder that knotrust cannot follow")
	case e.From != "":
		for _, from := range x.locations(e.From, e) {
			copied := f
			copied.Tree = &effect.Tree{From: from}
			x.Files = append(x.Files, copied)
		}
		if e.Tree {
			f.Tree = &effect.Tree{}
		} else if x.Doubt == "" {
			return
		}
	case e.GitGrep != "" && x.gitGrepMayFail(e):
		whole := Effect{Tree: true, Only: e.Only}
		f.Tree = &effect.Tree{Skip: x.filter(&whole, f.Path), Hint: func(string) string { return gitGrepHint }}
	case e.walks():
		f.Tree = &effect.Tree{Skip: x.filter(e, f.Path), FollowLinks: e.FollowLinks}
	}
	x.Files = append(x.Files, f)
}

// filesOfURIs returns the files that URIs name. A host may put a server's name before a URI.
func (x *expansion) filesOfURIs(uris []string) (all []string) {
	for _, uri := range uris {
		_, afterServer, _ := strings.Cut(uri, ":")
		for _, name := range append(weburl.Files(uri), weburl.Files(afterServer)...) {
			all = append(all, x.Workspace.Readings(name, x.Dirs)...)
		}
	}
	return all
}

func (x *expansion) patch(text string) {
	files, err := patch.Parse(text)
	if err != nil {
		x.doubt("%v", err)
	}
	if len(files) > effect.Max {
		x.fail(ErrTooMany)
		return
	}
	for _, f := range files {
		if err := paths.Check(f.Path); err != nil {
			x.fail(err)
			return
		}
		for _, f.Path = range x.readings(f.Path) {
			x.Files = append(x.Files, f)
		}
	}
}
