package redact

import (
	"encoding/base64"
	"strings"
	"sync"
)

// shape is a kind of token that its issuer marks with a prefix. The prefixes and
// lengths were compared with the rule set of gitleaks, whose own engine would
// compile some two hundred expressions at each hook's start.
type shape struct {
	prefixes string // separated by spaces
	least    int    // its shortest length
	dots     int    // how many dots it holds at least
	form     form
}

type form int

const (
	wordForm   form = iota
	exactForm       // least is its length: the prefix alone turns up in any large piece of base64
	base64Form      // it may go on with "+", "/", "=", "~" and "."
)

const shortestToken = 20

var shapes = [...]shape{
	// Code and packages.
	{"ghp_ gho_ ghu_ ghs_ ghr_", 24, 0, wordForm},
	{"github_pat_", 32, 0, wordForm},
	{"glpat- glrt- gldt- glcbt- glffct- glft- glimt- glagent- gloas- glptt- glsoat- GR1348941", 24, 0, base64Form},
	{"ATBB ATATT3 ATCTT3", 32, 0, base64Form},
	{"npm_ CLOJARS_ rubygems_ sgp_ squ_ sqp_ sqa_ bkua_ CCIPAT_", 40, 0, wordForm},
	{"pypi-AgE", 50, 0, wordForm},
	{"dckr_pat_ dckr_oat_", 30, 0, wordForm},
	{"AKCp", 73, 0, exactForm},
	{"cmVmd", 64, 0, exactForm},
	// Clouds.
	{"AKIA ASIA ABIA ACCA", 20, 0, exactForm},
	{"ABSK bedrock-api-key-", 110, 0, base64Form},
	{"AIza", 39, 0, exactForm},
	{"GOCSPX-", 28, 0, wordForm},
	{"ya29", 30, 1, wordForm},
	{"LTAI", 24, 0, exactForm},
	{"dop_v1_ doo_v1_ dor_v1_ HRKU- fo1_ tk-us- sbp_ sb_secret_ nfp_ tskey- pul- pnu_", 40, 0, wordForm},
	{"fm1a_ fm1r_ fm2_", 100, 0, base64Form},
	{"pscale_tkn_ pscale_oauth_ pscale_pw_ sha256~", 42, 0, base64Form},
	{"dapi", 36, 0, exactForm},
	{"4b1d", 42, 0, exactForm},
	// Models.
	{"sk-", 24, 0, wordForm},
	{"hf_ api_org_", 30, 0, wordForm},
	{"gsk_ pplx- xai- r8_", 40, 0, wordForm},
	// Payments and shops.
	{"sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_", 20, 0, wordForm},
	{"whsec_ FLWSECK sq0atp- sq0csp-", 24, 0, wordForm},
	{"shpat_ shpca_ shppa_ shpss_ shippo_live_ shippo_test_ duffel_live_ duffel_test_", 38, 0, wordForm},
	{"EZAK EZTK", 58, 0, exactForm},
	// Messages and work.
	{"xoxb- xoxp- xoxa- xoxs- xoxo- xoxr- xoxe- xapp-", 20, 0, wordForm},
	{"SG", 60, 2, wordForm},
	{"EAAM EAAC", 104, 0, wordForm},
	{"lin_api_ ntn_ xkeysib- PMAK- rdme_ fio-u- figd_", 40, 0, wordForm},
	{"pat", 82, 1, exactForm},
	{"p8e- ico-", 36, 0, exactForm},
	// Monitoring.
	{"glc_ glsa_ eyJrIjoi sntrys_ sntryu_", 40, 0, base64Form},
	{"dt0c01", 90, 2, wordForm},
	// Stores of secrets.
	{"hvs hvb hvr", 28, 1, wordForm},
	{"atlasv1", 60, 1, wordForm},
	{"dp.pt dp.st dp.sa dp.ct dp.scim dp.audit", 46, 0, base64Form},
	{"ops_eyJ", 100, 0, base64Form},
	{"AGE-SECRET-KEY-1", 60, 0, wordForm},
	// A JWT, and so a grant or a permit.
	{"eyJ", 30, 2, wordForm},
}

// shapeIndex has a shape for each prefix, by its first two bytes. It is built on first use.
var shapeIndex = sync.OnceValue(func() map[string][]shape {
	index := make(map[string][]shape, 128)
	for _, each := range shapes {
		for prefix := range strings.SplitSeq(each.prefixes, " ") {
			each.prefixes = prefix
			index[prefix[:2]] = append(index[prefix[:2]], each)
		}
	}
	return index
})

