package hosts

import (
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/hosts/settings"
	"github.com/knotrust/knotrust/internal/redact"
)

// headerPrefix starts the variables that carry a remote server's headers, which
// on a command line any user of the machine could read.
const headerPrefix = "KNOTRUST_HEADER_"

// remoteObstacle returns why a server without a command cannot be wrapped, or "".
func (h Host) remoteObstacle(srv server) string {
	address, err := url.Parse(srv.address())
	signsIn := []string{"oauth", "auth", "authProviderType", "oauth_resource", "scopes", "headersHelper", "http_headers_helper"}
	switch {
	case srv.address() == "":
		return "it has neither a command nor a URL"
	case h == ClaudeDesktop:
		return "Claude Desktop does not start remote servers from this file"
	case strings.ContainsAny(srv.address(), "$?#") || err != nil || mayHoldSecret(address):
		return "its URL may hold a credential, which must not stand on a command line"
	case srv.Type == "sse" || strings.HasSuffix(address.Path, "/sse") || h == Gemini && srv.HTTPURL == "" && srv.Type != "http",
		address.Scheme != "http" && address.Scheme != "https":
		return "it does not speak Streamable HTTP"
	case slices.ContainsFunc(signsIn, func(member string) bool { return slices.Contains(srv.members, member) }):
		return "the host signs in to it itself"
	case !srv.sendsCredential() && address.Hostname() != "localhost" && !net.ParseIP(address.Hostname()).IsLoopback():
		return "it is sent no credential, so it may need the host's own OAuth sign-in"
	}
	return ""
}

func mayHoldSecret(address *url.URL) bool {
	const tokenLength = 24
	_, found := redact.Text(address.String())
	return found > 0 || address.User != nil ||
		slices.ContainsFunc(strings.Split(address.Path, "/"), func(part string) bool { return len(part) >= tokenLength })
}

func (e serverEntry) sendsCredential() bool {
	for _, headers := range []map[string]string{e.Headers, e.HTTPHeaders, e.EnvHTTPHeaders} {
		for name := range headers {
			for _, sign := range []string{"auth", "key", "token", "secret", "cookie"} {
				if strings.Contains(strings.ToLower(name), sign) {
					return true
				}
			}
		}
	}
	return e.BearerVariable != ""
}

// wrapRemote turns a remote server's entry into one that runs wrap with flags.
func (h Host) wrapRemote(doc *settings.Document, srv server, flags []string) {
	path := srv.path()
	flags = append(flags, "--url", srv.address())
	values, forwarded := map[string]string{}, srv.EnvVars
	for _, headers := range []map[string]string{srv.Headers, srv.HTTPHeaders} {
		for _, name := range slices.Sorted(maps.Keys(headers)) {
			variable := headerVariable(name, values)
			values[variable] = headers[name]
			flags = append(flags, "--header", name+": ${"+variable+"}")
		}
	}
	forward := func(header, variable string) {
		flags = append(flags, "--header", header+"${"+variable+"}")
		forwarded = append(forwarded, jsontext.Value(strconv.Quote(variable)))
	}
	for _, name := range slices.Sorted(maps.Keys(srv.EnvHTTPHeaders)) {
		forward(name+": ", srv.EnvHTTPHeaders[name])
	}
	if srv.BearerVariable != "" {
		forward("Authorization: Bearer ", srv.BearerVariable)
	}

	if srv.Type != "" {
		settings.Set(doc, path.To("type"), "stdio")
	}
	settings.Set(doc, path.To("command"), "") // the caller fills it in, ahead of the arguments
	settings.Set(doc, path.To("args"), flags)
	for _, variable := range slices.Sorted(maps.Keys(values)) {
		settings.Set(doc, path.To("env", variable), values[variable])
	}
	if len(forwarded) > 0 {
		settings.Set(doc, path.To("env_vars"), forwarded)
	}
	for _, member := range []string{"url", "httpUrl", "headers", "http_headers", "env_http_headers", "bearer_token_env_var"} {
		doc.Remove(path.To(member))
	}
}

// headerVariable returns a variable's name for the header that is not yet taken.
func headerVariable(header string, taken map[string]string) string {
	name := headerPrefix + identifier(strings.ToUpper(header), "_")
	for {
		if _, clash := taken[name]; !clash {
			return name
		}
		name += "_"
	}
}

// identifier replaces by "_" all but ASCII letters, digits and the characters in keep.
func identifier(s, keep string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune(keep, r) {
			return r
		}
		return '_'
	}, s)
}

// unwrapRemote undoes [Host.wrapRemote].
func (h Host) unwrapRemote(doc *settings.Document, srv server, address string) {
	path, urlMember, headersMember := srv.path(), "url", "headers"
	if h == Gemini && srv.Type == "" {
		urlMember = "httpUrl"
	} else if h == Codex {
		headersMember = "http_headers"
	}
	if srv.Type != "" {
		settings.Set(doc, path.To("type"), "http")
	}
	settings.Set(doc, path.To(urlMember), address)
	for i, flag := range srv.Args[:len(srv.Args)-1] {
		if flag != "--header" {
			continue
		}
		name, value, _ := strings.Cut(srv.Args[i+1], ": ")
		scheme, reference, _ := strings.Cut(value, "${")
		switch variable := strings.TrimSuffix(reference, "}"); {
		case scheme == "" && srv.Env[variable] != nil:
			settings.Set(doc, path.To(headersMember, name), srv.Env[variable])
			doc.Remove(path.To("env", variable))
		case h == Codex && scheme == "":
			settings.Set(doc, path.To("env_http_headers", name), variable)
		case h == Codex && scheme == "Bearer " && variable != "":
			settings.Set(doc, path.To("bearer_token_env_var"), variable)
		default:
			settings.Set(doc, path.To(headersMember, name), value)
		}
	}
	for _, member := range []string{"command", "args", "env_vars"} {
		doc.Remove(path.To(member))
	}
	doc.Prune(path.To("env"))
}
