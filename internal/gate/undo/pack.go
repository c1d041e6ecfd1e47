package undo

import (
	"archive/tar"
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// readPack lists a pack. One that a crash cut short has the files that are whole.
func readPack(path string) (*Pack, error) {
	pack := &Pack{path: path}
	err := eachEntry(path, func(h *tar.Header, content io.Reader) error {
		switch h.Name {
		case callEntry:
			return json.NewDecoder(content).Decode(&pack.Call)
		case afterEntry:
			return json.NewDecoder(content).Decode(&pack.after)
		}
		pack.Files = append(pack.Files, Copy{pathOf(h), h.Size})
		return nil
	})
	if err == nil && len(pack.Files) > 0 && pack.V != version {
		err = fmt.Errorf("%s has version %d, and this knotrust reads version %d", path, pack.V, version)
	}
	return pack, err
}

func eachEntry(path string, visit func(*tar.Header, io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	archive := tar.NewReader(file)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("reading %s: %w", path, err)
		}
		if start, err := file.Seek(0, io.SeekCurrent); err != nil || start+header.Size > info.Size() {
			return err
		}
		if err := visit(header, archive); err != nil {
			return err
		}
	}
}

func entryName(path string) string {
	return filePrefix + strings.TrimPrefix(filepath.ToSlash(path), "/")
}

func pathOf(h *tar.Header) string {
	path := filepath.FromSlash(strings.TrimPrefix(h.Name, filePrefix))
	if filepath.IsAbs(path) { // it starts with a drive
		return path
	}
	return string(filepath.Separator) + path
}

// appendEntry adds to a pack all that write writes, or nothing.
func appendEntry(path string, write func(w *tar.Writer, isFirst bool) error) (err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	start, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	archive := tar.NewWriter(buffered)
	if err = write(archive, start == 0); err == nil {
		err = errors.Join(archive.Flush(), buffered.Flush())
	}
	if err != nil {
		return errors.Join(err, file.Truncate(start))
	}
	return nil
}

func writeJSON[T any](w *tar.Writer, name string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := w.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(data))}); err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}
