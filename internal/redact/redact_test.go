package redact

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
)

// In these texts «…» marks each secret.
var texts = []string{
	`DB_PASS=«CANARY» make seed`,
	`export PGPASSWORD='«two words»'; psql`,
	`API_KEY="«a\"b»" STRIPE_KEY=«x»&&ls`,
	"TOKEN=«abc»\r\nHOME=/root\r\n",
	`https://u:«CANARY»@example.org/a@b`,
	`postgres://u:«p@ss»@db:5432/x`,
	`https://«0123456789abcdef0123456789»@example.org`,
	`https://example.org/?a=1&access_token=«CANARY»&sig=«x»#top`,
	`curl -H 'Authorization: Bearer «CANARY»' -H "X-Api-Key: «CANARY»" example.org`,
	`curl -H "Cookie: «a=1; b=2»" -u me:«CANARY» example.org`,
	`tool --password «CANARY» --token=«CANARY» --verbose`,
	`{"h":{"X-Api-Key":"«CANARY»"},"clientSecret": "«x»"}`,
	`{"text":"{\"password\":\"«CANARY»\"}\nDB_PASS=«x»\nA=1"}`,
	"db:\n  password: «hunter»\n  port: 1",
	"aws_secret_access_key = «wJalr/K7MDENG+bPx»",
	`password := "«x»"`,
	"key «ghp_" + strings.Repeat("a1", 18) + "», «AKIA" + strings.Repeat("A2", 8) + "».",
	"«eyJhbGciOiJFZERTQSJ9.eyJ2IjoxfQ.c2lnbmF0dXJl».",
	"-----BEGIN OPENSSH PRIVATE KEY-----«\nb3Blbn\n»-----END OPENSSH PRIVATE KEY-----\nafter",
	"-----BEGIN RSA PRIVATE KEY-----«\ncut short»",

	``,
	`go test ./... -run TestToken`,
	`--- PASS: TestX (0.00s)`,
	`PWD=/home/me max_tokens=5 bypass=1 nextPageToken=abc`,
	`TOKEN=$(cat file) PASSWORD="$PASSWORD" curl -H "Authorization: Bearer $TOKEN"`,
	`token = lexer.next()`,
	`password: string;`,
	`if token == nil || secret==x {`,
	`unexpected token: found a brace`,
	`docker run -u 1000:1000 image; git push -u origin main; psql --no-password db`,
	`ssh://git@example.org/a https://example.org:8080/a@b`,
	`npm_config_registry_of_a_rather_long_name sk-learn-is-a-library-for-python`,
	"-----BEGIN CERTIFICATE-----\nabc\n-----END CERTIFICATE-----",
	`arn:aws:secretsmanager:eu-west-1:1:secret:name`,
}

func TestText(t *testing.T) {
	for _, marked := range texts {
		parts := strings.Split(strings.ReplaceAll(marked, "»", "«"), "«")
		in := strings.Join(parts, "")
		for i := 1; i < len(parts); i += 2 {
			parts[i] = Mark
		}
		want := strings.Join(parts, "")
		if got, count := Text(in); got != want || count != len(parts)/2 {
			t.Errorf("Text(%q)\n got %q, %d\nwant %q, %d", in, got, count, want, len(parts)/2)
		}
		if again, count := Text(want); count != 0 {
			t.Errorf("Text(%q) redacts again: %q", want, again)
		}
	}
}

func TestArguments(t *testing.T) {
	long := strings.Repeat("é", 10000)
	for _, tc := range []struct {
		in, want string
		changed  []string
	}{
		{`{"n": 49.0, "s":"\u00e9"}`, `{"n": 49.0, "s":"\u00e9"}`, nil},
		{`{"h":{"X-Api-Key":"CANARY"},"a/b":["https://u:CANARY@example.org"]}`, `{"h":{"X-Api-Key":"[redacted]"},"a/b":["https://u:[redacted]@example.org"]}`, []string{"/h/X-Api-Key", "/a~1b/0"}},
		{`{"credentials":{"a":["CANARY",true]},"password":1234}`, `{"credentials":{"a":["[redacted]",true]},"password":0}`, []string{"/credentials/a/0", "/password"}},
		{`["--token","CANARY","x",{"name":"DB_PASS","value":"CANARY"}]`, `["--token","[redacted]","x",{"name":"DB_PASS","value":"[redacted]"}]`, []string{"/1", "/3/value"}},
		{`{"a":{"TOKEN=1":1,"TOKEN=2":2}}`, `{"a":{"TOKEN=[redacted]#0":1,"TOKEN=[redacted]#1":2}}`, []string{"/a"}},
		{`{"token":"CANARY","token":"CANARY"}`, `"{\"token\":\"[redacted]\",\"token\":\"[redacted]\"}"`, []string{""}},
		{`{"token":"CANARY`, `"{\"token\":\"[redacted]"`, []string{""}},
		{`{"content":"` + long + `","path":"a"}`, `{"content":"` + long[:6144] + `…[13856 more bytes]","path":"a"}`, []string{"/content"}},
		{`{"a":[1` + strings.Repeat(",1", 9000) + `],"path":"a"}`, `{"a":[1` + strings.Repeat(",1", 1023) + `],"path":"a"}`, []string{"/a"}},
	} {
		got, changed := Arguments(json.RawMessage(tc.in))
		if diff := cmp.Diff(tc.want, string(got)) + cmp.Diff(tc.changed, changed); diff != "" {
			t.Errorf("%.60s (-want +got):\n%s", tc.in, diff)
		}
	}
}

func TestVisible(t *testing.T) {
	in := "a\x1b[2K\r\n\tb\u202ec\u200b\u00a0\U000e0041\xffé日"
	if got, want := Visible(in), `a\u{1b}[2K\r\n\tb\u{202e}c\u{200b}\u{a0}\u{e0041}\xffé日`; got != want {
		t.Errorf("Visible = %s, want %s", got, want)
	}
	if got, want := VisibleLines("a\r\n\tb\u202e"), "a\\r\n\tb\\u{202e}"; got != want {
		t.Errorf("VisibleLines = %q, want %q", got, want)
	}
}

func FuzzArguments(f *testing.F) {
	for _, text := range texts {
		f.Add(text)
		f.Add(fmt.Sprintf(`{"a":[%s]}`, quote(text)))
	}
	f.Add(strings.Repeat("[", 9000) + strings.Repeat("]", 9000))
	f.Fuzz(func(t *testing.T, in string) {
		out, changed := Arguments(json.RawMessage(in))
		if in != "" && !jsontext.Value(out).IsValid() || len(out) > 2*maxArguments || (string(out) == in) != (changed == nil) {
			t.Errorf("Arguments(%q) = %q, %q", in, out, changed)
		}
	})
}

func BenchmarkText(b *testing.B) {
	text := strings.Repeat("func (s *Server) handle(name string) error { return s.routes[name].Run(ctx) }\n", 1000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		Text(text)
	}
}
