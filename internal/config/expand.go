package config

import (
	"fmt"
	"strings"
)

// Expand replaces each ${NAME} in a value, so that credentials stay out of the
// file. Any other "$" is text. A name that is unset or empty is an error.
func Expand(value string, lookup func(string) (string, bool)) (string, error) {
	var out strings.Builder
	for {
		before, rest, opened := strings.Cut(value, "${")
		name, after, closed := strings.Cut(rest, "}")
		if !opened || !closed {
			return out.String() + value, nil
		}
		text, _ := lookup(name)
		if text == "" {
			return "", fmt.Errorf("the environment variable %s is not set", name)
		}
		out.WriteString(before + text)
		value = after
	}
}
