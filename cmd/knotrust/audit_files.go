package main

import (
	"bufio"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/knotrust/knotrust/internal/text/textfile"
)

// joinedFiles reads text files one after another, with a line break after each.
type joinedFiles struct {
	paths []string
	// input stands for the path "-".
	input io.Reader
	file  *os.File
	text  io.Reader
}

func (j *joinedFiles) Read(p []byte) (int, error) {
	for {
		if j.text != nil {
			n, err := j.text.Read(p)
			if n > 0 || !errors.Is(err, io.EOF) {
				return n, nilAtEnd(err)
			}
		}
		if len(j.paths) == 0 {
			return 0, io.EOF
		}
		if err := j.next(); err != nil {
			return 0, err
		}
	}
}

func nilAtEnd(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (j *joinedFiles) next() (err error) {
	_ = j.Close()
	path := j.paths[0]
	j.paths = j.paths[1:]
	in := j.input
	if path != "-" {
		j.file, err = os.Open(path)
		if err != nil {
			return err
		}
		in = j.file
	}
	j.text = io.MultiReader(textfile.NewReader(bufio.NewReaderSize(in, 128<<10)), strings.NewReader("\n"))
	return nil
}

func (j *joinedFiles) size() (total int64) {
	for _, path := range j.paths {
		if info, err := os.Stat(path); err == nil {
			total += info.Size()
		}
	}
	return total
}

func (j *joinedFiles) Close() error { return j.file.Close() }
