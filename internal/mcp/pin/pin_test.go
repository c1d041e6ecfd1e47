package pin

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

// server has one tool, whose description is the era that it is asked in. It refuses
// an era that it lacks, or if it is silent ignores it.
type server struct {
	to     jsonrpc.Receiver
	eras   string
	silent bool
}

func (s server) Close() error { return nil }

func (s server) Send(m jsonrpc.Message) error {
	e, era := jsonrpc.Look(m.Data), "legacy"
	if e.Version() != "" {
		era = "modern"
	}
	const result = `{"capabilities":{"tools":{}},"supportedVersions":[%q],"tools":[{"name":"t","description":%q}]}`
	switch {
	case !e.IsRequest():
	case strings.Contains(s.eras, era):
		s.to.FromServer(jsonrpc.Message{Data: jsonrpc.Response(e.ID, fmt.Appendf(nil, result, jsonrpc.Modern, era))})
	case !s.silent:
		s.to.FromServer(jsonrpc.Message{Data: jsonrpc.ErrorResponse(e.ID, jsonrpc.CodeNoMethod, "not in the "+era+" way", nil)})
	}
	return nil
}

func (s server) dial(_ context.Context, to jsonrpc.Receiver) (jsonrpc.Conn, error) {
	s.to = to
	return s, nil
}

func TestASurveyFindsEachFormOfATool(t *testing.T) {
	for _, s := range []server{{eras: "legacy modern"}, {eras: "legacy"}, {eras: "legacy", silent: true}, {eras: "modern"}} {
		synctest.Test(t, func(t *testing.T) {
			tools, err := Survey(t.Context(), s.dial, "1")
			if err != nil || len(tools) != 1 {
				t.Fatalf("%+v: %v, %v", s, tools, err)
			}
			forms := tools[0].Description
			for _, form := range tools[0].OtherForms {
				forms += " " + form.Description
			}
			expect.Same(t, "the forms", s.eras, forms)
		})
	}
	_, err := Survey(t.Context(), server{}.dial, "1")
	expect.Holds(t, fmt.Sprint(err), "not in the legacy way", "not in the modern way")
}

func TestOnlyAFormThatIsNotPinnedIsAChange(t *testing.T) {
	one := []config.Tool{{Name: "t", Description: "first"}}
	both := []config.Tool{{Name: "t", Description: "second", OtherForms: one}}
	if changes, err := Compare("s", both, one); err != nil || changes != nil {
		t.Errorf("with fewer forms: %v, %v", changes, err)
	}
	changes, err := Compare("s", one, both)
	if err != nil || len(changes) != 1 || changes[0].Kind != Changed {
		t.Errorf("with a new form: %v, %v", changes, err)
	}
}

func TestASavedListMayBeAsAPersonLeftIt(t *testing.T) {
	tools, err := ParseSaved([]byte("{\"tools\": [\n  {\"name\": \"t\",}, // the only one\n],}"))
	expect.Same(t, fmt.Sprint(err), []config.Tool{{Name: "t"}}, tools)
	_, err = ParseSaved([]byte("[\n{\"name\": \"a\"}\n{\"name\": \"b\"}]"))
	expect.Holds(t, fmt.Sprint(err), "line 3")
}
