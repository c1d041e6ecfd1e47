package redact

import "strings"

// Bounded makes text from outside fit for a record: redacted, then cut.
func Bounded(text string, limit int) string {
	text, _ = Text(text)
	return Excerpt(text, limit)
}

// Excerpt returns valid UTF-8 of about limit bytes at most, and marks a cut with "…".
func Excerpt(text string, limit int) string {
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
