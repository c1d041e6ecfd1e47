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
		return secretKey(before, last)
	case oneOf(last, "data"): // as a kubeconfig has it
		return hasSuffixFold(front, "key-") || hasSuffixFold(front, "privateKey") || hasSuffixFold(front, "clientKey")
	case oneOf(last, "pem", "b", "base", "hex") || last == "PROD" || last == "DEV" || last == "STAGING" || last == "PRODUCTION":
		// The encoding or the stage is no part of the name. Digits are gone, as from "b64".
		_, earlier := lastPart(front)
		return !oneOf(earlier, "pem", "b", "base", "hex", "prod", "dev", "staging", "production") && front != "" && secretName(front) ||
			hasSuffixFold(name, "secret_key_base")
	case oneOf(last, "string"):
		return before == "Secret"
	case oneOf(last, "pwd", "pw", "pat"):
		return before != ""
	case oneOf(last, "pass"):
		return before != "" || last != "PASS"
	case oneOf(last, "auth", "authorization", "cookie", "credential", "credentials", "jwt", "requirepass", "masterauth"):
		return true
	}
	for _, suffix := range [...]string{"secret", "apikey", "token", "secretkey", "accesskey", "privatekey", "sshpass"} {
		if hasSuffixFold(name, suffix) {
			return true
		}
	}
	return passwordName(last) || oneOf(last, "secret")
}

// secretKey judges a name that ends in "key" by the word before.
func secretKey(before, key string) bool {
	if key == "KEY" {
		return before != "" && !oneOf(before, "public", "primary", "foreign", "cache", "sort", "partition")
	}
	return oneOf(before, "api", "access", "secret", "private", "auth", "signing", "encryption",
		"master", "license", "account", "subscription", "session", "preshared")
}

func passwordName(name string) bool {
	return hasSuffixFold(name, "password") || hasSuffixFold(name, "passwd") ||
		hasSuffixFold(name, "passphrase") || hasSuffixFold(name, "passcode")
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
		i--
		if lower {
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
	return len(s) >= len(suffix) && s[len(s)-1]|0x20 == suffix[len(suffix)-1]|0x20 && strings.EqualFold(s[len(s)-len(suffix):], suffix)
}
