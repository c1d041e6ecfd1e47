package redact

import "strings"

func inAuthority(c byte) bool { return c > ' ' && c != '/' && c != '"' }

// userinfo finds the password, or a token given as the user, in the authority at i.
func userinfo(s string, i int) span {
	authority := s[i:skip(s, i, inAuthority)]
	at := strings.LastIndexByte(authority, '@')
	if at < 0 || strings.ContainsAny(authority[:at], "?#") && !strings.Contains(authority[:at], ":") {
		return span{}
	}
	user, password, hasPassword := strings.Cut(authority[:at], ":")
	switch {
	case isReference(password):
		return span{}
	case looksRandom(user):
		return span{i, i + at}
	case hasPassword:
		return span{i + len(user) + 1, i + at}
	}
	return span{}
}

// hookPaths come before the part of a webhook's URL that lets anyone post to it.
var hookPaths = [...]string{
	"hooks.slack.com/services/", "hooks.slack.com/workflows/", "hooks.slack.com/triggers/", "hooks.slack.com/commands/",
	"hooks.slack.com/actions/", "hooks.zapier.com/hooks/catch/", "/with/key/", "/webhookb2/", "/incomingwebhooks/",
	"/webhooks/", "/webhook/", "/hooks/", "/hook/",
}

// webhook finds that part in the URL whose authority is at i.
func webhook(s string, i int) span {
	inPath := func(c byte) bool { return isDotted(c) || c == '/' || c == ':' || c == '@' || c == '%' || c == '+' }
	url := strings.TrimRight(s[i:skip(s[:min(len(s), i+512)], i, inPath)], ".:")
	bare := strings.Replace(url, ":443/", "/", 1)
	for _, lead := range hookPaths {
		_, rest, found := strings.Cut(bare, lead)
		ownHost := lead[0] != '/'
		if found && (ownHost && strings.Contains(rest, "/") || hasRandomPart(rest)) {
			return span{i + len(url) - len(rest), i + len(url)}
		}
	}
	return span{}
}

// hasRandomPart tells a key from a page's name, or a number.
func hasRandomPart(path string) bool {
	for part := range strings.SplitSeq(path, "/") {
		digits := len(part) - len(strings.Map(dropDigit, part))
		mixed := part != strings.ToLower(part) && part != strings.ToUpper(part)
		scrambled := digits >= 3 || mixed && digits > 0 || len(part) >= 60
		if scrambled && len(part) >= 20 && digits < len(part) && !strings.Contains(part, ".") {
			return true
		}
	}
	return false
}

func dropDigit(r rune) rune {
	if '0' <= r && r <= '9' {
		return -1
	}
	return r
}
