package index

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
)

// Each blob is one of these lines, its content in big-endian numbers, and a
// CRC-32 of both. The table holds the number of its first block, and the blocks.
// A volume holds, for each of its blocks, the seal, the size of the keys, and the keys.
const (
	tableMagic  = "knotrust index 1\n"
	volumeMagic = "knotrust ids 1\n"
)

const (
	// Folder holds the index, among the log's blobs.
	Folder    = "index"
	tableBlob = Folder + "/blocks.table"
	// volumeBlocks is how many blocks share a blob of keys.
	volumeBlocks = 64
)

func volumeBlob(number uint64) string { return fmt.Sprintf("%s/%012d.ids", Folder, number) }

func withChecksum(data []byte) []byte {
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

// content returns nil for a blob that is damaged or has another version.
func content(blob []byte, magic string) []byte {
	end := len(blob) - crc32.Size
	if end < len(magic) || !bytes.HasPrefix(blob, []byte(magic)) || crc32.ChecksumIEEE(blob[:end]) != binary.BigEndian.Uint32(blob[end:]) {
		return nil
	}
	return blob[len(magic):end]
}

func encodeTable(start uint64, blocks []block) []byte {
	data := binary.BigEndian.AppendUint64([]byte(tableMagic), start)
	data, _ = binary.Append(data, binary.BigEndian, blocks) // a block has a fixed size
	return withChecksum(data)
}

func decodeTable(blob []byte) (start uint64, blocks []block) {
	data := content(blob, tableMagic)
	if len(data) < 8 {
		return 0, nil
	}
	blocks = make([]block, len(data[8:])/binary.Size(block{}))
	if _, err := binary.Decode(data[8:], binary.BigEndian, blocks); err != nil {
		return 0, nil
	}
	return binary.BigEndian.Uint64(data), blocks
}

// volume holds the sorted keys of some blocks, by their seals.
type volume map[uint64][]byte

func (v volume) encode() []byte {
	data := []byte(volumeMagic)
	for seal, keys := range v {
		data = binary.BigEndian.AppendUint64(data, seal)
		data = binary.BigEndian.AppendUint32(data, uint32(len(keys)))
		data = append(data, keys...)
	}
	return withChecksum(data)
}

func decodeVolume(blob []byte) volume {
	const header = 12
	v := volume{}
	for data := content(blob, volumeMagic); len(data) >= header; {
		end := header + int(binary.BigEndian.Uint32(data[8:]))
		if end > len(data) {
			break
		}
		v[binary.BigEndian.Uint64(data)] = data[header:end]
		data = data[end:]
	}
	return v
}
