//go:build !race

package ipc

import (
	"syscall"
	"unsafe"
)

func readNow(fd uintptr, room []byte) (int, syscall.Errno) {
	count, _, errno := syscall.RawSyscall(syscall.SYS_READ, fd, uintptr(unsafe.Pointer(&room[0])), uintptr(len(room)))
	return int(count), errno
}

func writeNow(fd uintptr, data []byte) (int, syscall.Errno) {
	count, _, errno := syscall.RawSyscall(syscall.SYS_WRITE, fd, uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)))
	return int(count), errno
}
