package install

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/settings"
	"github.com/knotrust/knotrust/internal/hosts/table"
)

const (
	// headerPrefix starts the variables that carry a remote server's headers, which
	// on a command line any user of the machine could read.
	headerPrefix = "KNOTRUST_HEADER_"
	// signInVariable keeps, for uninstall, the host's own settings for signing in.
	signInVariable = "KNOTRUST_HOST_OAUTH"
)

// signInMembers are those settings. Hosts refuse them beside a command.
var signInMembers = []string{"oauth", "auth", "oauth_resource", "scopes"}

// wrapRemote turns a remote server's entry into one that runs wrap with flags.
func wrapRemote(doc *settings.Document, server hosts.Server, flags []string) {
	path := server.Path()
	flags = append(flags, "--url", server.Address())
	variables := map[string]string{}
	for _, headers := range []map[string]string{server.Headers, server.HTTPHeaders} {
		for _, name := range slices.Sorted(maps.Keys(headers)) {
			variable := headerVariable(name, variables)
			variables[variable] = headers[name]
			flags = append(flags, "--header-env", name+"="+variable)
		}
	}
	forwarded := server.EnvVars
	for _, name := range slices.Sorted(maps.Keys(server.EnvHTTPHeaders)) {
		flags = append(flags, "--header-env", name+"="+server.EnvHTTPHeaders[name])
		forwarded = append(forwarded, jsontext.Value(strconv.Quote(server.EnvHTTPHeaders[name])))
	}
	if server.BearerVariable != "" {
		flags = append(flags, "--header", "Authorization: Bearer ${"+server.BearerVariable+"}")
		forwarded = append(forwarded, jsontext.Value(strconv.Quote(server.BearerVariable)))
	}
	own := signInSettings(server)
	if len(own) > 0 {
		text, _ := json.Marshal(own, json.Deterministic(true)) // they were read from JSON
		variables[signInVariable] = string(text)
	}

	if server.Type != "" {
		settings.Set(doc, path.To("type"), "stdio")
	}
	settings.Set(doc, path.To("command"), "") // the caller fills it in, ahead of the arguments
	settings.Set(doc, path.To("args"), flags)
	for _, variable := range slices.Sorted(maps.Keys(variables)) {
		settings.Set(doc, path.To("env", variable), variables[variable])
	}
	if len(forwarded) > 0 {
		settings.Set(doc, path.To("env_vars"), forwarded)
	}
	remoteOnly := []string{"url", "httpUrl", "headers", "http_headers", "env_http_headers", "bearer_token_env_var"}
	for _, member := range slices.Concat(remoteOnly, signInMembers) {
		doc.Remove(path.To(member))
	}
}

func signInSettings(server hosts.Server) map[string]jsontext.Value {
	own := maps.Clone(server.Members)
	maps.DeleteFunc(own, func(member string, _ jsontext.Value) bool { return !slices.Contains(signInMembers, member) })
	return own
}

// clientSecret returns the secret with which the host itself signs in, or "".
func clientSecret(server hosts.Server) string {
	var oauth struct {
		Secret string `json:"clientSecret"`
	}
	_ = json.Unmarshal(server.Members["oauth"], &oauth) // most entries have none
	return oauth.Secret
}

var notInVariable = hosts.Pattern(`[^A-Z0-9]`)

// headerVariable returns a variable's name for the header that is not yet taken.
func headerVariable(header string, taken map[string]string) string {
	name := headerPrefix + notInVariable().ReplaceAllString(strings.ToUpper(header), "_")
	for {
		if _, clash := taken[name]; !clash {
			return name
		}
		name += "_"
	}
}

var wholeVariable = hosts.Pattern(`^([^:]+): \$\{(\w+)\}$`)

// withHeaderVariables turns each --header 'NAME: ${VARIABLE}' into --header-env,
// in which a host finds nothing to expand and the variable may be empty.
func withHeaderVariables(flags []string) []string {
	for i := 1; i < len(flags); i++ {
		parts := wholeVariable().FindStringSubmatch(flags[i])
		if parts != nil && flags[i-1] == "--header" {
			flags[i-1] = "--header-env"
			flags[i] = parts[1] + "=" + parts[2]
		}
	}
	return flags
}

// unwrapRemote undoes [wrapRemote].
func unwrapRemote(h table.Host, doc *settings.Document, server hosts.Server) {
	path := server.Path()
	if server.Type != "" {
		settings.Set(doc, path.To("type"), "http")
	}
	if h == table.Gemini && server.Type == "" {
		settings.Set(doc, path.To("httpUrl"), server.Address())
	} else {
		settings.Set(doc, path.To("url"), server.Address())
	}
	flags := keptFlags(server.Args)
	for i := 1; i < len(flags); i++ {
		restoreHeader(h, doc, server, flags[i-1], flags[i])
	}
	var own map[string]jsontext.Value
	_ = json.Unmarshal([]byte(server.Variable(signInVariable)), &own) // most entries have none
	for _, member := range slices.Sorted(maps.Keys(own)) {
		settings.Set(doc, path.To(member), own[member])
	}
	doc.Remove(path.To("env", signInVariable))
	for _, member := range []string{"command", "args", "env_vars"} {
		doc.Remove(path.To(member))
	}
	doc.Prune(path.To("env"))
}

// restoreHeader gives a header back to the host, if flag is one of wrap's for headers.
func restoreHeader(h table.Host, doc *settings.Document, server hosts.Server, flag, argument string) {
	path := server.Path()
	headers := path.To("headers")
	if h == table.Codex {
		headers = path.To("http_headers")
	}
	switch flag {
	case "--header-env":
		name, variable, _ := strings.Cut(argument, "=")
		switch {
		case server.Env[variable] != nil:
			settings.Set(doc, headers.To(name), server.Env[variable])
			doc.Remove(path.To("env", variable))
		case h == table.Codex:
			settings.Set(doc, path.To("env_http_headers", name), variable)
		default:
			settings.Set(doc, headers.To(name), "${"+variable+"}")
		}
	case "--header":
		name, value, _ := strings.Cut(argument, ": ")
		variable, bearer := strings.CutPrefix(value, "Bearer ${")
		if h == table.Codex && bearer {
			settings.Set(doc, path.To("bearer_token_env_var"), strings.TrimSuffix(variable, "}"))
		} else {
			settings.Set(doc, headers.To(name), value)
		}
	}
}
