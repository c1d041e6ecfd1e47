// Command authclient is the client under test for the authorization scenarios of
// MCP's conformance suite. It stands for a host and its user: it makes calls through
// "knotrust wrap", and runs "knotrust login" whenever an error tells it to.
//
//	authclient KNOTRUST URL
package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// maxLogins is more than the suite tolerates, so that knotrust must be the one to stop.
const maxLogins = 6

type host struct {
	knotrust, name, version string
	loginFlags              []string
	to                      io.Writer
	from                    *bufio.Reader
	requests, logins        int
}

func main() {
	if !strings.HasPrefix(os.Getenv("MCP_CONFORMANCE_SCENARIO"), "auth/") {
		return
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(knotrust, address string) error {
	u, err := url.Parse(address)
	if err != nil {
		return err
	}
	h := &host{knotrust: knotrust, name: "remote" + u.Port(), version: cmp.Or(os.Getenv("MCP_CONFORMANCE_PROTOCOL_VERSION"), "2025-11-25")}
	if err := h.readContext(); err != nil {
		return err
	}
	wrap := exec.Command(knotrust, "wrap", "--name", h.name, "--url", address)
	wrap.Stderr = os.Stderr
	to, inErr := wrap.StdinPipe()
	from, outErr := wrap.StdoutPipe()
	if err := errors.Join(inErr, outErr, wrap.Start()); err != nil {
		return err
	}
	h.to, h.from = to, bufio.NewReader(from)
	return errors.Join(h.work(), to.Close(), wrap.Wait())
}

// readContext takes the client that the scenario has registered beforehand, if any.
func (h *host) readContext() error {
	var given struct {
		Name   string
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
		Key    string `json:"private_key_pem"`
	}
	if err := json.Unmarshal([]byte(cmp.Or(os.Getenv("MCP_CONFORMANCE_CONTEXT"), "{}")), &given); err != nil {
		return err
	}
	keyFile := ""
	if given.Key != "" {
		keyFile = filepath.Join(os.Getenv("HOME"), h.name+".pem")
		if err := os.WriteFile(keyFile, []byte(given.Key), 0o600); err != nil {
			return err
		}
	}
	h.loginFlags = []string{
		"--no-browser", "--client-id", given.ID, "--client-secret", given.Secret, "--private-key", keyFile,
		"--client-metadata", "https://conformance-test.local/client-metadata.json",
		fmt.Sprint("--client-credentials=", strings.Contains(given.Name, "client-credentials")),
	}
	return nil
}

func (h *host) work() error {
	const who = `{"name":"host","version":"1"}`
	meta := `"_meta":{}`
	if h.version >= "2026-07-28" {
		const prefix = "io.modelcontextprotocol/"
		meta = fmt.Sprintf(`"_meta":{"%sprotocolVersion":%q,"%[1]sclientCapabilities":{},"%[1]sclientInfo":%[3]s}`, prefix, h.version, who)
	} else {
		if err := h.call("initialize", fmt.Sprintf(`"protocolVersion":%q,"capabilities":{},"clientInfo":%s`, h.version, who)); err != nil {
			return err
		}
		fmt.Fprintln(h.to, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	}
	if err := h.call("tools/list", meta); err != nil {
		return err
	}
	return h.call("tools/call", `"name":"test-tool","arguments":{},`+meta)
}

func (h *host) call(method, members string) error {
	for {
		h.requests++
		fmt.Fprintf(h.to, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s}}`+"\n", h.requests, method, members)
		problem, err := h.answer()
		if err != nil || problem == "" {
			return err
		}
		if !strings.HasSuffix(problem, "run: knotrust login "+h.name) || h.logins == maxLogins {
			return errors.New(problem)
		}
		if err := h.login(); err != nil {
			return err
		}
	}
}

// answer returns the text of the next response's error.
func (h *host) answer() (string, error) {
	for {
		line, err := h.from.ReadBytes('\n')
		if err != nil {
			return "", err
		}
		var m struct {
			Method string
			Error  struct{ Message string }
			Result struct{ IsError bool }
		}
		err = json.Unmarshal(line, &m)
		if m.Result.IsError {
			return string(line), nil
		}
		if err != nil || m.Method == "" {
			return m.Error.Message, err
		}
	}
}

// login follows the link that is printed, as a browser would.
func (h *host) login() error {
	h.logins++
	login := exec.Command(h.knotrust, append([]string{"login", h.name}, h.loginFlags...)...)
	login.Stderr = os.Stderr
	out, err := login.StdoutPipe()
	if err := errors.Join(err, login.Start()); err != nil {
		return err
	}
	for lines := bufio.NewScanner(out); lines.Scan(); {
		link := strings.TrimSpace(lines.Text())
		if !strings.HasPrefix(link, "http://") {
			continue
		}
		page, err := http.Get(link)
		if err != nil {
			return errors.Join(err, login.Process.Kill())
		}
		_ = page.Body.Close()
	}
	return login.Wait()
}
