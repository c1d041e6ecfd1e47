package objects

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/hex"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"

	"github.com/knotrust/knotrust/internal/gitrepo"
)

var errWrongName = errors.New("its content is not what its name says")

// Text returns the text of a blob.
func (s *Store) Text(id string) ([]byte, error) {
	texts, err := s.Repository.Blobs([]string{id}, math.MaxInt)
	switch {
	case err != nil:
		return nil, err
	case len(texts) == 0:
		return nil, os.ErrNotExist
	case !gitrepo.IsTextOf(id, texts[0]):
		return nil, errWrongName
	}
	return texts[0], nil
}

// Loose returns the file in which git would keep a blob with a text.
func Loose(text []byte) []byte {
	var file bytes.Buffer
	packer := zlib.NewWriter(&file)
	_, _ = packer.Write(append(gitrepo.BlobHeader(text), text...)) // a buffer takes everything
	_ = packer.Close()
	return file.Bytes()
}

// Unpack returns a blob as a loose object, and keeps that in the repository if it can. A git that
// has failed to unpack a blob takes it for missing unless the file is there. Its next clean-up removes it.
func (s *Store) Unpack(id string) ([]byte, error) {
	text, err := s.Text(id)
	if err != nil {
		return nil, err
	}
	loose := Loose(text)
	file := filepath.Join(s.Repository.Common(), "objects", id[:2], id[2:])
	if os.MkdirAll(filepath.Dir(file), 0o777) == nil && atomic.WriteFile(file, bytes.NewReader(loose)) == nil {
		_ = os.Chmod(file, 0o444)
	}
	return loose, nil
}

// CheckLoose fails unless a file holds the object with an id. For any but a blob it returns the kind and the text.
func CheckLoose(file io.Reader, id string) (kind, text string, err error) {
	unpacked, err := zlib.NewReader(file)
	if err != nil {
		return "", "", errWrongName
	}
	object := bufio.NewReader(unpacked)
	h := gitrepo.HashFor(id)
	var kept strings.Builder
	var sink io.Writer = h
	if start, _ := object.Peek(len("blob ")); string(start) != "blob " {
		const maxKept = 16 << 20
		sink = io.MultiWriter(h, &kept)
		object = bufio.NewReader(io.LimitReader(object, maxKept))
	}
	if _, err := io.Copy(sink, object); err != nil || hex.EncodeToString(h.Sum(nil)) != id {
		return "", "", errWrongName
	}
	header, text, _ := strings.Cut(kept.String(), "\x00")
	kind, _, _ = strings.Cut(header, " ")
	return kind, text, nil
}

// ReadTree returns the entries of a tree, in a repository whose ids have idSize bytes.
func ReadTree(text []byte, idSize int) (files []gitrepo.File, err error) {
	r := &reader{rest: text, idSize: idSize}
	for r.err == nil && len(r.rest) > 0 {
		r.textUntil(' ') // its mode
		files = append(files, gitrepo.File{Name: r.textUntil(0), Object: r.id()})
	}
	return files, r.err
}

// CheckPack fails unless an index lists just what a pack holds.
func (s *Store) CheckPack(pack, index string) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(s.dir, "check")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	pair := filepath.Join(dir, "pair") // git wants the two under one name
	if err := errors.Join(os.Symlink(pack, pair+".pack"), os.Symlink(index, pair+".idx")); err != nil {
		return err
	}
	return s.Repository.VerifyPack(pair + ".pack")
}
