package weburl

import (
	"strings"
	"testing"
)

// urls holds each URL's one spelling, or "" if it is refused.
var urls = map[string]string{
	"HTTPS://Example.ORG":                  "https://example.org:443/",
	"  https://exam\tple.org:0443/a?b#c\n": "https://example.org:443/a",
	"https://u:CANARY@example.org./a/":     "https://example.org:443/a/",
	"https://bücher.example/é":             "https://xn--bcher-kva.example:443/%C3%A9",
	"http://a.org/x/%2E%2e/%61dmin/./":     "http://a.org:80/admin/",
	"http://a.org/admin/..%2Fpublic":       "http://a.org:80/admin/..%2Fpublic",
	"http://a.org/../..":                   "http://a.org:80/",
	"localhost:3000/api":                   "http://localhost:3000/api",
	"git@example.org:acme/site.git":        "ssh://example.org:22/acme/site.git",
	"http://[2001:DB8:0::1]:8080":          "http://[2001:db8::1]:8080/",
	"http://[::ffff:192.0.2.1]/":           "http://192.0.2.1:80/",
	"file:///a/../b%20c":                   "file:///b c",
	"http://3221225985/":                   "",
	"http://0xc0.0.2.1/":                   "",
	"http://192.0.02.1/":                   "",
	"https://u:CANARY@a.org@b.org/":        "",
	`https://a.org\@b.org/`:                "",
	"https://u:CANARY@a.org:99999/":        "",
	"https://a..org/":                      "",
	"https://{a,b}.org/":                   "",
	"https:a.org":                          "",
	"javascript:80/;alert(1)":              "",
	"data:text/html,<script></script>":     "",
	"":                                     "",
}

func TestParse(t *testing.T) {
	for text, want := range urls {
		u, err := Parse(text)
		if err != nil && (want != "" || strings.Contains(err.Error(), "CANARY")) || err == nil && u.String() != want {
			t.Errorf("Parse(%q) = %s, %v; want %q", text, u, err, want)
		}
	}
}

// FuzzParse checks that the one spelling is its own spelling.
func FuzzParse(f *testing.F) {
	for text := range urls {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		u, err := Parse(text)
		if err != nil || u.Scheme == "file" {
			return
		}
		if again, err := Parse(u.String()); err == nil && again != u {
			t.Errorf("%q is %s, and then %s", text, u, again)
		}
	})
}
