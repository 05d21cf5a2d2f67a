package ipc

import (
	"io"
	"time"
)

// send writes a response, and ends the connection if that fails.
func (c *serverConn) send(response []byte) {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.write(response, nil)
}

// sendAsReader is send for the goroutine that reads the connection, which may be a poller's leader.
func (c *serverConn) sendAsReader(response []byte) {
	if !c.writing.TryLock() {
		c.leavePlace()
		c.writing.Lock()
	}
	defer c.writing.Unlock()
	c.write(response, c.beforeWait)
}

func (c *serverConn) write(response []byte, beforeWait func()) {
	if limit := c.server.config.TransferTimeout; time.Until(c.writeBy) < limit*3/4 {
		c.writeBy = time.Now().Add(limit)
		_ = c.socket.SetWriteDeadline(c.writeBy)
	}
	if c.polled != nil {
		c.polled.beforeWriteWaits(beforeWait)
	}
	if _, err := c.socket.Write(response); err != nil {
		c.hangUp()
	}
}

// sendLast writes a response and lets the client read it: closing a socket with unread input resets the connection.
func (c *serverConn) sendLast(response []byte) {
	c.send(response)
	if tcp, ok := c.bare.(interface{ CloseWrite() error }); ok && tcp.CloseWrite() == nil {
		_ = c.bare.SetReadDeadline(time.Now().Add(time.Second))
		_, _ = io.Copy(io.Discard, c.bare)
	}
}
