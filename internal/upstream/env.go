package upstream

import (
	"os"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/config"
)

// Environment returns env without what is knotrust's own: a program that shows its
// environment must not hand an agent the gateway, the database or another server.
// pass names variables of other servers that the program needs too.
func Environment(c *config.Config, env, pass []string) []string {
	ofStore := variablesIn(c.Store)
	storeAddress, _ := config.Expand(c.Store, os.LookupEnv) // one that is incomplete is in no variable
	var ofServers []string
	for _, server := range c.Servers {
		ofServers = append(ofServers, variablesIn(server.URL, server.OAuth.ClientSecret)...)
		for _, value := range server.Headers {
			ofServers = append(ofServers, variablesIn(value)...)
		}
	}
	kept := []string{} // to os/exec, nil would mean all of it
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		named := func(other string) bool { return strings.EqualFold(name, other) } // as Windows does
		switch {
		case named("KNOTRUST_TOKEN"), strings.HasPrefix(name, "KNOTRUST_HEADER_"):
		case slices.ContainsFunc(ofStore, named), storeAddress != "" && strings.Contains(value, storeAddress):
		case slices.ContainsFunc(pass, named):
			kept = append(kept, entry)
		case slices.ContainsFunc(ofServers, named), c.Store != "" && strings.HasPrefix(name, "PG"):
		default:
			kept = append(kept, entry)
		}
	}
	return kept
}

// variablesIn returns the NAME of each ${NAME}.
func variablesIn(values ...string) []string {
	var names []string
	for _, value := range values {
		_, _ = config.Expand(value, func(name string) (string, bool) { // it fails only on an empty text
			name, _, _ = strings.Cut(name, ":-")
			names = append(names, name)
			return "set", true
		})
	}
	return names
}
