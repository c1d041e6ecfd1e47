package calltext

import (
	"strings"
	"testing"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func TestMade(t *testing.T) {
	shell := []audit.Request{{Resource: audit.Entity{Type: "Command", ID: "cd src"}}}
	for _, tc := range []struct {
		arguments string
		requests  []audit.Request
		want      string
	}{
		{`{"description":"Tidy","command":"cd src && terraform destroy"}`, shell, "cd src && terraform destroy"},
		{`{"command":"status","target":"prod"}`, nil, "command=status target=prod"},
		{`{"file_path":".env"}`, nil, ".env"},
		{`{"cents":1999}`, nil, "cents=1999"},
		{`{"path":"a b","n":9223372036854775801,"x":null,"e":""}`, nil, `path="a b" n=9223372036854775801 x=null e=""`},
		{`{"content":"` + strings.Repeat("é", 500) + `","path":"a"}`, nil, "content=" + strings.Repeat("é", 99) + "… path=a"},
		{`{"command":"` + strings.Repeat("é", 500) + `"}`, shell, strings.Repeat("é", 119) + "…"},
		{`[1,2]`, nil, "[1,2]"},
		{`{}`, nil, ""},
		{``, nil, ""},
	} {
		expect.Same(t, tc.arguments, tc.want, Made(&audit.Record{Arguments: []byte(tc.arguments), Requests: tc.requests}, 120))
	}
}
