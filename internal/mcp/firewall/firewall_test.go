package firewall

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func blob(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

type filtered struct {
	Result          string
	Redactions, Cut int
}

var cases = []struct {
	name    string
	redact  bool
	maxText int
	in      string
	want    filtered // no Result: the input, byte for byte
}{
	{name: "off", in: `{ "content":[{"type":"text","text":"TOKEN=CANARY"}]}`},
	{name: "nothing found", redact: true, maxText: 9, in: `{ "content" : [{"type":"text","text":"\u00e9 \ud800"}], "x":1.0e400}`},
	{
		name: "text and resources", redact: true,
		in: `{"content":[{"text":"a\nDB_PASSWORD=CANARY\n"}, {"resource":{"uri":"db://u:CANARY@h","text":"token=CANARY"}}],"n":1.0}`,
		want: filtered{`{"content":[{"text":"a\nDB_PASSWORD=[redacted]\n"}, ` +
			`{"resource":{"uri":"db://u:[redacted]@h","text":"token=[redacted]"}}],"n":1.0}`, 3, 0},
	},
	{
		name: "structured content keeps its shape", redact: true,
		in: `{"structuredContent":{"rows":[{"password":1234,"apiKey":"CANARY",` +
			`"id":9223372036854775801,"token":null}],"nextPageToken":"n2"}}`,
		want: filtered{`{"structuredContent":{"rows":[{"password":0,"apiKey":"[redacted]",` +
			`"id":9223372036854775801,"token":null}],"nextPageToken":"n2"}}`, 2, 0},
	},
	{
		name: "blobs", redact: true,
		in:   `{"contents":[{"blob":"` + blob("TOKEN=CANARY") + `"},{"blob":"` + blob("\xffTOKEN=image") + `"}]}`,
		want: filtered{`{"contents":[{"blob":"` + blob("TOKEN=[redacted]") + `"},{"blob":"` + blob("\xffTOKEN=image") + `"}]}`, 1, 0},
	},
	{
		name: "a prompt, with repeated and odd names", redact: true,
		in:   `{"messages":[{"content":{"text":"TOKEN=a","text":"TOKEN=b","TEXT":"TOKEN=c"}}]}`,
		want: filtered{`{"messages":[{"content":{"text":"TOKEN=[redacted]","text":"TOKEN=[redacted]","TEXT":"TOKEN=[redacted]"}}]}`, 3, 0},
	},
	{
		name: "an error", redact: true,
		in:   `{"code":-1,"message":"no db://u:CANARY@h"}`,
		want: filtered{`{"code":-1,"message":"no db://u:[redacted]@h"}`, 1, 0},
	},
	{
		name: "state for the client", redact: true, maxText: 20,
		in: `{"resultType":"input_required","requestState":"eyJhbGciOiJFZERTQSJ9.eyJ2IjoxfQ.c2lnbmF0dXJl"}`,
	},
	{
		name: "one limit for all text", maxText: 5,
		in: `{"content":[{"text":"ab"},{"data":"AAAAAAAA"},{"text":"ééé"}],"structuredContent":{"s":"abcdefg"}}`,
		want: filtered{`{"content":[{"text":"ab"},{"data":"AAAAAAAA"},` +
			`{"text":"é\n[knotrust cut 4 bytes here: the limit is 5. Ask for a smaller part.]"}],` +
			`"structuredContent":{"s":"abcde…[2 more bytes]"}}`, 0, 6},
	},
	{
		name: "a secret across the cut", redact: true, maxText: 12,
		in:   `{"content":[{"text":"ghp_` + strings.Repeat("a1", 18) + `"}]}`,
		want: filtered{`{"content":[{"text":"[redacted]"}]}`, 1, 0},
	},
}

func TestFilter(t *testing.T) {
	for _, tc := range cases {
		if tc.want.Result == "" {
			tc.want.Result = tc.in
		}
		out, redactions, cut, err := Filter(json.RawMessage(tc.in), tc.redact, tc.maxText)
		if diff := cmp.Diff(tc.want, filtered{string(out), redactions, cut}); err != nil || diff != "" {
			t.Errorf("%s: error %v (-want +got):\n%s", tc.name, err, diff)
		}
	}
}

func TestUnreadableResultIsWithheld(t *testing.T) {
	for _, in := range []string{``, `"TOKEN=CANARY"`, `{"content":[{"text":"TOKEN=CANARY"}`, `{} "TOKEN=CANARY"`} {
		if out, _, _, err := Filter(json.RawMessage(in), true, 0); err == nil || out != nil || strings.Contains(err.Error(), "CANARY") {
			t.Errorf("Filter(%s) = %s, %v", in, out, err)
		}
	}
}

func FuzzFilter(f *testing.F) {
	for _, tc := range cases {
		f.Add(tc.in, tc.maxText)
	}
	f.Fuzz(func(t *testing.T, in string, maxText int) {
		out, redactions, cut, err := Filter(json.RawMessage(in), true, maxText)
		if err == nil && (!json.Valid(out) || redactions+cut == 0 && string(out) != in) {
			t.Errorf("Filter(%q) = %q, %d, %d", in, out, redactions, cut)
		}
	})
}

func TestSecretsInFilesThatAToolReads(t *testing.T) {
	for _, file := range []string{
		"env:\n  - name: DB_PASSWORD\n    value: CANARY\n",
		"users:\n- user:\n    client-key-data: CANARY\n",
		"<server>\n  <password>CANARY</password>\n</server>",
		"Server=db;Uid=app;Pwd=CANARY;",
		"machine example.org\r\n\tlogin dev\r\n\tpassword CANARY\r\n",
	} {
		result := fmt.Appendf(nil, `{"content":[{"type":"text","text":%q}],"structuredContent":{"content":%q}}`, file, file)
		out, count, _, err := Filter(result, true, 0)
		if want := strings.ReplaceAll(string(result), "CANARY", "[redacted]"); string(out) != want || count != 2 || err != nil {
			t.Errorf("got %s, %d, %v", out, count, err)
		}
	}
}
