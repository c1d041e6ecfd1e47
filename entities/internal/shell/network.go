package shell

import (
	"net/url"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
)

func (c *call) fetch(address word) {
	values, known := address.values()
	if !known {
		c.doubt("the URL " + address.text + " is not known")
	}
	for _, value := range values {
		path, _, _ := strings.Cut(value, "?")
		if isFileURL(literal(value)) {
			path = value
		}
		if strings.ContainsAny(strings.Replace(path, "[::1]", "", 1), "{[") {
			c.doubt("the URL " + value + " is a pattern for many")
		} else {
			c.url(value)
		}
	}
}

func isFileURL(address word) bool { return strings.HasPrefix(strings.ToLower(address.text), "file:") }

// keepLocal leaves a download from this machine to the sandbox, which lets a
// connection reach the workspace's own servers and puts any other to the policy.
func (c *call) keepLocal() {
	if !c.env.Sandbox || len(c.operands) == 0 || c.has("--url") || slices.ContainsFunc(c.operands, leavesMachine) {
		return
	}
	var urls []string
	for _, address := range c.takeOperands() {
		urls = append(urls, knownPart(address))
	}
	c.loopback = append(c.loopback, loopback{c.words, urls})
	c.class = classOther
}

// knownPart returns as much of a URL as is known, or "" if that leaves its host open.
func knownPart(address word) string {
	if address.kind == exact {
		return address.text
	}
	hasPath := strings.Contains(strings.Replace(address.prefix, "://", "", 1), "/")
	if address.loose || !hasPath {
		return ""
	}
	return address.prefix
}

// probePort leaves nc -z to the sandbox too, if the port is this machine's.
func (c *call) probePort() {
	if !c.env.Sandbox || !c.has("-z") || len(c.operands) != 2 || !allExact(c.operands) || !in(c.operands[0].text, loopbackHosts) {
		return
	}
	c.loopback = append(c.loopback, loopback{words: c.words})
	c.class = classOther
}

const loopbackHosts = "localhost 127.0.0.1 ::1 0.0.0.0"

func leavesMachine(address word) bool {
	text := knownPart(address)
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	return err != nil || !in(u.Scheme, "http https") || !in(u.Hostname(), loopbackHosts)
}

// download checks what curl and wget name by themselves.
func (c *call) download(program string) {
	defer c.keepLocal()
	for _, cookie := range c.given("-b --cookie") {
		// With "=" it is the cookie itself, and otherwise a file of them.
		if cookie.kind == exact && !cookie.contains("=") || cookie.kind != exact && !strings.Contains(cookie.prefix, "=") {
			c.use(cookie, effect.Read)
		}
	}
	if program == "wget" && !c.has("-O --output-document --spider") {
		c.doubt("wget writes a file that the server names")
	}
	if slices.ContainsFunc(c.given("-T --upload-file -o --output"), func(w word) bool { return w.contains("{[#") }) ||
		slices.ContainsFunc(c.given("-w --write-out"), func(w word) bool { return strings.Contains(w.text, "%output") }) {
		c.doubt("curl makes file names from this pattern")
	}
	if c.has("-T --upload-file") && slices.ContainsFunc(slices.Concat(c.operands, c.given("--url")), isFileURL) {
		c.doubt("an upload to a file: URL writes the file")
	}
}

// upload judges data that may name a file: @file, name@file, name=@file or name=<file.
func (c *call) upload(data word) {
	values, known := data.values()
	if !known && !strings.HasPrefix(data.prefix, "{") {
		c.doubt(data.text + " is not known, and could name a file")
	}
	for _, value := range values {
		name, rest, valued := strings.Cut(value, "=")
		_, file, found := strings.Cut(name, "@")
		switch {
		case strings.HasPrefix(value, "{"):
			continue
		case found && valued:
			file += "=" + rest
		case !found && (strings.HasPrefix(rest, "@") || strings.HasPrefix(rest, "<")):
			file = rest[1:]
			if strings.ContainsAny(file, `,"\`) {
				c.doubt("the files in " + value + " are not followed")
			}
			file, _, _ = strings.Cut(file, ";")
		}
		if strings.Contains(value, ";headers=") {
			c.doubt("the files in " + value + " are not followed")
		}
		c.reach(literal(file), effect.File{}, "")
	}
}

// ssh handles ssh, and the programs that copy to and from host:path.
func (c *call) ssh(code string) {
	port := ""
	if ports := c.given(map[string]string{"ssh": "-p", "scp": "-P"}[code]); len(ports) > 0 && c.name != "rsync" {
		port = ":" + ports[0].text
	}
	host := func(name word) {
		c.fetch(name.mapped(func(text string) string {
			if strings.Contains(text, "://") {
				return text
			}
			text, _, _ = strings.Cut(text, ":")
			return "ssh://" + text + port
		}))
	}
	operands := c.takeOperands()
	if code == "ssh" {
		if len(operands) > 0 {
			host(operands[0])
		}
		if len(operands) > 1 && operands[1].dashed() {
			c.doubt("ssh reads flags after the host as well")
		}
		return
	}
	local := true
	for i, operand := range operands {
		before, _, colon := strings.Cut(operand.text, ":")
		switch {
		case colon && operand.kind == exact && !strings.Contains(before, "/"):
			host(operand)
			local = false
		case i < len(operands)-1:
			c.reach(operand, effect.File{}, "links")
		default:
			c.use(operand, effect.Write)
			c.doubt("it is not known which files " + c.name + " would write")
		}
	}
	if local {
		c.class = classOther
	}
}
