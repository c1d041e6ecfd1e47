package store

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/chain"
)

// lineWriter collects the lines of one commit.
type lineWriter struct{ bytes.Buffer }

func (w *lineWriter) reset() {
	w.Reset()
	if w.Cap() > 1<<20 {
		w.Buffer = bytes.Buffer{}
	}
}

// encode writes r as JSON. With mend, it replaces invalid UTF-8 instead of failing.
func (w *lineWriter) encode(r *audit.Record, mend bool) error {
	return json.MarshalWrite(&w.Buffer, r,
		jsonv1.OmitEmptyWithLegacySemantics(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(mend))
}

// add writes r as a line. It returns the line, and the record that other
// processes will read from it: r itself, unless r holds invalid UTF-8.
func (w *lineWriter) add(r *audit.Record) (line []byte, asRead *audit.Record, err error) {
	start := w.Len()
	asRead = r
	err = w.encode(r, false)
	if err != nil {
		w.Truncate(start)
		err = w.encode(r, true)
		if err == nil {
			asRead, err = parse(w.Bytes()[start:])
		}
	}
	if err == nil && w.Len()-start > chain.MaxLine {
		err = errors.New("it is longer than 64 MiB")
	}
	w.WriteByte('\n')
	return w.Bytes()[start : w.Len()-1], asRead, err
}

// ParseLine reads one line of an exported log. It does not check the chain.
func ParseLine(line []byte) (*audit.Record, error) { return parse(line) }

// parse reads a line. Arguments are kept as they were sent, so they may repeat a name.
func parse(line []byte) (*audit.Record, error) {
	seq, prev, err := chain.Link(line)
	if err != nil {
		return nil, err
	}
	r := new(audit.Record)
	if err := json.Unmarshal(line, r, jsontext.AllowDuplicateNames(true)); err != nil {
		return nil, err
	}
	if r.V != audit.Version || r.Seq != seq || r.Prev != string(prev[:]) {
		return nil, errors.New("it has two places in the chain")
	}
	return r, nil
}
