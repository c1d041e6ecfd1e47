// Package index tells which parts of a log can hold the records that a look-up
// wants, so that it need not read the rest.
//
// It summarizes blocks of records: their span of time, their kinds and their ids.
// It assumes no order of times, and is only a cache: whatever is missing, damaged
// or made for another chain is built again, and any process may do that.
package index

import (
	"context"
	"iter"
	"strings"
	"time"

	"github.com/knotrust/knotrust/internal/chain"
	"github.com/knotrust/knotrust/internal/store/backend"
)

// BlockSize is how many records a block has. Block 0 starts with record 1.
const BlockSize = 1024

// BlockOf returns the number of a record's block.
func BlockOf(seq uint64) uint64 { return (seq - 1) / BlockSize }

// Log is the log of an index.
type Log struct {
	Blobs backend.Blobs
	Lines func(ctx context.Context, from uint64) iter.Seq2[[]byte, error]
	// First and Last are its records.
	First, Last uint64
}

// Index is a log's table of blocks. One goroutine at a time may use it.
type Index struct {
	log Log
	// start is the number of blocks[0].
	start  uint64
	blocks []block
	// keys is the volume that was last used, and keysNumber its number.
	keys       volume
	keysNumber uint64
	// buffer holds that volume, as it was read.
	buffer []byte
}

// Open returns the log's index, once it has added the blocks that it lacks or
// enough is true. After a failure it only knows less.
func Open(ctx context.Context, log Log, enough func() bool) *Index {
	x := &Index{log: log, start: BlockOf(log.First)}
	if x.lacksBlocks() {
		x.load(ctx)
	}
	for x.lacksBlocks() && !enough() {
		if !x.extend(ctx, enough) {
			break
		}
	}
	return x
}

// next returns the number of the first block that is not in the table.
func (x *Index) next() uint64 { return x.start + uint64(len(x.blocks)) }

func (x *Index) lacksBlocks() bool { return (x.next()+1)*BlockSize <= x.log.Last }

// load takes the stored table, if its last block ends with a line of this log.
func (x *Index) load(ctx context.Context) {
	blob, _ := x.log.Blobs.Get(ctx, tableBlob)
	start, blocks := decodeTable(blob)
	next := start + uint64(len(blocks))
	if start > x.start || next <= x.start {
		return
	}
	for line, err := range x.log.Lines(ctx, next*BlockSize) {
		if err == nil && sealOf(line) == blocks[len(blocks)-1].Seal {
			x.blocks = blocks[x.start-start:]
		}
		return
	}
}

// extend adds blocks up to the end of a volume, saves them, and reports whether it added any.
func (x *Index) extend(ctx context.Context, enough func() bool) bool {
	number := x.next() / volumeBlocks
	keys := x.resumeVolume(ctx, number)
	before := len(x.blocks)
	seq := max(x.next()*BlockSize+1, x.log.First)
	b := blockBuilder{block: block{Summary: nothing}}
	for line, err := range x.log.Lines(ctx, seq) {
		if found, _, _ := chain.Link(line); err != nil || found != seq {
			break
		}
		b.add(line)
		seq++
		if BlockOf(seq) == x.next() {
			continue
		}
		b.Seal = sealOf(line)
		keys[b.Seal] = b.sortedKeys()
		x.blocks = append(x.blocks, b.block)
		b = blockBuilder{block: block{Summary: nothing}, keys: b.keys[:0]}
		if x.next()%volumeBlocks == 0 || !x.lacksBlocks() || enough() {
			break
		}
	}
	if len(x.blocks) == before {
		return false
	}
	x.keys = keys
	x.keysNumber = number
	if err := x.log.Blobs.Put(ctx, volumeBlob(number), keys.encode(), time.Time{}); err == nil {
		_ = x.log.Blobs.Put(ctx, tableBlob, encodeTable(x.start, x.blocks), time.Time{})
	}
	return true
}

// resumeVolume returns the keys of the table's blocks in its last volume. The
// table loses the blocks from the first whose keys are missing.
func (x *Index) resumeVolume(ctx context.Context, number uint64) volume {
	kept := volume{}
	for n := max(x.start, number*volumeBlocks); n < x.next(); n++ {
		seal := x.blocks[n-x.start].Seal
		keys, ok := x.volume(ctx, number)[seal]
		if !ok {
			x.blocks = x.blocks[:n-x.start]
			break
		}
		kept[seal] = keys
	}
	return kept
}

func (x *Index) volume(ctx context.Context, number uint64) volume {
	if x.keys == nil || x.keysNumber != number {
		x.buffer = x.read(ctx, volumeBlob(number))
		x.keys = decodeVolume(x.buffer)
		x.keysNumber = number
	}
	return x.keys
}

// appender is blobs that can be read into a buffer. A search reads every volume,
// and fresh memory for each would be most of its cost.
type appender interface {
	AppendBlob(buffer []byte, name string) ([]byte, error)
}

func (x *Index) read(ctx context.Context, name string) []byte {
	var blob []byte
	if blobs, ok := x.log.Blobs.(appender); ok {
		blob, _ = blobs.AppendBlob(x.buffer[:0], name)
	} else {
		blob, _ = x.log.Blobs.Get(ctx, name)
	}
	return blob
}

// MayHold is false only for a block with no record that the query wants.
func (x *Index) MayHold(ctx context.Context, number uint64, q *Query) bool {
	if x == nil || number < x.start || number >= x.next() {
		return true
	}
	b := &x.blocks[number-x.start]
	switch {
	case !q.admits(b.Summary):
		return false
	case q.ID == "" || b.Summary == anything:
		return true
	}
	keys, ok := x.volume(ctx, number/volumeBlocks)[b.Seal]
	if !ok {
		x.forgetFrom(ctx, number)
		return true
	}
	return b.mayHave(keys, q.ID)
}

// forgetFrom shortens the stored table too, so that the blocks are built again.
func (x *Index) forgetFrom(ctx context.Context, number uint64) {
	x.blocks = x.blocks[:max(x.start, number-number%volumeBlocks)-x.start]
	_ = x.log.Blobs.Put(ctx, tableBlob, encodeTable(x.start, x.blocks), time.Time{})
}

// Trim removes the keys of records before first.
func Trim(ctx context.Context, blobs backend.Blobs, first uint64) {
	names, _ := blobs.List(ctx, Folder)
	needed := volumeBlob(BlockOf(first) / volumeBlocks)
	for _, name := range names {
		if strings.HasSuffix(name, ".ids") && name < needed {
			_ = blobs.Remove(ctx, name)
		}
	}
}
