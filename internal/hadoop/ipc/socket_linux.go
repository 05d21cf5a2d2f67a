package ipc

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
)

// quickSocket makes small reads and writes without telling Go's scheduler. They cannot block, and telling it
// wakes its monitor thread, which costs an otherwise idle server more than the heartbeat itself.
type quickSocket struct {
	*net.TCPConn
	raw     syscall.RawConn
	in, out transfer
	probing bool // a read does not wait
	drained bool // the last read took all that had come
	reads   int  // since the last fill, on a server
}

// smallWrite takes the kernel some tens of microseconds.
const smallWrite = 64 << 10

// Reads past readsInATurn count as slow: a client that keeps sending never makes one wait.
const readsInATurn = 4

// transfer is one direction of a socket. One goroutine at a time uses it.
type transfer struct {
	move       func(fd uintptr, data []byte) (int, syscall.Errno)
	beforeWait func() // or nil
	data       []byte
	count      int
	errno      syscall.Errno

	// These are its methods, bound once.
	once  func(fd uintptr)
	until func(fd uintptr) (done bool)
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
	s := &quickSocket{TCPConn: tcp, raw: raw, in: transfer{move: readNow}, out: transfer{move: writeNow}}
	s.in.once, s.in.until, s.out.until = s.in.try, s.in.tryOrWait, s.out.tryOrWait
	return s
}

func (t *transfer) try(fd uintptr) { t.count, t.errno = t.move(fd, t.data) }

func (t *transfer) tryOrWait(fd uintptr) (done bool) {
	if t.try(fd); t.errno == syscall.EAGAIN {
		t.mayWait()
	}
	return t.errno != syscall.EAGAIN
}

func (t *transfer) mayWait() {
	if t.beforeWait != nil {
		t.beforeWait()
	}
}

func (t *transfer) result(name string, err error) (int, error) {
	if t.data = nil; err != nil {
		return 0, err
	}
	if t.errno != 0 {
		return 0, os.NewSyscallError(name, t.errno)
	}
	return t.count, nil
}

func (s *quickSocket) beforeReadWaits(do func())  { s.in.beforeWait = do }
func (s *quickSocket) beforeWriteWaits(do func()) { s.out.beforeWait = do }
func (s *quickSocket) isDrained() bool            { return s.drained }

func (s *quickSocket) fill(in *bufio.Reader) error {
	s.probing, s.reads = true, 0
	_, err := in.Peek(1)
	if s.probing = false; err != nil && errors.Is(err, syscall.EAGAIN) {
		return nil
	}
	return err
}

func (s *quickSocket) Read(room []byte) (count int, err error) {
	if s.in.beforeWait != nil {
		s.reads++
	}
	if len(room) == 0 || len(room) > lentBuffer || s.reads > readsInATurn {
		s.in.mayWait()
		s.drained = false
		return s.TCPConn.Read(room)
	}
	if s.in.data = room; s.probing {
		err = s.raw.Control(s.in.once) // which heeds no deadline that an earlier call has left
	} else {
		err = s.raw.Read(s.in.until)
	}
	if count, err = s.in.result("read", err); count == 0 && err == nil {
		err = io.EOF
	}
	s.drained = count < len(room)
	return count, err
}

func (s *quickSocket) Write(data []byte) (count int, err error) {
	if len(data) > 0 && len(data) <= smallWrite {
		s.out.data = data
		if count, err = s.out.result("write", s.raw.Write(s.out.until)); err != nil || count == len(data) {
			return count, err
		}
	}
	s.out.mayWait()
	more, err := s.TCPConn.Write(data[count:])
	return count + more, err
}
