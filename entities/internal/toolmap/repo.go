package toolmap

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/entities/internal/args"
	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/model"
)

// repo adds an action on a repository. Servers paste these arguments into a
// URL, so anything but a plain name could reach another repository.
func (x *expansion) repo(e *Effect) {
	for _, name := range e.InURL {
		if slices.ContainsFunc(x.values(name), func(value jsontext.Value) bool { return climbs(args.Text(value)) }) {
			x.fail(fmt.Errorf(`the argument %q could lead out of the repository; write it without ".." or backslashes`, name))
		}
	}
	parts := strings.Split(e.Repo, "/")
	for i, part := range parts {
		if strings.HasPrefix(part, "{") {
			parts[i] = x.plainName(strings.Trim(part, "{}"), e.Optional)
		}
	}
	if slices.Contains(parts, "") && e.Optional && (e.Action == model.ReadRemote || e.Action == model.WriteRemote) {
		x.ServerActions = append(x.ServerActions, e.Action)
		return
	}
	if slices.Contains(parts, "") {
		x.fail(fmt.Errorf("the call names no repository; send %s", strings.Join(placeholders(e.Repo), " and ")))
	}
	repo := effect.Repo{Action: e.Action, Host: parts[0], Owner: parts[1], Name: parts[2]}
	if e.Branch != "" {
		repo.Branch = strings.TrimPrefix(strings.Join(x.texts(e.Branch, true), ""), "refs/heads/")
	}
	repo.Force = e.Force != "" && x.holds(e.Force)
	x.Repos = append(x.Repos, repo)
	if e.Commits != "" {
		x.commits(e.Commits)
	}
}

// commits adds the files that a server commits, as a push would carry them.
func (x *expansion) commits(name string) {
	for _, text := range x.texts(name, false) {
		for _, spelling := range slices.Compact([]string{text, percentDecoded(text)}) {
			inWorkspace := filepath.Join(x.Workspace.Root(), path.Clean("/"+spelling))
			x.Files = append(x.Files, effect.File{Path: inWorkspace, Access: effect.Write, NoFollow: true, Pushed: true})
		}
	}
}

// plainName returns an argument that is one part of a repository's name, or "" if it is absent.
func (x *expansion) plainName(name string, optional bool) string {
	const allowed = "abcdefghijklmnopqrstuvwxyz0123456789-_."
	text := strings.Join(x.texts(name, optional), "")
	if text == "" && optional {
		return ""
	}
	if strings.Trim(text, ".") == "" || strings.Trim(strings.ToLower(text), allowed) != "" {
		x.fail(fmt.Errorf("the argument %q must be a plain name: letters, digits, dots, hyphens and underscores", name))
	}
	return text
}

// climbs reports whether some URL parser would find a ".." segment in the text.
func climbs(text string) bool {
	text = strings.NewReplacer("%2e", ".", "%2f", "/").Replace(strings.ToLower(text))
	segments := strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' || strings.ContainsRune("/?#", r) })
	return strings.ContainsAny(text, "\\\t\r\n") || slices.Contains(segments, "..")
}
