package prove

import (
	"fmt"
	"strings"

	"github.com/knotrust/knotrust/internal/redact"
)

// maxComment keeps a report within the 65,536 characters of a GitHub comment.
const maxComment = 60_000

// ClaimsMarkdown reports on claims, for a pull request.
func ClaimsMarkdown(claims []Claim) string {
	var verdicts []Verdict
	var sections []string
	for _, c := range claims {
		verdicts = append(verdicts, c.Verdict)
		if c.Verdict != Proved {
			sections = append(sections, section(c.Verdict, c.String(), c.details().text("")))
		}
	}
	return comment("### Claims: "+tally(verdicts, Proved, Refuted, Unknown)+"\n", sections)
}

// Markdown reports on a diff, for a pull request, with the widenings first.
func (d *Difference) Markdown() string {
	head := "### What the policies allow, by action: " + d.tallyActions() + "\n"
	if len(d.Settings) > 0 {
		head = "### What the settings allow: " + tallyChanges(d.settingVerdicts()) + "\n" + head
	}
	for _, note := range d.Notes {
		head += "\n**Note:** " + code(note) + "\n"
	}
	var sections []string
	for _, verdict := range []Verdict{Wider, Both, Unknown, Narrower} {
		for _, s := range d.Settings {
			if s.Verdict == verdict {
				sections = append(sections, section(verdict, s.Key, s.details().text("")))
			}
		}
		for _, c := range d.Actions {
			if c.Verdict == verdict {
				sections = append(sections, section(verdict, actionName(c.Action), c.details("", "  ")))
			}
		}
	}
	return comment(head, sections)
}

func comment(text string, sections []string) string {
	for i, s := range sections {
		if len(text)+len(s) > maxComment {
			return text + fmt.Sprintf("\n%d more do not fit here; run the command to see them.\n", len(sections)-i)
		}
		text += s
	}
	return text
}

// section puts all that came from a policy in code, where nothing is markup.
func section(verdict Verdict, name, details string) string {
	text := fmt.Sprintf("\n**%s** %s\n", verdict, code(name))
	if details != "" {
		text += fmt.Sprintf("\n%stext\n%s%[1]s\n", fence(details, "```"), details)
	}
	return text
}

func code(text string) string {
	return fmt.Sprintf("%s %s %[1]s", fence(text, "`"), redact.Visible(text))
}

// fence returns a run of backticks that is longer than any in text.
func fence(text, least string) string {
	for strings.Contains(text, least) {
		least += "`"
	}
	return least
}
