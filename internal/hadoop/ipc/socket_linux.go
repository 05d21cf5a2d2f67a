//go:build !race

package ipc

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// quickSocket makes small reads and writes without telling Go's scheduler. They cannot block, and telling it
// wakes its monitor thread, which costs an otherwise idle server more than the heartbeat itself.
type quickSocket struct {
	*net.TCPConn
	raw     syscall.RawConn
	in, out transfer

	woken bool
	watch func(fd uintptr) (done bool) // is watchOnce, bound once
}

// transfer is one direction of a socket. One goroutine at a time uses it.
type transfer struct {
	call   uintptr
	data   []byte
	count  int
	errno  syscall.Errno
	noWait bool
	try    func(fd uintptr) (done bool) // is tryOnce, bound once
}

func quicken(socket net.Conn) net.Conn {
	tcp, ok := socket.(*net.TCPConn)
	if !ok {
		return socket
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return socket
	}
	s := &quickSocket{TCPConn: tcp, raw: raw, in: transfer{call: syscall.SYS_READ}, out: transfer{call: syscall.SYS_WRITE}}
	s.in.try, s.out.try, s.watch = s.in.tryOnce, s.out.tryOnce, s.watchOnce
	return s
}

func (t *transfer) tryOnce(fd uintptr) bool {
	count, _, errno := syscall.RawSyscall(t.call, fd, uintptr(unsafe.Pointer(&t.data[0])), uintptr(len(t.data)))
	t.count, t.errno = int(count), errno
	return errno != syscall.EAGAIN || t.noWait
}

func (t *transfer) run(await func(func(uintptr) bool) error, name string, data []byte) (int, error) {
	t.data = data
	err := await(t.try)
	t.data = nil
	if err != nil {
		return 0, err
	}
	if t.errno != 0 {
		return 0, os.NewSyscallError(name, t.errno)
	}
	return t.count, nil
}

func (s *quickSocket) awaitInput() error {
	s.woken = false
	return s.raw.Read(s.watch)
}

// watchOnce looks for input before the wait. After it, the read that follows will tell.
func (s *quickSocket) watchOnce(fd uintptr) bool {
	if s.woken {
		return true
	}
	s.woken = true
	var first byte
	_, _, errno := syscall.RawSyscall6(syscall.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&first)), 1, syscall.MSG_PEEK, 0, 0)
	return errno != syscall.EAGAIN
}

func (s *quickSocket) fill(in *bufio.Reader) error {
	s.in.noWait = true
	_, err := in.Peek(1)
	if s.in.noWait = false; err != nil && (errors.Is(err, syscall.EAGAIN) || errors.Is(err, os.ErrDeadlineExceeded)) {
		return nil // the next wait decides whether the connection is idle
	}
	return err
}

func (s *quickSocket) Read(room []byte) (int, error) {
	if len(room) == 0 || len(room) > lentBuffer {
		return s.TCPConn.Read(room)
	}
	count, err := s.in.run(s.raw.Read, "read", room)
	if count == 0 && err == nil {
		err = io.EOF
	}
	return count, err
}

func (s *quickSocket) Write(data []byte) (int, error) {
	if len(data) == 0 || len(data) > usualFrame {
		return s.TCPConn.Write(data)
	}
	count, err := s.out.run(s.raw.Write, "write", data)
	if err != nil || count == len(data) {
		return count, err
	}
	more, err := s.TCPConn.Write(data[count:])
	return count + more, err
}
