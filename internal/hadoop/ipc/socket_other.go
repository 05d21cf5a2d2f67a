//go:build !linux

package ipc

import "net"

func quicken(socket net.Conn) net.Conn { return socket }
