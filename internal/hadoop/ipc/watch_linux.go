package ipc

import (
	"errors"
	"os"
	"slices"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// watchList tells which of many connections have new input. It is an epoll instance that Go's own poller watches.
type watchList struct {
	file *os.File
	raw  syscall.RawConn

	events [128]unix.EpollEvent
	count  int
	streak int                          // polls since the last that found nothing
	poll   func(fd uintptr) (done bool) // is pollOnce, bound once

	mu    sync.Mutex
	conns []*serverConn // by descriptor
}

func newWatchList() (*watchList, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	err = unix.SetNonblock(fd, true)
	w := &watchList{file: os.NewFile(uintptr(fd), "epoll")}
	raw, noRaw := w.file.SyscallConn()
	// A file that Go's poller has refused takes no deadline.
	if err = errors.Join(err, noRaw, w.file.SetReadDeadline(noDeadline)); err != nil {
		w.close()
		return nil, err
	}
	w.raw, w.poll = raw, w.pollOnce
	return w, nil
}

// add reports whether the connection is watched from now on.
func (w *watchList) add(c *serverConn) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	fd, added := w.control(unix.EPOLL_CTL_ADD, c)
	if added {
		size := max(len(w.conns), fd+1)
		w.conns = slices.Grow(w.conns, size-len(w.conns))[:size]
		w.conns[fd], c.descriptor = c, fd
	}
	return added
}

// recheck has the connection announced, behind those that wait, if it has input. It fails for one that is closed.
func (w *watchList) recheck(c *serverConn) bool {
	_, ok := w.control(unix.EPOLL_CTL_MOD, c)
	return ok
}

func (w *watchList) control(operation int, c *serverConn) (descriptor int, ok bool) {
	socket, quick := c.polled.(*quickSocket)
	if !quick {
		return 0, false
	}
	// Neither function runs once its file is closed.
	_ = w.raw.Control(func(list uintptr) {
		_ = socket.raw.Control(func(fd uintptr) {
			event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLRDHUP | unix.EPOLLET, Fd: int32(fd)}
			descriptor, ok = int(fd), unix.EpollCtl(int(list), operation, int(fd), &event) == nil
		})
	})
	return descriptor, ok
}

// remove is for a connection that has been closed, and whose descriptor may be another's by now.
func (w *watchList) remove(c *serverConn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if c.descriptor < len(w.conns) && w.conns[c.descriptor] == c {
		w.conns[c.descriptor] = nil
	}
}

// longStreak is more polls in a row than find input on a server that has time to spare.
const longStreak = 4

// pollOnce tells Go's scheduler of its call only in a long streak. That wakes the monitor thread,
// without which a leader that never runs out of input would not be preempted, nor any other socket looked at.
func (w *watchList) pollOnce(fd uintptr) (done bool) {
	var err error
	if w.streak++; w.streak%longStreak == 0 {
		w.count, err = unix.EpollWait(int(fd), w.events[:], 0)
	} else {
		w.count, err = pollQuietly(fd, w.events[:])
	}
	if w.count <= 0 {
		w.count, w.streak = 0, 0
	}
	return w.count > 0 || errors.Is(err, unix.EINTR)
}

func pollQuietly(fd uintptr, events []unix.EpollEvent) (int, error) {
	count, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, fd, uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(count), nil
}

// wait appends connections that may have input to an empty list. It leaves it empty once the watchList is closed.
// One goroutine at a time calls it.
func (w *watchList) wait(ready []*serverConn) []*serverConn {
	for len(ready) == 0 && w.raw.Read(w.poll) == nil {
		w.mu.Lock()
		for _, event := range w.events[:w.count] {
			if c := w.conns[event.Fd]; c != nil {
				if ready = append(ready, c); event.Events&^unix.EPOLLIN != 0 {
					c.ending.Store(true)
				}
			}
		}
		w.mu.Unlock()
	}
	return ready
}

func (w *watchList) close() { _ = w.file.Close() }
