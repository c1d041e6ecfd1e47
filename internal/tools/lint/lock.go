package lint

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/model/policyast"
)

// lockLines returns where each tool's name stands in the lock, by its action.
func lockLines(lock []byte) map[string]policyast.Token {
	places := map[string]policyast.Token{}
	decoder := jsontext.NewDecoder(bytes.NewReader(lock))
	line := 1
	counted := 0
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return places
		}
		if decoder.StackDepth() != 5 || token.Kind() != '"' {
			continue
		}
		// /servers/SERVER/tools/N/name; an even count of tokens means that this is the value.
		name := token.String()
		path := slices.Collect(decoder.StackPointer().Tokens())
		if _, count := decoder.StackIndex(5); path[4] != "name" || count%2 != 0 {
			continue
		}
		end := int(decoder.InputOffset())
		line += bytes.Count(lock[counted:end], []byte("\n"))
		counted = end
		before := lock[bytes.LastIndexByte(lock[:end], '\n')+1 : end]
		places[path[1]+"/"+name] = policyast.Token{Line: line, Column: utf8.RuneCount(before) - utf8.RuneCountInString(name) - 1}
	}
}
