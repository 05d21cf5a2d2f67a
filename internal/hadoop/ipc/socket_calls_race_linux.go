//go:build race

package ipc

import (
	"errors"
	"syscall"
)

// The race detector learns only from the usual calls that a read follows a write.

func readNow(fd uintptr, room []byte) (int, syscall.Errno) {
	count, err := syscall.Read(int(fd), room)
	errno, _ := errors.AsType[syscall.Errno](err)
	return count, errno
}

func writeNow(fd uintptr, data []byte) (int, syscall.Errno) {
	count, err := syscall.Write(int(fd), data)
	errno, _ := errors.AsType[syscall.Errno](err)
	return count, errno
}
