package objects

import (
	"bytes"
	"encoding/hex"
	"errors"
)

var errDamaged = errors.New("it is not as git would write it")

// reader reads one of git's binary formats from its start. After an error it gives only empty values.
type reader struct {
	rest   []byte
	idSize int
	err    error
}

func (r *reader) require(sound bool) {
	if !sound && r.err == nil {
		r.err = errDamaged
	}
}

func (r *reader) take(size int) []byte {
	r.require(size >= 0 && size <= len(r.rest))
	if r.err != nil {
		return nil
	}
	taken := r.rest[:size]
	r.rest = r.rest[size:]
	return taken
}

func (r *reader) number(size int) (number int) {
	for _, digit := range r.take(size) {
		number = number<<8 | int(digit)
	}
	return number
}

func (r *reader) textUntil(end byte) string {
	text := string(r.take(bytes.IndexByte(r.rest, end)))
	r.take(1)
	return text
}

func (r *reader) id() string { return hex.EncodeToString(r.take(r.idSize)) }
