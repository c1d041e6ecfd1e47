package report

import (
	"errors"
	"fmt"
	"testing"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv/expect"
	"github.com/knotrust/knotrust/internal/tools/learn"
)

// decision returns a call whose one argument names what it touches.
func decision(id string, outcome audit.Outcome, action, kind, resource string) *audit.Record {
	return &audit.Record{
		Kind: audit.KindDecision, ID: id, Task: "T", Server: "host", Tool: "tool", Outcome: outcome,
		Arguments: fmt.Appendf(nil, `{"what":%q}`, resource),
		Requests:  []audit.Request{{Action: action, Resource: audit.Entity{Type: kind, ID: resource}, Outcome: outcome}},
	}
}

func with(r *audit.Record, change func(*audit.Record)) *audit.Record {
	change(r)
	return r
}

func sumOf(t *testing.T, records ...*audit.Record) *Report {
	t.Helper()
	all := func(yield func(*audit.Record, error) bool) {
		for i, r := range records {
			r.Seq = uint64(i + 1)
			yield(r, nil)
		}
	}
	r, err := Sum(all, func(ask *audit.Record) (*learn.Rule, error) {
		if ask.Requests[0].Resource.Type != "Url" {
			return nil, errors.New("unseen code")
		}
		return &learn.Rule{Words: []string{"It may fetch."}}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	r.Project = "project"
	return r
}

func TestOnlyWhatRanCountsAsDone(t *testing.T) {
	prompted := func(r *audit.Record) { r.Prompted = true }
	held := func(r *audit.Record) { r.Approval = "a-1" }
	const page = "https://example.org:443/a"
	got := sumOf(t,
		decision("d-1", audit.Allow, "repo.write.files", "Path", "a.go"),
		with(decision("d-2", audit.Allow, "shell.run.tests", "Command", "go test"), func(r *audit.Record) { r.Contained = true }),
		&audit.Record{
			Kind: audit.KindResult, Decision: "d-2", Changed: []string{"a.go", "b.go"}, Reached: []string{"localhost:80"},
			Refused: []audit.Request{{Action: "secrets.read", Resource: audit.Entity{ID: ".env"}}},
		},
		with(decision("d-3", audit.Ask, "net.fetch", "Url", page), prompted),
		&audit.Record{Kind: audit.KindResult, Decision: "d-3", Event: "ran"},
		with(decision("d-4", audit.Ask, "net.fetch", "Url", page), prompted),
		&audit.Record{Kind: audit.KindResult, Decision: "d-4", Event: "declined"},
		with(decision("d-5", audit.Ask, "net.fetch", "Url", page), prompted),
		with(decision("d-6", audit.Ask, "shell.run.other", "Command", "deploy"), held),
		with(decision("d-7", audit.Ask, "shell.run.other", "Command", "deploy"), held),
		&audit.Record{Kind: audit.KindApproval, ID: "a-1", Event: "rejected"},
		with(decision("d-8", audit.Deny, "repo.write.files", "Path", "x\u202e"), func(r *audit.Record) { r.Task = "" }),
	)
	expect.Same(t, "text", `project

Task T: 2 allowed, 5 asked, 0 denied
  changed     2 x a.go
              1 x b.go
  ran         1 x go test
  reached     1 x example.org:443
              1 x localhost:80
  refused     1 x host/tool deploy
              1 x host/tool https://example.org:443/a
              1 x secrets.read on .env
  unknown     1 x a call that the host put to you, and may have run

Outside any task: 0 allowed, 0 asked, 1 denied
  refused     1 x host/tool x\u{202e}

Asked most often
     3 x host/tool https://example.org:443/a
         It may fetch.
         To add that rule: knotrust allow d-5
     1 x host/tool deploy
         No rule: unseen code.
`, got.Text())
}

func TestLongListsSayHowMuchIsLeftOut(t *testing.T) {
	var records []*audit.Record
	for i := range maxItems + 3 {
		records = append(records, decision("d", audit.Allow, "repo.write.files", "Path", fmt.Sprint(i)))
	}
	expect.Holds(t, sumOf(t, records...).Text(), "and 3 more\n")
}
