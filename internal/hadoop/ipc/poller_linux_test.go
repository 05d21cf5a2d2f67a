package ipc

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"runtime"
	"slices"
	"testing"
	"time"
)

// connect returns a connection whose first call has been answered.
func (f *fixture) connect(t *testing.T) (*net.TCPConn, *bufio.Reader) {
	conn := must(net.Dial("tcp", f.address)).(*net.TCPConn)
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	in := bufio.NewReader(conn)
	must(conn.Write(append(simpleLogin(), promptRequest("hello")...)))
	must(readFrame(in, DefaultMaxFrame))
	return conn, in
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never came to be that %s", what)
		}
	}
}

func TestIdleConnectionsHaveNoGoroutine(t *testing.T) {
	f, before := serve(t, ServerConfig{}), runtime.NumGoroutine()
	for range 200 {
		f.connect(t)
	}
	await(t, "their goroutines have ended", func() bool { return runtime.NumGoroutine() < before+50 })
	if open := f.server.Stats().Connections; open != 200 {
		t.Errorf("%d connections are open", open)
	}
}

// The poller is told once of a call and the end behind it, if it is busy when they come.
func TestAnEndBehindTheLastCallIsNoticed(t *testing.T) {
	f := serve(t, ServerConfig{IdleTimeout: time.Hour})
	var conns []*net.TCPConn
	for range 200 {
		conn, _ := f.connect(t)
		conns = append(conns, conn)
	}
	for _, conn := range conns {
		must(conn.Write(promptRequest("last")))
		_ = conn.CloseWrite()
	}
	await(t, "all are closed", func() bool { return f.server.Stats().Connections == 0 })
}

func TestAPolledConnectionIsClosedWhenIdle(t *testing.T) {
	f := serve(t, ServerConfig{IdleTimeout: 100 * time.Millisecond})
	_, in := f.connect(t)
	if _, err := in.ReadByte(); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
	await(t, "it is no longer counted", func() bool { return f.server.Stats().Connections == 0 })
}

func TestAClientThatKeepsSendingHoldsUpNobody(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2)) // for one poller
	f := serve(t, ServerConfig{})
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	conn, in := f.connect(t)
	go func() { _, _ = io.Copy(io.Discard, in) }()
	many := slices.Repeat(promptRequest("again"), 1000)
	go func() {
		for err := error(nil); err == nil && ctx.Err() == nil; {
			_, err = conn.Write(many)
		}
	}()
	bystander := f.client(t, ClientConfig{})
	for range 20 {
		if _, err := call(ctx, bystander, "meanwhile"); err != nil {
			t.Fatal(err)
		}
	}
}

func TestABacklogOfPromptCallsStaysUnread(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	f, before := serve(t, ServerConfig{}), runtime.NumGoroutine()
	var conns []*net.TCPConn
	var replies []*bufio.Reader
	for range 3 * maxYielded {
		conn, in := f.connect(t)
		conns, replies = append(conns, conn), append(replies, in)
	}
	await(t, "all are idle", func() bool { return runtime.NumGoroutine() <= before+2 })
	for _, conn := range conns {
		must(conn.Write(promptRequest("yield")))
	}
	for range maxYielded + 1 { // the last is the leader's own
		<-f.waiting
	}
	f.connect(t) // its first call comes with its login, and so needs no poller
	if more := len(f.waiting); more > 0 {
		t.Errorf("%d more calls have begun", more)
	}
	close(f.release)
	for range len(conns) - maxYielded - 1 {
		<-f.waiting
	}
	for _, in := range replies {
		must(readFrame(in, DefaultMaxFrame))
	}
}