// tokenAt returns the token of a known shape that starts with the word s[start:end].
func tokenAt(s string, start, end int) span {
	if start+shortestToken > len(s) || skip(s[:start+shortestToken], end, inToken) < start+shortestToken {
		return span{}
	}
	for _, shape := range shapeIndex()[s[start:start+2]] {
		if !strings.HasPrefix(s[start:], shape.prefixes) {
			continue
		}
		if to := shape.end(s, start, end); to > 0 {
			return span{start, to}
		}
	}
	return unprefixedToken(s, start, end)
}

func inToken(c byte) bool { return isBase64(c) || c == '!' }

// end returns where a token of this shape ends, or 0 if this is none.
func (t *shape) end(s string, start, to int) int {
	dots := 0
	for ; dots < t.dots && to+1 < len(s) && s[to] == '.' && isWord(s[to+1]); dots++ {
		to = skip(s, to+1, isWord)
	}
	if t.form == base64Form {
		// A look at its start comes first, so that no long run is read in vain.
		to = skip(s[:min(len(s), start+t.least)], to, isBase64)
		if to-start < t.least || isPhrase(s[start+len(t.prefixes):to]) {
			return 0
		}
		to = start + len(strings.TrimRight(s[start:skip(s, to, isBase64)], "."))
	}
	inBase64 := start > 0 && s[start-1] == '+'
	switch {
	case to-start < t.least || dots < t.dots || isPhrase(s[start+len(t.prefixes):to]):
		return 0
	case t.form == exactForm && (to-start != t.least || inBase64):
		return 0
	}
	return to
}

// unprefixedToken knows the few tokens whose mark is elsewhere.
func unprefixedToken(s string, start, end int) span {
	word := s[start:end]
	switch {
	case len(word) >= 34 && strings.HasPrefix(word, "AA") && start > 8 && s[start-1] == ':' && isDigit(s[start-2]): // Telegram
		return span{start, end}
	case len(word) == 84 && strings.HasPrefix(word[52:], "JQQJ9"): // Azure
		return span{start, end}
	case len(word) == 15 && strings.HasPrefix(word, "00D") && strings.HasPrefix(s[end:], "!"): // Salesforce
		return span{start, skip(s, end+1, isBase64)}
	case len(word) == 5 && isDigit(word[3]) && strings.HasPrefix(s[end-1:], "Q~"): // Microsoft Entra
		if to := skip(s[:min(len(s), end+64)], end, isBase64); to-start >= 37 {
			return span{start, to}
		}
	case strings.HasPrefix(word, "LS0tLS1CRUdJTi"): // "-----BEGIN", in base64
		label, _ := base64.StdEncoding.DecodeString(s[start:min(len(s), start+52)])
		if strings.Contains(string(label), "PRIVATE KEY") {
			return span{start, skip(s, end, isBase64)}
		}
	case hasTokenForm(word) || len(word) >= 24 && followsSecretName(s, start, end):
		return span{start, end}
	}
	return span{}
}

// hasTokenForm knows an unlisted issuer's token: a short prefix, "_", and more
// random letters of both cases than ids have.
func hasTokenForm(word string) bool {
	at := strings.LastIndexByte(word, '_')
	random := word[at+1:]
	return at >= 2 && at <= 20 && skip(word, 0, isLower) >= 2 && word[:at] == strings.ToLower(word[:at]) &&
		len(random) >= 30 && len(random) <= 128 && !strings.Contains(random, "-") &&
		random != strings.ToLower(random) && random != strings.ToUpper(random) && isScrambled(random)
}

// followsSecretName is true of a random string in quotes soon after a secret's
// name, as in: apiKey = env.KEY || "…".
func followsSecretName(s string, start, end int) bool {
	if start == 0 || quoteAt(s, start-1) != 1 || quoteAt(s, end) == 0 || !isScrambled(s[start:end]) {
		return false
	}
	// The name must not have had its value, or another name come between.
	before := s[max(0, start-48) : start-1]
	before = before[strings.LastIndexAny(before, ",;}")+1:]
	for word := range strings.FieldsFuncSeq(before, func(r rune) bool { return r > 'z' || !isWord(byte(r)) }) {
		if secretName(word) {
			return true
		}
	}
	return false
}

// isScrambled tells random text from a long name: it has digits, and often changes
// between them, capitals and small letters.
func isScrambled(word string) bool {
	changes := 0
	for i := 1; i < len(word); i++ {
		if isDigit(word[i]) != isDigit(word[i-1]) || isUpper(word[i]) && isLower(word[i-1]) {
			changes++
		}
	}
	return hasDigit(word) && 4*changes >= len(word)
}

// isPhrase tells a name such as npm_config_registry from random text.
func isPhrase(s string) bool {
	return strings.ContainsAny(s, "_-") && !hasDigit(s) && (s == strings.ToLower(s) || s == strings.ToUpper(s))
}
