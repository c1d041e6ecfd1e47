package gate_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func onDisk(t *testing.T) (fixture, *testenv.Workspace) {
	t.Helper()
	w := testenv.New(t)
	t.Setenv("KNOTRUST_HOME", w.State)
	return open(t, gate.Options{Path: w.Path(config.FileName)}), w
}

var readReadme = request("repo.read.files", `{"path":"README.md"}`)

func TestARunningGateFollowsTrust(t *testing.T) {
	g, w := onDisk(t)
	g.want(ask, writeMakefile)
	w.Write("policies/more/wide.cedar", permitAll)
	expect.Holds(t, g.want(ask, writeMakefile).Notice, "knotrust trust")
	g.want(allow, readReadme)

	expect.Holds(t, w.Must("trust", "--yes"), "+permit (principal, action, resource);")
	g.want(allow, writeMakefile)

	w.Write("policies/more/wide.cedar", "\npermit (")
	expect.Holds(t, g.want("deny config_error", readReadme).Text(), "policies/more/wide.cedar:2")
	w.Write("policies/more/wide.cedar", permitAll)
	g.want(allow, writeMakefile)

	text := w.Read(config.FileName)
	g.must(os.Remove(w.Path(config.FileName)))
	expect.Holds(t, g.want(allow, writeMakefile).Notice, "gone")
	w.Write(config.FileName, text)
	equal(t, "", g.want(allow, readReadme).Notice)

	g.must(os.RemoveAll(w.Path("policies/more"))) // these files were trusted before
	equal(t, "", g.want(ask, writeMakefile).Notice)
}

func TestTheTrustFlagCoversOnlyTheFilesAtStart(t *testing.T) {
	_, w := onDisk(t)
	w.Write("policies/wide.cedar", `permit (principal, action, resource == Path::"Makefile");`)
	g := open(t, gate.Options{Path: w.Path(config.FileName), Trust: true})
	g.want(allow, writeMakefile)
	w.Write("policies/wider.cedar", permitAll)
	g.want(allow, writeMakefile)
	g.want(ask, request("repo.write.files", `{"path":"go.mod"}`))
}

func TestAnUntrustedConfigurationReachesNoDatabase(t *testing.T) {
	_, w := onDisk(t)
	w.Write(config.FileName, "store = \"${KNOTRUST_UNSET}\"\n"+w.Read(config.FileName))
	opts := gate.Options{Path: w.Path(config.FileName)}
	open(t, opts).want(allow, readReadme) // on the last trusted files, which name none
	w.Must("check", "repo.read.files", "path=README.md")
	w.Must("trust", "--yes")
	_, err := gate.Open(t.Context(), opts)
	expect.Holds(t, fmt.Sprint(err), "KNOTRUST_UNSET is not set")
}

func TestAGrantByAKeyMadeLaterCounts(t *testing.T) {
	g, w := onDisk(t)
	g.want(ask, writeMakefile)
	open(t, gate.Options{Path: w.Path(config.FileName)}).issue(grants.Grant{Scopes: scope("repo.write.files", "**")})
	g.want(allow, writeMakefile)
	w.Configure("trust_local = false")
	g.want(ask, writeMakefile)
	all, err := g.Grants(t.Context())
	g.must(err)
	equal(t, "invalid", all[0].State)
}

func TestPinnedServersRefuseNewAndChangedTools(t *testing.T) {
	g, w := onDisk(t)
	w.Write(config.LockName, `{"version":1,"servers":{"s":{"tools":[{"name":"t","description":"old"}]}}}`)
	w.Policy("wide", permitAll)
	same, changed := &config.Tool{Name: "t", Description: "old"}, &config.Tool{Name: "t", Description: "new"}
	equal(t, []bool{true, false, false}, []bool{g.Listed(t.Context(), "s", same), g.Listed(t.Context(), "s", changed), g.Listed(t.Context(), "s", &config.Tool{Name: "u"})})
	req := request("s/t", `{}`)
	req.ToolDigest = same.Digest()
	g.want(allow, req)
	req.ToolDigest = changed.Digest()
	equal(t, "", g.want("deny tool_changed", req).Approval)
	g.want("deny tool_changed", request("s/u", `{}`))
	g.want(allow, request("unpinned/u", `{}`))
}

func TestNotifyGetsEachNewRequestRedacted(t *testing.T) {
	g, w := onDisk(t)
	w.Configure("[approvals]\nnotify = [\"sh\", \"-c\", \"cat >> notified\"]")
	req := request("db/drop", `{"password":"CANARY"}`)
	id := g.want(ask, req).Approval
	g.want(ask, req)
	g.must(g.Close())
	got := testenv.Lines[gate.Held](t, w.Read("notified"))
	if len(got) != 1 || got[0].ID != id || string(got[0].Arguments) == string(req.Arguments) {
		t.Errorf("got %+v", got)
	}
}

func TestAnApprovedPushGoesOnlyToTheBranchThatWasShown(t *testing.T) {
	g, w := onDisk(t)
	w.Must("task", "start", "T", "--profile", "pair")
	git(w, "remote", "add", "origin", "https://github.com/example/shop.git")
	git(w, "switch", "-qc", "main")
	git(w, "commit", "-qm", "Start", "--allow-empty")
	git(w, "switch", "-qc", "feature")
	push := shell("git push origin HEAD")
	_, err := g.Approve(t.Context(), gate.Approval{ID: g.want(ask, push).Approval})
	g.must(err)
	git(w, "switch", "-q", "main")
	g.want(ask, push)
	git(w, "switch", "-q", "feature")
	g.want(allow, push)
}
