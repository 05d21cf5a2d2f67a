package port

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"
)

func serve(t *testing.T, limits Limits) (dial func(text string) net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go Server{Limits: limits, Log: slog.New(slog.DiscardHandler)}.Serve(t.Context(), listener, //nolint:errcheck // the clients would notice
		http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	return func(text string) net.Conn {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		_, _ = io.WriteString(conn, text) // the server may have hung up, which the reader finds
		return conn
	}
}

const (
	whole      = "GET / HTTP/1.1\r\nHost: x\r\n\r\n"
	halfHeader = "GET / HTTP/1.1\r\nHo"
	halfBody   = "PUT / HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\nhalf"
)

func expectStatus(t *testing.T, conn net.Conn, status int) {
	t.Helper()
	if line, err := bufio.NewReader(conn).ReadString('\n'); !strings.HasPrefix(line, fmt.Sprint("HTTP/1.1 ", status)) {
		t.Errorf("got %q, %v; want %d", line, err, status)
	}
}

func expectClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the connection is still open")
	}
}

func TestSlowAndIdleConnectionsAreClosed(t *testing.T) {
	const soon = 50 * time.Millisecond
	dial := serve(t, Limits{Connections: 8, Header: soon, Request: soon, Idle: soon})
	for _, text := range []string{"", halfHeader, halfBody, whole} {
		expectClosed(t, dial(text))
	}
}

func TestAFullPortStillServes(t *testing.T) {
	limits := Web
	limits.Connections, limits.Header, limits.Request = 8, time.Hour, time.Hour
	for _, text := range []string{"", halfHeader, halfBody} {
		dial := serve(t, limits)
		first := dial(text)
		for range 5 * limits.Connections {
			dial(text)
		}
		expectStatus(t, dial(whole), http.StatusOK)
		expectClosed(t, first)
	}
}

func TestHeadersHaveALimit(t *testing.T) {
	dial := serve(t, Web)
	for size, status := range map[int]int{100 << 10: http.StatusOK, 140 << 10: http.StatusRequestHeaderFieldsTooLarge} {
		expectStatus(t, dial("GET / HTTP/1.1\r\nHost: x\r\nLong: "+strings.Repeat("x", size)+"\r\n\r\n"), status)
	}
}

type visitor struct {
	net.Conn
	from   byte
	closed bool
}

func (v *visitor) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IP{192, 0, 2, v.from}} }

func (v *visitor) Close() error {
	v.closed = true
	return nil
}

func TestOneHostCannotPushOutAnother(t *testing.T) {
	c, other, open := newCensus(4), &visitor{from: 1}, 0
	c.note(other, http.StateNew)
	crowd := make([]visitor, 100)
	for i := range crowd {
		c.note(&crowd[i], http.StateNew)
		c.note(&crowd[i], http.StateActive)
	}
	for i := range crowd {
		if !crowd[i].closed {
			open++
		}
		c.note(&crowd[i], http.StateClosed)
	}
	if other.closed || open != 3 || len(c.places) != 1 || len(c.byHost) != 1 {
		t.Errorf("the other is closed: %v; the crowd kept %d; %d are left", other.closed, open, len(c.places))
	}
}

func TestAPanicIsLoggedAsAnError(t *testing.T) {
	for cause, lines := range map[error]int{errors.New("a fault"): 1, http.ErrAbortHandler: 0} {
		var logged strings.Builder
		handler := logPanics(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(cause) }), slog.New(slog.NewTextHandler(&logged, nil)))
		func() {
			defer func() {
				if err, _ := recover().(error); !errors.Is(err, http.ErrAbortHandler) || strings.Count(logged.String(), "level=ERROR") != lines {
					t.Errorf("%v ended with %v, and logged %q", cause, err, logged.String())
				}
			}()
			handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
		}()
	}
}
