package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"time"
	"unsafe"
)

// A snapshot is this line, the state without its grants, the grants, and a
// CRC-32 of all that. Grants can be many and a hook reads them at every start,
// so they are counted bytes that are used in place, not JSON.
const snapshotMagic = "knotrust snapshot 1\n"

var errSnapshot = errors.New("the snapshot is damaged, or has another version")

// Encode returns the state as a snapshot.
func Encode(state *State) ([]byte, error) {
	rest := *state
	rest.Grants = nil
	head, err := rest.MarshalBinary()
	if err != nil {
		return nil, err
	}
	size := len(head) + 64
	for id, g := range state.Grants {
		size += len(id) + len(g.Token) + len(g.Reach) + len(g.Task) + len(g.ApproveTask) + 40
	}
	data := appendText(append(make([]byte, 0, size), snapshotMagic...), string(head))
	data = binary.AppendVarint(data, int64(len(state.Grants)))
	for id, g := range state.Grants {
		for _, text := range [...]string{id, g.Token, string(g.Reach), g.Task, g.ApproveTask, string(g.Dead)} {
			data = appendText(data, text)
		}
		for _, n := range [...]int64{g.Expires.Unix(), int64(g.Expires.Nanosecond()), int64(g.Used)} {
			data = binary.AppendVarint(data, n)
		}
	}
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), nil
}

func appendText(data []byte, text string) []byte {
	return append(binary.AppendVarint(data, int64(len(text))), text...)
}

// Decode reads a snapshot. It takes data over: the state's strings point into it.
func Decode(data []byte) (*State, error) {
	end := len(data) - crc32.Size
	if end < len(snapshotMagic) || !bytes.HasPrefix(data, []byte(snapshotMagic)) ||
		crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return nil, errSnapshot
	}
	r := fields{data: data[len(snapshotMagic):end]}
	state := new(State)
	if err := state.UnmarshalBinary([]byte(r.text())); err != nil {
		return nil, err
	}
	grants := make([]Grant, r.count())
	state.Grants = make(map[string]*Grant, len(grants))
	for i := range grants {
		id := r.text()
		grants[i] = Grant{
			Token: r.text(), Reach: Reach(r.text()), Task: r.text(), ApproveTask: r.text(), Dead: Status(r.text()),
			Expires: time.Unix(r.number(), r.number()).UTC(), Used: int(r.number()),
		}
		state.Grants[id] = &grants[i]
	}
	if r.bad || len(r.data) > 0 {
		return nil, errSnapshot
	}
	return state, nil
}

// fields reads what [Encode] appends.
type fields struct {
	data []byte
	bad  bool
}

func (f *fields) number() int64 {
	n, size := binary.Varint(f.data)
	if size <= 0 {
		f.bad = true
		return 0
	}
	f.data = f.data[size:]
	return n
}

// count reads a number of things that each take a byte or more.
func (f *fields) count() int {
	n := f.number()
	if n < 0 || n > int64(len(f.data)) {
		f.bad = true
		return 0
	}
	return int(n)
}

func (f *fields) text() string {
	n := f.count()
	if n == 0 {
		return ""
	}
	text := unsafe.String(&f.data[0], n)
	f.data = f.data[n:]
	return text
}
