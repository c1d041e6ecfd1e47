package undo

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

func (k *Keeper) copy(path string, info fs.FileInfo) error {
	call, first := k.call(), len(k.copies) == 0
	if first {
		if err := os.MkdirAll(k.shelf.Dir, 0o700); err != nil {
			return err
		}
	}
	if first || info.Size() > quickSize {
		k.shelf.sweepIfDue(info.Size())
	}
	err := appendEntry(k.shelf.packPath(call.ID), func(w *tar.Writer, isFirst bool) error {
		if isFirst { // of a new pack, or of one that was swept while its call ran
			call.V = version
			if err := writeJSON(w, callEntry, call); err != nil {
				return err
			}
		}
		return writeFile(w, path, info)
	})
	if err == nil {
		k.copies = append(k.copies, Copy{path, info.Size()})
	}
	return err
}

func writeFile(w *tar.Writer, path string, info fs.FileInfo) error {
	header := &tar.Header{Name: entryName(path), Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	if info.Mode().Type() == fs.ModeSymlink {
		target, err := os.Readlink(path)
		if err != nil {
			return err
		}
		header.Typeflag, header.Linkname = tar.TypeSymlink, target
		return w.WriteHeader(header)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may have become a pipe
	if err != nil {
		return err
	}
	defer file.Close()
	if opened, err := file.Stat(); err != nil || !os.SameFile(info, opened) {
		return errors.Join(err, errors.New("it was replaced while it was being copied"))
	}
	header.Size = info.Size()
	if err := w.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(w, file, header.Size)
	return err
}
