package learn

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/model/policyast"
)

const lineWidth = 80

func policyText(rules []*rule, calls int) string {
	text := fmt.Sprintf(`// Drafted by "knotrust learn" from %s. Read it before you trust it: the
// agent may have done things that you did not want.
`, count(calls))
	for _, r := range rules {
		text += "\n" + r.text()
	}
	return text
}

func count(calls int) string {
	if calls == 1 {
		return "1 call"
	}
	return fmt.Sprintf("%d calls", calls)
}

// text returns the rule as Cedar. What came from the log is only ever in quotes.
func (r *rule) text() string {
	values := slices.Sorted(maps.Keys(r.values))
	note := count(r.calls) + "."
	action := "action == " + entity("Action", string(r.action))
	resource, unless := "resource", ""
	var when []string
	if r.role != "" {
		when = append(when, "principal in "+entity("Role", r.role))
	}
	switch r.shape {
	case mappedTools:
		action = "action in " + list("Action", values)
		when = append(when, "resource.mapped")
	case unmappedTools:
		action = "action in " + list("Action", values)
		note += " No map describes these tools, so any arguments pass."
	case paths:
		when = append(when, pathCondition(r.values, len(when) > 0))
		unless = `resource in [Label::"secret", Label::"protected"]`
	case programs:
		when = append(when, "resource.class == "+policyast.Quote(r.detail), oneOf("resource.program", "", values))
	case hosts:
		when = append(when, fmt.Sprintf("resource.scheme == %s && resource.port == %s", policyast.Quote(r.detail), r.port))
		when = append(when, oneOf("resource.host", "", values))
	case toolsOn:
		resource = "resource == " + entity(string(r.on.Type), string(r.on.ID))
		when = append(when, oneOf("context.tool", "Tool", values))
	case resources:
		when = append(when, oneOf("resource", string(r.on.Type), values))
	}
	switch r.action {
	case model.RunOther:
		when = append(when, "context.contained")
	case model.Push:
		when = append(when, "!resource.force")
	}

	text := fmt.Sprintf("// %s\n@id(%s)\n", note, policyast.Quote(r.id))
	if len(r.ignore) > 0 {
		text += fmt.Sprintf("@lint_ignore(%s)\n", policyast.Quote(strings.Join(r.ignore, ",")))
	}
	text += "permit " + enclose("(", []string{"principal == " + entity("Agent", r.agent), action, resource}, ",", ")", 110)
	if len(when) > 0 {
		text += "\nwhen " + enclose("{ ", when, " &&", " }", 110)
	}
	if unless != "" {
		text += "\nunless { " + unless + " }"
	}
	return text + ";\n"
}

func pathCondition(ids map[string]bool, amongOthers bool) string {
	var either []string
	folders, single := gather(ids)
	if len(folders) == 1 {
		either = append(either, "resource in "+entity("Path", folders[0]))
	} else if len(folders) > 1 {
		either = append(either, "resource in "+list("Path", folders))
	}
	if len(single) > 0 {
		either = append(either, oneOf("resource", "Path", single))
	}
	if len(either) > 1 && amongOthers {
		return enclose("(", either, " ||", ")", lineWidth)
	}
	return strings.Join(either, " ||\n")
}

// entity returns a literal of a type, or with no type a string.
func entity(kind, id string) string {
	if kind == "" {
		return policyast.Quote(id)
	}
	return kind + "::" + policyast.Quote(id)
}

func oneOf(subject, kind string, ids []string) string {
	if len(ids) == 1 {
		return subject + " == " + entity(kind, ids[0])
	}
	return list(kind, ids) + ".contains(" + subject + ")"
}

func list(kind string, ids []string) string {
	items := make([]string, len(ids))
	for i, id := range ids {
		items[i] = entity(kind, id)
	}
	return enclose("[", items, ",", "]", lineWidth)
}

// enclose puts the items on one line if they fit in width, or else each on its own.
func enclose(before string, items []string, separator, after string, width int) string {
	line := before + strings.Join(items, separator+" ") + after
	if len(line) <= width && !strings.Contains(line, "\n") {
		return line
	}
	body := strings.ReplaceAll("\n"+strings.Join(items, separator+"\n"), "\n", "\n  ")
	return strings.TrimSpace(before) + body + "\n" + strings.TrimSpace(after)
}
