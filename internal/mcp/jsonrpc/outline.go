package jsonrpc

import (
	"bytes"
	"fmt"
)

const (
	maxOutline = 4 << 10
	maxDepth   = 200
)

// Outline keeps the top level of a JSON object that streams past, with nested
// values emptied. That finds the id, which may come last, in bounded memory.
type Outline struct {
	Text              []byte
	depth, deepest    int
	inString, escaped bool
}

// Add takes the next part of the text.
func (o *Outline) Add(data []byte) {
	for _, c := range data {
		keep := o.depth <= 1
		switch {
		case o.escaped:
			o.escaped = false
		case o.inString:
			o.escaped = c == '\\'
			o.inString = c != '"'
		case c == '"':
			o.inString = true
		case c == '{' || c == '[':
			o.depth++
			o.deepest = max(o.deepest, o.depth)
		case c == '}' || c == ']':
			o.depth--
			keep = o.depth <= 1
		}
		if keep && len(o.Text) < maxOutline {
			o.Text = append(o.Text, c)
		}
	}
}

// CheckDepth refuses a text whose arrays and objects nest too deeply.
func CheckDepth(text []byte) error {
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) <= maxDepth {
		return nil
	}
	var o Outline
	o.Add(text)
	if o.deepest > maxDepth {
		return fmt.Errorf("the message is nested more than %d levels deep", maxDepth)
	}
	return nil
}

// BlankLineEnds turns each CR and LF into a space. In valid JSON they are only white
// space, but a peer that ends lines at them would find a message that was never
// judged inside one that was.
func BlankLineEnds(text []byte) {
	for _, end := range []byte{'\n', '\r'} {
		rest := text
		for i := bytes.IndexByte(rest, end); i >= 0; i = bytes.IndexByte(rest, end) {
			rest[i] = ' '
			rest = rest[i+1:]
		}
	}
}
