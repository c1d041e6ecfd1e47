package replay

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/chain"
	"github.com/knotrust/knotrust/internal/store"
	"github.com/knotrust/knotrust/internal/text/textfile"
)

// Exported yields the records in the output of "knotrust audit export". It does
// not check the chain.
func Exported(r io.Reader, name string) iter.Seq2[*audit.Record, error] {
	return func(yield func(*audit.Record, error) bool) {
		lines := bufio.NewScanner(textfile.NewReader(r))
		lines.Buffer(nil, chain.MaxLine+2)
		n := 1
		for ; lines.Scan(); n++ {
			line := bytes.TrimSpace(lines.Bytes())
			if len(line) == 0 {
				continue
			}
			record, err := store.ParseLine(line)
			if err != nil {
				err = fmt.Errorf("%s:%d: not a record of the audit log: %w", name, n, err)
			}
			if !yield(record, err) || err != nil {
				return
			}
		}
		if err := lines.Err(); err != nil {
			yield(nil, fmt.Errorf("%s:%d: %w", name, n, err))
		}
	}
}

// MovePath takes a path in the workspace from to the same place in the workspace to.
func MovePath(path, from, to string) string {
	if rel, err := filepath.Rel(from, path); err == nil && from != "" && filepath.IsLocal(rel) {
		return filepath.Join(to, rel)
	}
	return path
}

// MoveArguments replaces the folder from, wherever a string names it, with the
// folder to. That lets one clone replay the log of another.
func MoveArguments(arguments json.RawMessage, from, to string) json.RawMessage {
	if from == to || len(from) < 2 {
		return arguments
	}
	inName := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("._-", r) }
	old, rest := escaped(from), []byte(arguments)
	var out []byte
	for {
		before, after, found := bytes.Cut(rest, old)
		if out = append(out, before...); !found {
			return out
		}
		last, _ := utf8.DecodeLastRune(out)
		if next, _ := utf8.DecodeRune(after); inName(last) || inName(next) {
			out = append(out, old...)
		} else {
			out = append(out, escaped(to)...)
		}
		rest = after
	}
}

func escaped(text string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text) // it replaces invalid UTF-8, as the log does
	return quoted[1 : len(quoted)-1]
}
