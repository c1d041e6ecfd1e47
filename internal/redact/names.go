package redact

import "strings"

// secretName reports whether a variable, member, header or flag of this name
// holds a secret. The end of the name decides: "token_count" holds none.
func secretName(name string) bool {
	front, last := lastPart(strings.TrimRight(name, "0123456789_"))
	_, before := lastPart(front)
	switch {
	case oneOf(last, "token"):
		// Cursors are called tokens too, and a client needs them back.
		return !oneOf(before, "page", "next", "continuation", "pagination", "progress", "sync", "cursor", "max")
	case oneOf(last, "key"):
		return oneOf(before, "api", "access", "secret", "private", "auth", "signing", "encryption", "master", "license", "account", "subscription", "session") ||
			last == "KEY" && before != "" && !oneOf(before, "public", "primary", "foreign", "cache", "sort", "partition")
	case oneOf(last, "pwd", "pw", "pat"):
		return before != ""
	case oneOf(last, "pass"):
		return before != "" || last != "PASS"
	case oneOf(last, "auth", "authorization", "cookie", "credential", "credentials", "jwt"):
		return true
	}
	for _, suffix := range [...]string{"secret", "apikey", "token", "secretkey", "accesskey", "privatekey", "sshpass", "secret_key_base"} {
		if hasSuffixFold(name, suffix) {
			return true
		}
	}
	return passwordName(last) || oneOf(last, "secret")
}

func passwordName(name string) bool {
	return hasSuffixFold(name, "password") || hasSuffixFold(name, "passwd") || hasSuffixFold(name, "passphrase") || hasSuffixFold(name, "passcode")
}

// secretFlag reports whether the word after this flag is a secret.
func secretFlag(word string) bool {
	for _, switchPrefix := range [...]string{"--no-", "--ask-", "--with-", "--show-", "--use-"} {
		if strings.HasPrefix(word, switchPrefix) {
			return false
		}
	}
	return strings.HasPrefix(word, "-") && skip(word, 0, isWord) == len(word) && (secretName(word) || word == "--oauth2-bearer")
}

// secretParameter knows the names that are secret only in a URL's query.
func secretParameter(name string) bool {
	return oneOf(name, "key", "sig") || hasSuffixFold(name, "signature")
}

// lastPart splits a snake_case, kebab-case, dotted or camelCase name before its last word.
func lastPart(name string) (front, last string) {
	name = strings.TrimRight(name, "_-. ")
	i := len(name)
	for i > 0 && isLower(name[i-1]) {
		i--
	}
	for lower := i < len(name); i > 0 && isUpper(name[i-1]); {
		if i--; lower {
			break
		}
	}
	return name[:i], name[i:]
}

func oneOf(word string, words ...string) bool {
	for _, w := range words {
		if len(w) == len(word) && strings.EqualFold(w, word) {
			return true
		}
	}
	return false
}

func hasSuffixFold(s, suffix string) bool {
	return len(s) >= len(suffix) && strings.EqualFold(s[len(s)-len(suffix):], suffix)
}

// shape is a kind of token that its issuer marks with a prefix.
type shape struct {
	prefix string
	least  int // its shortest length
	dots   int // how many dots it holds at least
}

var shapes = [...]shape{
	{"ghp_", 24, 0}, {"gho_", 24, 0}, {"ghu_", 24, 0}, {"ghs_", 24, 0}, {"ghr_", 24, 0}, {"github_pat_", 32, 0}, // GitHub
	{"glpat-", 24, 0}, {"glrt-", 24, 0}, {"gldt-", 24, 0}, // GitLab
	{"AKIA", 20, 0}, {"ASIA", 20, 0}, // AWS
	{"AIza", 39, 0}, {"GOCSPX-", 28, 0}, {"ya29", 30, 1}, // Google
	{"sk-", 24, 0}, {"hf_", 30, 0}, {"gsk_", 40, 0}, // model providers
	{"sk_live_", 20, 0}, {"sk_test_", 20, 0}, {"rk_live_", 20, 0}, {"whsec_", 24, 0}, // Stripe
	{"xoxb-", 20, 0}, {"xoxp-", 20, 0}, {"xoxa-", 20, 0}, {"xoxs-", 20, 0}, {"xapp-", 20, 0}, // Slack
	{"npm_", 40, 0}, {"pypi-AgE", 50, 0}, {"dckr_pat_", 30, 0}, // registries
	{"dop_v1_", 40, 0}, {"shpat_", 38, 0}, {"lin_api_", 40, 0}, {"ntn_", 40, 0}, {"AGE-SECRET-KEY-1", 60, 0},
	{"hvs", 28, 1}, // Vault
	{"SG", 60, 2},  // SendGrid
	{"eyJ", 30, 2}, // a JWT, and so a grant or a permit
}

// tokenAt returns the token of a known shape that starts with the word s[start:end].
func tokenAt(s string, start, end int) span {
	word := s[start:end]
	if len(word) < 20 && (end == len(s) || s[end] != '.') {
		return span{}
	}
	for i := range shapes {
		shape := &shapes[i]
		if word[0] != shape.prefix[0] || !strings.HasPrefix(word, shape.prefix) {
			continue
		}
		// Four letters alone turn up in any large piece of base64.
		if len(shape.prefix) == 4 && shape.prefix[0] == 'A' && (len(word) != shape.least || start > 0 && s[start-1] == '+') {
			continue
		}
		to, dots := end, 0
		for ; dots < shape.dots && to+1 < len(s) && s[to] == '.' && isWord(s[to+1]); dots++ {
			to = skip(s, to+1, isWord)
		}
		if body := s[start+len(shape.prefix) : to]; to-start >= shape.least && dots == shape.dots && !isPhrase(body) {
			return span{start, to}
		}
	}
	return span{}
}

// isPhrase tells a name such as npm_config_registry from random text.
func isPhrase(s string) bool {
	return strings.ContainsAny(s, "_-") && !hasDigit(s) && (s == strings.ToLower(s) || s == strings.ToUpper(s))
}
