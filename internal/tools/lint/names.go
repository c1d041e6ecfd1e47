package lint

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"
	"golang.org/x/net/idna"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/model/policyast"
	"github.com/knotrust/knotrust/internal/text/suggest"
)

// checkNames checks every entity and entity type that the policy names.
func (p *policy) checkNames() {
	for uid, at := range p.entities() {
		p.checkEntity(uid, at)
	}
	var tested []types.EntityType
	for _, clause := range policyast.Clauses(p.AST) {
		ast.Inspect(ast.NewNode(clause), func(n ast.IsNode) bool {
			switch n := n.(type) {
			case ast.NodeTypeIs:
				tested = append(tested, n.EntityType)
			case ast.NodeTypeIsIn:
				tested = append(tested, n.EntityType)
			}
			return true
		})
	}
	for _, name := range tested {
		first, _, _ := strings.Cut(string(name), ":")
		if name == "Action" {
			p.reportf(ruleType, p.Find("is", first), "only the action is an Action, and it always is; remove this test")
		}
		p.checkEntityType(name, p.Find("is", first))
	}
}

func (p *policy) checkEntityType(name types.EntityType, at policyast.Token) {
	known := []string{"Action", "Role", "Label"}
	for t := range p.world.schema.Entities {
		known = append(known, string(t))
	}
	if !slices.Contains(known, string(name)) {
		p.reportf(ruleUnknownEntity, at, "unknown entity type %s%s", name, mend(string(name), known))
	}
}

var urlID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z][a-z0-9+.-]*://[^/@A-Z*]+:\d+/[^?#*]*$`) })

func (p *policy) checkEntity(uid types.EntityUID, at policyast.Token) {
	w := p.world
	id := string(uid.ID)
	member := func(rule, kind string, known []string) {
		if !slices.Contains(known, id) {
			p.reportf(rule, at, "unknown %s %q%s", kind, id, mend(id, known))
		}
	}
	var impossible string
	switch uid.Type {
	case "Role":
		member(ruleUnknownRole, "role", w.RoleNames())
	case "Label":
		member(ruleUnknownLabel, "label", w.LabelNames())
	case "Issuer":
		member(ruleUnknownEntity, "issuer", append(slices.Collect(maps.Keys(w.Issuers)), config.LocalIssuer))
	case "Action":
		p.checkAction(id, at, model.ToolsCall, model.ShellRun)
	case "Server":
		if _, configured := w.Servers[id]; !configured && !w.isPinned(id) && w.tools[id] == nil {
			p.reportf(ruleUnpinned, at, "no lock, map or [servers] entry names the server %q%s", id, w.pinHint(id))
		}
	case "Tool":
		if strings.Contains(id, "/") {
			p.checkTool(id, at, "resources/read", "resources/subscribe", "prompts/get", "sampling/createMessage")
		} else if id != "shell" && !slices.Contains(model.Capabilities(), model.Action(id)) {
			impossible = "a tool is SERVER/TOOL" + w.toolHint(id)
		}
	case "Path":
		impossible = w.pathProblem(id)
	case "Domain":
		impossible = domainProblem(id)
	case "Url":
		if !urlID().MatchString(id) {
			impossible = `a Url is exactly scheme://host:port/path, such as "https://example.org:443/"; for a whole site, use Domain`
		}
	case "Repo":
		if !isRepoID(id) {
			impossible = `a Repo is exactly host/owner/name, such as "github.com/acme/shop"; for many, test resource.owner`
		}
	default:
		p.checkEntityType(uid.Type, at)
	}
	if impossible != "" {
		p.reportf(ruleImpossibleID, at, "%s can never match: %s", uid, impossible)
	}
}

// isRepoID accepts HOST/OWNER/NAME, where the owner may be empty, and the path of a local remote.
func isRepoID(id string) bool {
	host, _, _ := strings.Cut(id, "/")
	isWhole := strings.HasPrefix(id, "/") || strings.Count(id, "/") >= 2
	return isWhole && host == strings.ToLower(host) && !strings.Contains(id, "*") && !strings.Contains(id, "://")
}

