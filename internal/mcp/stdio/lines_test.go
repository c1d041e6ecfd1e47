package stdio

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
)

func lines(t *testing.T, text string, limit int) (got []string) {
	t.Helper()
	err := readLines(iotest.HalfReader(strings.NewReader(text)), limit, func(m jsonrpc.Message) {
		if m.TooLong {
			got = append(got, "too long: "+string(m.Data))
		} else {
			got = append(got, string(m.Data))
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func TestReadLines(t *testing.T) {
	long := strings.Repeat("x", 3*chunk)
	for _, tc := range []struct {
		name, text string
		limit      int
		want       []string
	}{
		{"as people save it", "\ufeff{\"a\":\"é\"}\r\n\r\n \n{ }", 100, []string{`{"a":"é"}`, `{ }`}},
		{"longer than the buffer", long + "\n{}\n", len(long), []string{long, "{}"}},
		{"one byte over", `{"id":1}` + "\n{}\n", 7, []string{`too long: {"id":1}`, "{}"}},
		{
			"the id comes last", `{"result":{"t":"}\"]` + long + `\\","a":[[{}]]},"jsonrpc":"2.0","id":"a}"}` + "\n{}", chunk,
			[]string{`too long: {"result":{},"jsonrpc":"2.0","id":"a}"}`, "{}"},
		},
	} {
		if diff := cmp.Diff(tc.want, lines(t, tc.text, tc.limit)); diff != "" {
			t.Errorf("%s (-want +got):\n%.500s", tc.name, diff)
		}
	}
}

func TestAMessageIsOneLineToEveryReader(t *testing.T) {
	var out bytes.Buffer
	pad := strings.Repeat("x", chunk)
	w := lineWriter{w: &out}
	if err := w.Send(jsonrpc.Message{Data: []byte("{\"a\":\r{}\r,\"b\":\"" + pad + "\",\n\"c\":1}")}); err != nil {
		t.Fatal(err)
	}
	if want := `{"a": {} ,"b":"` + pad + `", "c":1}` + "\n"; out.String() != want {
		t.Errorf("got %.40q…", out.String())
	}
}

// FuzzFraming checks that a message that the relay accepts means the same to
// encoding/json, which folds case and lets the last of two members win.
func FuzzFraming(f *testing.F) {
	for _, seed := range []string{
		`{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"a","arguments":{"p":[1]}}}`,
		`{"result" : {"content":[]} ,"jsonrpc":"2.0","id":"\u0037"}` + "\r\n" + `[{}]`,
		`{"jsonrpc":"2.0","method":"a","Method":"b","params":{"name":"a","NAME":"b"}}`,
		`{"jsonrpc":"2.0","id":1,"\u006dethod":"a","paramſ":{}} x`, "{\"a\":\r{}}", `{"id":1,"result":{"x":NaN}}`,
	} {
		f.Add([]byte(seed), uint8(200))
		f.Add([]byte(seed), uint8(20))
	}
	f.Fuzz(func(t *testing.T, data []byte, limit uint8) {
		err := readLines(bytes.NewReader(data), int(limit), func(m jsonrpc.Message) {
			before := bytes.Clone(m.Data)
			e, err := jsonrpc.Parse(m)
			if !bytes.Equal(before, m.Data) {
				t.Fatalf("parsing changed %q", before)
			}
			if reply := jsonrpc.ErrorResponse(e.ID, jsonrpc.CodeParse, e.Method, nil); !json.Valid(reply) {
				t.Fatalf("invalid reply %q", reply)
			}
			if err == nil {
				agree(t, e, m.Data)
				agree(t, e, e.Top.JSON())
			}
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}

func agree(t *testing.T, e *jsonrpc.Envelope, data []byte) {
	var theirs struct {
		ID, Params json.RawMessage
		Method     string
	}
	if err := json.Unmarshal(data, &theirs); err != nil {
		t.Fatalf("accepted %q: %v", data, err)
	}
	if strings.ToValidUTF8(e.Method, "") == e.Method && theirs.Method != e.Method ||
		!bytes.Equal(theirs.ID, e.Top.Value("id")) || !bytes.Equal(theirs.Params, e.Top.Value("params")) {
		t.Fatalf("%q has two readings", data)
	}
	var call struct{ Name json.RawMessage }
	if e.Params.Unambiguous("name") == nil && json.Unmarshal(theirs.Params, &call) == nil &&
		!bytes.Equal(call.Name, e.Params.Value("name")) {
		t.Fatalf("%q names two tools", data)
	}
}
