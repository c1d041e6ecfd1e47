package rawjson

import (
	"bytes"
	"fmt"
)

// MaxWidth bounds the members of any object in a call. Looking for repeated
// names among many more takes seconds.
const MaxWidth = 200_000

// CheckWidth quickly refuses text that holds a wider object. It leaves every other fault to a parser.
func CheckWidth(data []byte) error {
	if bytes.Count(data, []byte(":")) <= MaxWidth {
		return nil
	}
	s := newScanner(data, lenient)
	defer s.release()
	for _, err := s.decoder.ReadToken(); err == nil; _, err = s.decoder.ReadToken() {
		kind, namesAndValues := s.decoder.StackIndex(s.decoder.StackDepth())
		if kind == '{' && namesAndValues > 2*MaxWidth {
			return fmt.Errorf("an object has more than %d members", MaxWidth)
		}
	}
	return nil
}