// checkAction accepts a capability, a tool, or one of groups.
func (p *policy) checkAction(id string, at policyast.Token, groups ...model.Action) {
	known := model.Strings(append(model.Capabilities(), groups...))
	switch {
	case strings.Contains(id, "*"):
		p.reportf(ruleUnknownAction, at,
			`an action has no wildcards; list each, or use action in Action::"tools.call" or resource in Server::"NAME"`)
	case strings.Contains(id, "/"):
		p.checkTool(id, at)
	case !slices.Contains(known, id):
		hint := p.world.toolHint(id)
		if hint == "" {
			hint = mend(id, known)
		}
		p.reportf(ruleUnknownAction, at, "unknown action %q%s", id, hint)
	}
}

// checkTool accepts a tool that the lock or a map names, or one of methods.
func (p *policy) checkTool(id string, at policyast.Token, methods ...string) {
	server, name, _ := strings.Cut(id, "/")
	known := p.world.tools[server]
	if slices.Contains(known, name) || slices.Contains(methods, name) {
		return
	}
	// A map may lack some of a server's tools, so there only a near miss is an error.
	near := suggest.Nearest(name, known)
	if p.world.isPinned(server) || near != "" && levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(near)) <= 2 {
		p.reportf(ruleUnknownTool, at, "the server %q has no tool %q%s", server, name, mend(name, known))
		return
	}
	p.reportf(ruleUnpinned, at, "the tool %q is not pinned, so its name and arguments cannot be checked%s", id, p.world.pinHint(server))
}

func (w *world) pinHint(server string) string {
	hint := fmt.Sprintf(`; run "knotrust pin --name %s"`, server)
	if near := suggest.Nearest(server, slices.Collect(maps.Keys(w.tools))); near != "" && w.tools[server] == nil {
		return fmt.Sprintf("%s, or did you mean the server %q?", hint, near)
	}
	return hint
}

// toolHint suggests the tool whose name was given without its server.
func (w *world) toolHint(name string) string {
	for _, server := range slices.Concat(slices.Sorted(maps.Keys(w.Lock.Servers)), slices.Sorted(maps.Keys(w.tools))) {
		if slices.Contains(w.tools[server], name) {
			return fmt.Sprintf("; did you mean %q?", server+"/"+name)
		}
	}
	return ""
}

// pathProblem says why no request has a Path with this id, or returns "".
func (w *world) pathProblem(id string) string {
	clean := path.Clean(strings.ReplaceAll(id, `\`, "/"))
	if rel, err := filepath.Rel(w.files.Dir, filepath.FromSlash(clean)); err == nil && filepath.IsLocal(rel) {
		return fmt.Sprintf("a path in the workspace is relative to it; did you mean %q?", filepath.ToSlash(rel))
	}
	switch {
	case strings.Contains(id, "*"):
		return `an id is no glob; "resource in" a folder covers all below it, and [labels] in knotrust.toml takes globs`
	case id == "~" || strings.HasPrefix(id, "~/") || strings.HasPrefix(id, "$HOME"):
		return `the home folder is not expanded here; use a label, whose globs may start with "~/"`
	case clean == ".." || strings.HasPrefix(clean, "../"):
		return "a path outside the workspace is absolute"
	case clean != id:
		return fmt.Sprintf("ids are in their shortest form, with / between names; did you mean %q?", clean)
	}
	return ""
}

func domainProblem(id string) string {
	host := id
	if _, rest, ok := strings.Cut(host, "://"); ok {
		host = rest
	}
	host, _, _ = strings.Cut(host, "/")
	if strings.Count(host, ":") == 1 {
		host, _, _ = strings.Cut(host, ":")
	}
	host = strings.ToLower(strings.Trim(host, "*."))
	if ascii, err := idna.ToASCII(host); err == nil {
		host = ascii
	}
	const form = "a Domain is a bare host name in lower-case ASCII, and covers all below it"
	switch {
	case host == "" || strings.Contains(host, "*"):
		return form
	case host != id:
		return fmt.Sprintf("%s; did you mean %q?", form, host)
	}
	return ""
}
