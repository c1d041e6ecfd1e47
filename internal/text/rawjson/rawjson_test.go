package rawjson_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/text/rawjson"
)

func TestEditsLeaveOtherMembersAsWritten(t *testing.T) {
	const text = `{"\u0061":1.0e0,"half":"\ud800","\ud800":[ 1 , 2 ],"gone":0,"params": {"n":1}}`
	var params rawjson.Object
	o, err := rawjson.Split([]byte(text), func(name string) *rawjson.Object {
		if name == "params" {
			return &params
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	edited := o.Without("gone").With("params", params.With("n", []byte("2")).JSON()).With(`"new"`, rawjson.Quote("x"))
	const want = `{"\u0061":1.0e0,"half":"\ud800","\ud800":[ 1 , 2 ],"params":{"n":2},"\"new\"":"x"}`
	if got := string(edited.JSON()); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if got := string(o.Value("params")) + string(o.Value("gone")) + string(o.Child("params").Value("n")); got != `{"n":1}01` {
		t.Errorf("the edits changed the original: %s", got)
	}
}

func TestWhatEachParserRefuses(t *testing.T) {
	for _, tc := range []struct{ text, lenient, strict string }{
		{` {"a":1,"B":2} `, "", ""},
		{``, "not a JSON object", "not a JSON object"},
		{`[]`, "not a JSON object", "not a JSON object"},
		{`{"a":1,}`, "invalid character", "invalid character"},
		{`{"a":1`, "unexpected EOF", "unexpected EOF"},
		{`{} {}`, "text follows", "text follows"},
		{`{"a":1,"\u0061":2}`, "", `"a" is given twice`},
		{`{"a":[{"b":1,"b":2}]}`, "", `"b" is given twice`},
		{`{"a":1,"A":2}`, "", "differ only in letter case"},
		{`{"aB":1,"Ab":2}`, "", "differ only in letter case"},
		{`{"path\u017f":1,"paths":2}`, "", "differ only in letter case"},
		{`{"a":"\ud800"}`, "", "surrogate"},
		{string(wide(rawjson.MaxMembers + 1)), "more than 10000 members", ""},
	} {
		_, err := rawjson.Parse([]byte(tc.text))
		wantError(t, tc.text, err, tc.lenient)
		_, err = rawjson.ParseStrict([]byte(tc.text))
		wantError(t, tc.text, err, tc.strict)
	}
}

func TestNamesThatParsersReadDifferently(t *testing.T) {
	for text, want := range map[string]string{
		`{"id":1,"other":1,"other":2}`: "",
		`{"id":null,"id":1}`:           "given twice",
		`{"ID":1}`:                     `must be spelled "id"`,
		`{"tas\u212a":1}`:              `must be spelled "task"`,
	} {
		o, err := rawjson.Parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		wantError(t, text, o.Unambiguous("id", "task"), want)
	}
}

func TestItems(t *testing.T) {
	items, err := rawjson.Items([]byte(` [1.0, {"a":1,"a":2} ,"x"]`))
	if got := fmt.Sprintf("%s", items); err != nil || got != `[1.0 {"a":1,"a":2} "x"]` {
		t.Errorf("got %s, %v", got, err)
	}
	for text, want := range map[string]string{`{}`: "not a JSON array", ``: "not a JSON array", `[1,]`: "invalid", `[] 1`: "text follows"} {
		_, err := rawjson.Items([]byte(text))
		wantError(t, text, err, want)
	}
}

func wantError(t *testing.T, text string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%.60s: got %v, want %q", text, err, want)
	}
}

func TestAnObjectMayBeJustSoWideAtAnyDepth(t *testing.T) {
	for members, want := range map[int]string{rawjson.MaxWidth: "", rawjson.MaxWidth + 1: "more than 200000 members"} {
		text := fmt.Sprintf(`{"a":[%s,%s]}`, wide(10), wide(members))
		_, err := rawjson.ParseStrict([]byte(text))
		wantError(t, text, err, want)
	}
}

// wide returns an object with n members.
func wide(n int) []byte {
	text := []byte(`{"k":0`)
	for i := 1; i < n; i++ {
		text = fmt.Appendf(text, `,"k%d":0`, i)
	}
	return append(text, '}')
}

func FuzzStrictAgreesWithTheStandardLibrary(f *testing.F) {
	f.Add([]byte(`{"a":[1,{"b":null}], "\u0062":"x"}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		o, err := rawjson.ParseStrict(text)
		if err != nil {
			return
		}
		var want map[string]json.RawMessage
		if err := json.Unmarshal(text, &want); err != nil {
			t.Fatalf("accepted %q: %v", text, err)
		}
		got := map[string]json.RawMessage{}
		for _, member := range o {
			got[member.Name] = json.RawMessage(member.Value)
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	})
}

// The time for each member should not grow with their number.
func BenchmarkWideObjects(b *testing.B) {
	for _, n := range []int{10_000, rawjson.MaxWidth} {
		text := wide(n)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				if _, err := rawjson.ParseStrict(text); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/member")
		})
	}
}
