package knotrust_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust"
	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/testenv"
)

func starterGate(t *testing.T) (*knotrust.Gate, *testenv.Workspace) {
	t.Helper()
	w := testenv.Bare(t)
	gate, err := knotrust.Open(t.Context(), knotrust.Options{Memory: &knotrust.Memory{Workspace: w.Dir}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = gate.Close() })
	return gate, w
}

func call(tool, arguments string) knotrust.Call {
	return knotrust.Call{Tool: tool, Arguments: []byte(arguments)}
}

func counter(runs *atomic.Int32) knotrust.Driver {
	return knotrust.Driver{Name: "counter", Run: func(context.Context, knotrust.Call) (json.RawMessage, error) {
		runs.Add(1)
		return nil, nil
	}}
}

func TestProfilesAgainstCapabilities(t *testing.T) {
	gate, _ := starterGate(t)
	if _, err := gate.Grant(t.Context(), grants.Grant{ApproveTask: "APPROVED", Expires: time.Now().Add(time.Hour)}); err != nil {
		t.Fatal(err)
	}
	profiles := []knotrust.Identity{{Profile: "review", Task: "T"}, {Profile: "edit", Task: "T"}, {Profile: "edit", Task: "APPROVED"}}
	const allow, role, attribute = "allow", "deny missing_role", "deny missing_attribute"
	for _, tc := range []struct {
		call knotrust.Call
		want []string // review, edit, publish
	}{
		{call("repo.read.files", `{"path":"README.md"}`), []string{allow, allow, allow}},
		{call("repo.write.files", `{"path":"src/app.go"}`), []string{role, allow, allow}},
		{call("shell.run.tests", `{"command_class":"test"}`), []string{role, allow, allow}},
		{call("shell.run.networked_command", `{"command_class":"network"}`), []string{role, role, role}},
		{call("secrets.read", `{"path":".env"}`), []string{role, role, role}},
		{call("github.create_pr", `{"repo":"github.com/o/r"}`), []string{attribute, attribute, allow}},
		{call("github.merge_pr", `{"repo":"github.com/o/r"}`), []string{role, role, role}},
	} {
		var got []string
		for _, who := range profiles {
			d := gate.As(who).Authorize(t.Context(), tc.call)
			got = append(got, strings.TrimSpace(string(d.Outcome)+" "+d.Reason))
			if d.Allowed() != (d.Permit != "") {
				t.Errorf("%s: outcome %s with permit %q", tc.call.Tool, d.Outcome, d.Permit)
			}
		}
		if diff := cmp.Diff(tc.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", tc.call.Tool, diff)
		}
	}
}

func TestInvokeRefusesEveryOtherCall(t *testing.T) {
	gate, w := starterGate(t)
	other, _ := starterGate(t)
	write := call("repo.write.files", `{"path":"src/out.txt"}`)
	permit := gate.Authorize(t.Context(), write).Permit
	var runs atomic.Int32
	elsewhere := write
	elsewhere.Dir = w.Path("docs")
	for name, invoke := range map[string]struct {
		gate   *knotrust.Gate
		permit string
		call   knotrust.Call
	}{
		"path":      {gate, permit, call("repo.write.files", `{"path":"src/other.txt"}`)},
		"tool":      {gate, permit, call("repo.read.files", `{"path":"src/out.txt"}`)},
		"folder":    {gate, permit, elsewhere},
		"agent":     {gate.As(knotrust.Identity{Agent: "other"}), permit, write},
		"task":      {gate.As(knotrust.Identity{Task: "T"}), permit, write},
		"gate":      {other, permit, write},
		"no permit": {gate, "", write},
		"bad JSON":  {gate, permit, call("repo.write.files", `{"path":`)},
	} {
		if _, err := invoke.gate.Invoke(t.Context(), invoke.permit, invoke.call, counter(&runs)); err == nil {
			t.Errorf("another %s ran", name)
		}
		if e, err := invoke.gate.Explain(t.Context(), ""); err != nil || e.Decision.Reason != "call_mismatch" {
			t.Errorf("%s: recorded %v, %v", name, e, err)
		}
	}
	if err := os.Symlink("../.env", w.Path("src/out.txt")); err != nil {
		t.Fatal(err)
	}
	if _, err := gate.Invoke(t.Context(), permit, write, counter(&runs)); !errors.Is(err, grants.ErrWrongCall) || runs.Load() != 0 {
		t.Errorf("after the path became a link: %v, %d runs", err, runs.Load())
	}
}

func TestAPermitRunsOnceAmongManyAndExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := open(refundPolicy)
		defer gate.Close()
		var runs atomic.Int32
		var wg sync.WaitGroup
		permit, late := gate.Authorize(t.Context(), refund(1)).Permit, gate.Authorize(t.Context(), refund(1)).Permit
		for range 16 {
			wg.Go(func() { _, _ = gate.Invoke(t.Context(), permit, refund(1), counter(&runs)) })
		}
		wg.Wait()
		time.Sleep(61 * time.Second)
		if _, err := gate.Invoke(t.Context(), late, refund(1), counter(&runs)); err == nil || !strings.Contains(err.Error(), "expired") || runs.Load() != 1 {
			t.Errorf("%d runs; the late permit gave %v", runs.Load(), err)
		}
	})
}

func TestCheckRecordsAndSpendsNothing(t *testing.T) {
	gate, _ := starterGate(t)
	scope := grants.Scope{Actions: []string{"repo.write.files"}, Resource: "Makefile"}
	if _, err := gate.Grant(t.Context(), grants.Grant{Scopes: []grants.Scope{scope}, Uses: 1, Expires: time.Now().Add(time.Hour)}); err != nil {
		t.Fatal(err)
	}
	write := call("repo.write.files", `{"path":"Makefile"}`)
	for range 2 {
		if d := gate.Check(t.Context(), write); !d.Allowed() || d.Permit != "" || d.ID != "" {
			t.Errorf("check: %+v", d)
		}
	}
	gate.Check(t.Context(), call("secrets.read", `{"path":".env"}`))
	if e, err := gate.Explain(t.Context(), ""); err == nil {
		t.Errorf("a dry run was recorded: %v", e)
	}
	got := []audit.Outcome{gate.Authorize(t.Context(), write).Outcome, gate.Authorize(t.Context(), write).Outcome}
	if diff := cmp.Diff([]audit.Outcome{audit.Allow, audit.Ask}, got); diff != "" {
		t.Error(diff)
	}
}

func TestADriversFailureIsRecordedWithoutItsSecret(t *testing.T) {
	gate := open(refundPolicy)
	defer gate.Close()
	d := gate.Authorize(t.Context(), refund(1))
	failure := errors.New("cannot reach https://u:CANARY@example.org")
	_, err := gate.Invoke(t.Context(), d.Permit, refund(1), knotrust.Driver{Name: "broken", Run: func(context.Context, knotrust.Call) (json.RawMessage, error) {
		return nil, failure
	}})
	if !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	e, err := gate.Explain(t.Context(), d.ID)
	if err != nil || *e.Result.Success || !strings.Contains(e.String(), "cannot reach") || strings.Contains(e.String(), "CANARY") {
		t.Errorf("got %v, %v", e, err)
	}
}

func TestTheExampleHostSharesTheCommandsLog(t *testing.T) {
	w := testenv.New(t)
	host := exec.Command(testenv.Build(t, "./examples/embed"), "app.go", "../docs/notes")
	host.Dir, host.Env = w.Path("src"), w.Env
	out, err := host.CombinedOutput()
	if text := string(out); err != nil || !strings.Contains(text, "plain src/app.go") || !strings.Contains(text, "missing_role") || strings.Contains(text, "CANARY") {
		t.Fatalf("%v\n%s", err, out)
	}
	if got := w.Must("explain"); !strings.Contains(got, `secrets.read on Path::".env"`) || !strings.Contains(got, "through embed") {
		t.Errorf("explain:\n%s", got)
	}
}
