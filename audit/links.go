package audit

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"runtime"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/internal/chain"
)

const blockSize = 256 << 10

// link is what a line says of its place in the chain, and its own hash.
type link struct {
	seq        uint64
	prev, hash chain.Digest
	// baseToken is set in a base record.
	baseToken string
	err       error
}

// block is some whole lines, which are parsed and hashed while others are read.
type block struct {
	text  []byte
	links []link
	done  chan struct{}
}

// links yields each line's link, in order. A link is valid until the next.
func links(log io.Reader) iter.Seq2[*link, error] {
	return func(yield func(*link, error) bool) {
		ring := make([]block, 2*min(runtime.GOMAXPROCS(0), 8))
		var rest []byte
		var err error
		for i, busy := 0, 0; err == nil || busy > 0; i++ {
			b := &ring[i%len(ring)]
			if b.done != nil {
				<-b.done
				b.done = nil
				busy--
				for j := range b.links {
					if !yield(&b.links[j], nil) {
						return
					}
				}
			}
			if err == nil {
				rest, err = b.fill(log, rest)
				if i == 0 {
					b.text = bytes.TrimPrefix(b.text, []byte("\uFEFF"))
				}
				b.done = make(chan struct{})
				busy++
				go b.parse()
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, err)
		}
	}
}

// fill reads whole lines, starting with rest, and returns the start of the next.
func (b *block) fill(log io.Reader, rest []byte) ([]byte, error) {
	b.text = append(b.text[:0], rest...)
	for {
		var err error
		start := len(b.text)
		b.text = slices.Grow(b.text, blockSize)
		for err == nil && len(b.text) < start+blockSize {
			var n int
			n, err = log.Read(b.text[len(b.text) : start+blockSize])
			b.text = b.text[:len(b.text)+n]
		}
		if errors.Is(err, io.EOF) {
			return nil, err
		}
		if end := bytes.LastIndexByte(b.text[start:], '\n'); end >= 0 {
			rest = b.text[start+end+1:]
			b.text = b.text[:start+end+1]
			return rest, err
		}
		if err != nil {
			b.text = nil
			return nil, err
		}
		if len(b.text) > chain.MaxLine+1 {
			return nil, io.EOF // parse refuses the line
		}
	}
}

func (b *block) parse() {
	defer close(b.done)
	b.links = b.links[:0]
	for line := range bytes.Lines(b.text) {
		line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
		if len(line) > 0 {
			b.links = append(b.links, linkOf(line))
		}
	}
}

func linkOf(line []byte) link {
	l := link{hash: chain.Hash(line)}
	l.seq, l.prev, l.err = chain.Link(line)
	switch {
	case len(line) > chain.MaxLine:
		l.err = errors.New("it is longer than 64 MiB")
	case l.err != nil:
	case jsontext.Value(line).IsValid(jsontext.AllowDuplicateNames(true)):
		l.baseToken = chain.BaseToken(line)
	case utf8.Valid(line):
		l.err = errors.New("it is not valid JSON: it was cut short or altered")
	default:
		l.err = errors.New("it is not UTF-8: it was saved in another encoding, cut short or altered")
	}
	return l
}
