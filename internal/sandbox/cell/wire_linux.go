package cell

import (
	"bytes"
	"encoding/gob"
	"errors"
	"io"
	"syscall"

	"golang.org/x/sys/unix"
)

// verb says what a message asks of the keeper.
type verb int

const (
	launchProgram verb = iota + 1 // with the file that holds the Plan
	checkSupport
	makeSocket // in the cell's network
	bindSocket // with the socket and the folder
)

// message is a request to the keeper, or its answer. Descriptors travel beside it.
type message struct {
	Verb   verb
	Family int
	Name   string
	Umask  int

	// Problem says why the cell could not be built. Errno is the failure of the thing asked for.
	Problem string
	Errno   syscall.Errno
}

const (
	maxMessage     = 16 << 10
	maxDescriptors = 8
)

func send(socket int, m message, fds ...int) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(m); err != nil {
		return err
	}
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	for {
		err := unix.Sendmsg(socket, data.Bytes(), rights, nil, unix.MSG_NOSIGNAL)
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func receive(socket int) (m message, fds []int, err error) {
	data := make([]byte, maxMessage)
	control := make([]byte, unix.CmsgSpace(4*maxDescriptors))
	n, controlSize, _, _, err := unix.Recvmsg(socket, data, control, unix.MSG_CMSG_CLOEXEC)
	switch {
	case errors.Is(err, unix.EINTR):
		return receive(socket)
	case err != nil:
		return m, nil, err
	case n == 0:
		return m, nil, io.EOF
	}
	headers, err := unix.ParseSocketControlMessage(control[:controlSize])
	if err == nil && len(headers) > 0 {
		fds, err = unix.ParseUnixRights(&headers[0])
	}
	if err != nil {
		return m, nil, err
	}
	return m, fds, gob.NewDecoder(bytes.NewReader(data[:n])).Decode(&m)
}

func closeAll(fds ...int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}
