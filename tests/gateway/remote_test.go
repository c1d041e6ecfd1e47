package gateway

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func TestWrapAndPinReachAURL(t *testing.T) {
	for version, stateless := range map[string]bool{legacy: false, modern: true} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			w := testenv.New(t)
			w.Env = append(w.Env, "REMOTE_TOKEN=CANARY-remote")
			url, seen := spy(t, conformanceServer(t, fmt.Sprint("-stateless=", stateless)))
			server := []string{"--name", "remote", "--url", url, "--header", "Authorization: Bearer ${REMOTE_TOKEN}"}
			w.Must(append([]string{"pin"}, server...)...)
			w.Must(append([]string{"pin", "--check"}, server...)...)
			expect.Holds(t, w.Read("knotrust.lock"), "test_simple_text")
			w.Policy("text", `@id("text") permit (principal, action == Action::"remote/test_simple_text", resource);`)

			h := connect(t, w.Command(append([]string{"wrap", "--hold", "0s"}, server...)...), "")
			expect.Same(t, "the version", version, h.InitializeResult().ProtocolVersion)
			expect.Holds(t, h.call(t, "test_simple_text", "{}"), "simple text")
			expect.Holds(t, h.call(t, "test_image_content", "{}"), "pending")
			expect.Holds(t, seen.String(), "Authorization: Bearer CANARY-remote")
			lacks(t, w.Must("audit", "export")+h.stderr.String()+w.Read("knotrust.lock"), "CANARY")
		})
	}
}

func TestAMissingCredentialIsNamed(t *testing.T) {
	t.Parallel()
	out := testenv.New(t).Run("wrap", "--name", "remote", "--url", conformanceServer(t), "--header",
		"Authorization: Bearer ${REMOTE_TOKEN}")
	expect.Holds(t, out.Stderr, "REMOTE_TOKEN")
	if out.Code != 2 {
		t.Errorf("exit %d, want 2", out.Code)
	}
}

func TestAPinHoldsForClientsOfBothEras(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	server := append([]string{"--name", "arrays", "--"}, nodeScript(t, "array_tool.mjs")...)
	w.Must(append([]string{"pin"}, server...)...)
	w.Policy("all", allowAll)
	for _, version := range []string{legacy, modern} {
		h := connect(t, w.Command(append([]string{"wrap"}, server...)...), version)
		expect.Same(t, version, "one and two", h.call(t, "numbers", "{}"))
	}

	// A lock that has only the older form no longer passes for complete.
	w.Write("knotrust.lock", regexp.MustCompile(`(?s),\s*"otherForms".*`).ReplaceAllString(w.Read("knotrust.lock"), "}]}}}"))
	out := w.Run(append([]string{"pin", "--check"}, server...)...)
	expect.Holds(t, out.Stdout, "changed  arrays/numbers")
	expect.Same(t, "the exit status", 1, out.Code)
}

func TestWrapOutlivesARestartOfItsServer(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Policy("all", allowAll)
	address := freeAddress(t)
	_, port, _ := strings.Cut(address, ":")
	start := func() *exec.Cmd {
		// Left to itself, this server listens on every interface.
		const loopbackOnly = `data:text/javascript,import {Server} from "node:net";const listen=Server.prototype.listen;` +
			`Server.prototype.listen=function(port,ready){return listen.call(this,port,"127.0.0.1",ready)}`
		cmd := exec.Command("node", "--import", loopbackOnly, testenv.NodeBin(t, "mcp-server-everything"), "streamableHttp")
		cmd.Env = append([]string{"PORT=" + port}, w.Env...)
		printed(t, background(t, cmd), "(listening)")
		return cmd
	}
	server := start()
	h := connect(t, w.Command("wrap", "--name", "remote", "--url", "http://"+address+"/mcp"), legacy)
	expect.Same(t, "at first", "Echo: a", h.call(t, "echo", `{"message":"a"}`))
	_ = server.Process.Kill()
	_ = server.Wait()
	expect.Holds(t, h.call(t, "echo", `{"message":"b"}`), "reaching the server")
	start()
	expect.Same(t, "after the restart", "Echo: c", h.call(t, "echo", `{"message":"c"}`))
}

func TestAServerGetsNoneOfWrapsCredentials(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Configure("[servers.crm]\nurl = \"https://crm.example.org/mcp\"\nheaders = { X-Key = \"${CRM_KEY}\" }")
	w.Env = append(w.Env, "KNOTRUST_TOKEN=CANARY-gateway", "CRM_KEY=CANARY-crm", "OWN_KEY=its-own")
	for _, command := range []string{"wrap", "pin"} {
		w.Run(command, "--name", "local", "--", "sh", "-c", "env >"+command+".txt")
		expect.Holds(t, w.Read(command+".txt"), "its-own")
		lacks(t, w.Read(command+".txt"), "CANARY")
	}
}
