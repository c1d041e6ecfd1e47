// Package credential says whether a file's text holds a credential, for files
// whose name cannot tell.
//
// A false yes makes a file unreadable, and stops every search that would reach
// it. So a reference to a credential, such as ${TOKEN}, is none.
package credential

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/knotrust/knotrust/internal/redact"
)

func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// credentialName matches the end of a name under which a credential is kept.
const credentialName = `(?:token|secret|passw(?:or)?d|passphrase|credentials?|authorization|cookie|` +
	`(?:api|access|secret|private|master|client|license|app)[-_]?key|[-_](?:key|pass|pwd|pat|auth)|key[-_]base|authident)`

var (
	// setting matches NAME=VALUE, "name": "value" and "--name", "value".
	setting = lazy(`(?i)([\w.-]*` + credentialName + `)(?:\\?["']?[ \t]*(?::=|=>|=|:)[ \t]*|",\s*|[ \t]+)` +
		`(\\?["']?)(?:(?:bearer|basic|token)[ \t]+)?([^\s"'\\,;]+)`)
	userinfo   = lazy(`(?i)\b([a-z][a-z0-9+.-]*)://([^\s/:@"']*)(?::([^\s/@"']*))?@`)
	privateKey = lazy(`-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?:\\[rn]|\s)+[A-Za-z0-9+/]`)
	keyFile    = lazy(`\A\s*(?:-----BEGIN [A-Z0-9 ]*PRIVATE KEY|PuTTY-User-Key-File-)|(?m:^AGE-SECRET-KEY-1)`)
	keyMember  = lazy(`"private_key"\s*:\s*"-----BEGIN|(?m:^\s*client-key-data:[ \t]*["']?[A-Za-z0-9])`)
	pemBlock   = lazy(`-----BEGIN ([^-\r\n]+)-----`)
	template   = lazy(`\{\{|ENC\[|(?m:^kind:[ \t]*(?:Sealed|External)Secret\b)|\A\$ANSIBLE_VAULT;`)
)

// InSettings reports whether a settings file, or a value from one, holds a
// credential: a known kind of token or key, a password in a URL, or a literal
// under a name such as "token" or "password".
func InSettings(text []byte) bool {
	return holds(text, func(_ bool, value string) bool { return len(value) >= 4 })
}

// InSource reports whether source code or prose holds a credential. Code speaks
// of tokens and passwords all the time, so only a quoted value that is more than
// a word counts.
func InSource(text []byte) bool {
	return holds(text, func(quoted bool, value string) bool {
		return quoted && len(value) >= 12 && strings.ContainsAny(value, "0123456789")
	})
}

// IsKey reports whether a file is itself a private key, a service account's key
// or a kubeconfig with a key in it.
func IsKey(text []byte) bool {
	if !bytes.Contains(text, []byte("KEY")) && !bytes.Contains(text, []byte("-Key-")) && !bytes.Contains(text, []byte("-key-")) {
		return false
	}
	return keyFile().Match(text) || keyMember().Match(text)
}

// OnlyPublic reports whether a PEM file holds certificates or public keys, and nothing private.
func OnlyPublic(text []byte) bool {
	public := []string{
		"CERTIFICATE", "TRUSTED CERTIFICATE", "X509 CERTIFICATE", "CERTIFICATE REQUEST", "NEW CERTIFICATE REQUEST", "X509 CRL",
		"PUBLIC KEY", "RSA PUBLIC KEY", "PGP PUBLIC KEY BLOCK", "DH PARAMETERS", "EC PARAMETERS",
	}
	blocks := pemBlock().FindAllSubmatch(text, -1)
	for _, block := range blocks {
		if !slices.Contains(public, string(block[1])) {
			return false
		}
	}
	return len(blocks) > 0 && !bytes.Contains(text, []byte("PRIVATE KEY"))
}

// IsTemplate reports whether a file of secrets has placeholders or cipher text in their place.
func IsTemplate(text []byte) bool { return template().Match(text) && !InSettings(text) }

func holds(text []byte, counts func(quoted bool, value string) bool) bool {
	if hasKnownToken(text) || hasPasswordInURL(text) {
		return true
	}
	if bytes.Contains(text, []byte("PRIVATE KEY")) && privateKey().Match(text) {
		return true
	}
	for _, at := range setting().FindAllSubmatchIndex(text, -1) {
		name := string(text[at[2]:at[3]])
		between := strings.TrimSpace(string(text[at[3]:at[4]]))
		quoted := at[5] > at[4]
		value := string(text[at[6]:at[7]])
		needsFlag := between == "" || between == `",`
		if needsFlag && !strings.HasPrefix(name, "-") && !strings.HasSuffix(name, "_authToken") {
			continue
		}
		if !namesAnother(name) && isLiteral(value) && counts(quoted, value) {
			return true
		}
	}
	return false
}

// namesAnother reports whether the value under a name is the name of a variable or a public key.
func namesAnother(name string) bool {
	name = strings.ToLower(strings.ReplaceAll(name, "-", "_"))
	return slices.ContainsFunc([]string{"env_key", "public_key", "publishable_key", "cache_key", "sort_key"}, func(end string) bool {
		return strings.HasSuffix(name, end)
	})
}

// isLiteral is false for a reference, a path, a switch and a placeholder.
func isLiteral(value string) bool {
	lower := strings.ToLower(value)
	starts := func(start string) bool { return strings.HasPrefix(lower, start) }
	switch {
	case value == "" || strings.ContainsRune("$`<{[(%*~.-|>", rune(value[0])):
		return false
	case value[0] == '/' && !strings.ContainsAny(value, "+="):
		return false
	case slices.ContainsFunc([]string{"op://", "env:", "enc[", "your_", "your-", "xxx", "process.env", "os.environ"}, starts):
		return false
	}
	return !slices.Contains([]string{"true", "false", "null", "none", "bearer", "basic", "token", "legacy"}, lower)
}

func hasPasswordInURL(text []byte) bool {
	if !bytes.Contains(text, []byte("@")) {
		return false
	}
	for _, parts := range userinfo().FindAllSubmatch(text, -1) {
		web := strings.HasPrefix(strings.ToLower(string(parts[1])), "http")
		user := string(parts[2])
		password := string(parts[3])
		// Hosting services take a token in place of the user's name.
		tokenAsUser := web && len(user) >= 20 && isLiteral(user)
		if isLiteral(password) || tokenAsUser {
			return true
		}
	}
	return false
}

func hasKnownToken(text []byte) bool {
	endsWord := func(r rune) bool {
		return !strings.ContainsRune("_-.", r) && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	}
	for word := range bytes.FieldsFuncSeq(text, endsWord) {
		if len(word) < 16 {
			continue
		}
		if _, count := redact.Text(string(word)); count > 0 {
			return true
		}
	}
	return false
}
