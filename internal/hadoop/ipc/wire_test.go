package ipc

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/token"
)

func header(callID int32) frame { return requestHeader{kind: protobufKind, callID: callID}.frame() }

func simpleLogin() []byte {
	return append(preamble(authNone), header(contextCall).add(connectionContext{user: "ada"}.encode()).sealed()...)
}

func request(value string) []byte {
	f, _ := header(1).addMethod(testProtocol, "do").addMessage(wrapperspb.String(value))
	return f.sealed()
}

// badInputs gives for each the class of the fatal response, or none if the connection is just closed.
func badInputs() map[string]struct {
	data  []byte
	class Class
} {
	join := slices.Concat[[]byte]
	return map[string]struct {
		data  []byte
		class Class
	}{
		"not RPC":            {[]byte("\x16\x03\x01\x02\x00\x01\x00"), VersionMismatch},
		"IPC version 10":     {[]byte("hrpc\x0a\x00\x00"), VersionMismatch},
		"unknown auth":       {[]byte("hrpc\x09\x00\x07"), ServerFailure},
		"call before login":  {join(preamble(authNone), request("x")), ServerFailure},
		"no user":            {join(preamble(authNone), header(contextCall).add(nil).sealed()), AccessControl},
		"SASL out of turn":   {join(preamble(authSASL), header(saslCall).add(saslMessage{state: saslResponse}.encode()).sealed()), SASLFailure},
		"large login":        {join(preamble(authNone), []byte{0, 0x10, 0, 0}), ServerFailure},
		"oversized":          {join(simpleLogin(), []byte{0xff, 0xff, 0xff, 0xff}), ServerFailure},
		"garbage":            {join(simpleLogin(), []byte{0, 0, 0, 3, 0xff, 0xff, 0xff}), ServerFailure},
		"empty frame":        {join(simpleLogin(), []byte{0, 0, 0, 0}), ServerFailure},
		"no body":            {join(simpleLogin(), header(1).addMethod(testProtocol, "do").sealed()), ServerFailure},
		"second context":     {join(simpleLogin(), simpleLogin()[preambleSize:]), ServerFailure},
		"truncated":          {join(simpleLogin(), request("x")[:20]), ""},
		"truncated preamble": {[]byte("hr"), ""},
	}
}

func TestBadInputCostsOneConnection(t *testing.T) {
	f := serve(t, ServerConfig{})
	bystander := f.client(t, ClientConfig{})
	waiting := f.startWaiting(t.Context(), bystander)
	for name, c := range badInputs() {
		conn, err := net.Dial("tcp", f.address)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = conn.Write(c.data)
		_ = conn.(*net.TCPConn).CloseWrite()
		in := bufio.NewReader(conn)
		if _, _, err := readResponse(in, DefaultMaxFrame); c.class == "" && !errors.Is(err, io.EOF) || c.class != "" && !errors.Is(err, c.class) {
			t.Errorf("%s: got %v; want %q", name, err, c.class)
		}
		if _, err := in.ReadByte(); !errors.Is(err, io.EOF) {
			t.Errorf("%s: the connection was not closed: %v", name, err)
		}
		_ = conn.Close()
	}
	close(f.release)
	if err := <-waiting; err != nil {
		t.Errorf("another connection's call gave %v", err)
	}
}

func TestOversizedRequestNamesTheKey(t *testing.T) {
	f := serve(t, ServerConfig{MaxFrame: 1000})
	_, err := call(t.Context(), f.client(t, ClientConfig{}), strings.Repeat("x", 100_000))
	if err == nil || !strings.Contains(err.Error(), "ipc.maximum.data.length") {
		t.Errorf("got %v", err)
	}
}

func TestHTTPGetsAHint(t *testing.T) {
	response, err := http.Get("http://" + serve(t, ServerConfig{}).address)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusNotFound || !bytes.Contains(body, []byte("webapp.address")) {
		t.Errorf("got %s: %s", response.Status, body)
	}
}

func TestClaimedLengthIsNotAllocated(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := readFrame(bufio.NewReader(strings.NewReader("\x07\xff\xff\xffonly this")), DefaultMaxFrame)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, io.ErrUnexpectedEOF) || allocated > 1<<20 {
		t.Errorf("allocated %d bytes, and got %v", allocated, err)
	}
}

// The clock is synctest's, so the default limits pass in no time.
func TestSilentConnectionsAreClosed(t *testing.T) {
	for name, c := range map[string]struct {
		sent  []byte
		after time.Duration
	}{
		"no login":      {[]byte("hrpc"), 20 * time.Second},
		"idle":          {simpleLogin(), 5 * time.Minute},
		"half a frame":  {append(simpleLogin(), request("x")[:20]...), time.Minute},
		"never reading": {append(simpleLogin(), request("x")...), time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			near, far := net.Pipe()
			go func() { _, _ = near.Write(c.sent) }()
			start := time.Now()
			server := newFixture(ServerConfig{}).server
			defer server.workers.close()
			server.serveConn(t.Context(), far, nil, func() {})
			if took := time.Since(start); took != c.after {
				t.Errorf("%s: closed after %s; want %s", name, took, c.after)
			}
		})
	}
}

func TestLongPollOutlastsTheIdleLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(ServerConfig{})
		near, far := net.Pipe()
		defer near.Close()
		defer f.server.workers.close()
		go f.server.serveConn(t.Context(), far, nil, func() {})
		_, _ = near.Write(slices.Concat(simpleLogin(), request("wait"), header(pingCall).sealed()))
		time.Sleep(time.Hour)
		close(f.release)
		if h, _, err := readResponse(bufio.NewReader(near), DefaultMaxFrame); err != nil || h.callID != 1 || h.status != statusSuccess {
			t.Errorf("got %+v, %v", h, err)
		}
	})
}

func TestClientPingsWhileACallWaits(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client := NewClient(listener.Addr().String(), ClientConfig{User: "ada", PingInterval: 5 * time.Millisecond})
	defer client.Close()
	go func() { _, _ = call(t.Context(), client, "x") }()
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	server := &serverConn{in: bufio.NewReader(conn)}
	_, _ = server.in.Discard(preambleSize)
	for {
		h, _, err := server.readRequest(1 << 20)
		if err != nil {
			t.Fatal(err)
		}
		if h.callID == pingCall {
			return
		}
	}
}

// scripted is a connection that reads from a slice and throws away what is written.
type scripted struct {
	net.Conn
	in io.Reader
}

func (s scripted) Read(b []byte) (int, error)  { return s.in.Read(b) }
func (s scripted) Write(b []byte) (int, error) { return len(b), nil }

func FuzzServer(f *testing.F) {
	for _, c := range badInputs() {
		f.Add(c.data)
	}
	f.Add(append(simpleLogin(), request("x")...))
	choice := saslMessage{state: saslInitiate, token: []byte(`username="AA==",cnonce="c"`), auths: []saslAuth{{method: methodToken}}}
	f.Add(slices.Concat(preamble(authSASL), header(saslCall).add(saslMessage{state: saslNegotiate}.encode()).sealed(),
		header(saslCall).add(choice.encode()).sealed(), simpleLogin()[preambleSize:], request("x")))
	var keys token.Keys
	keys.Roll(token.NewKey(0))
	open, closed := newFixture(ServerConfig{Tokens: keys.LoginNM}), newFixture(ServerConfig{Tokens: keys.LoginNM, TokenOnly: true})
	open.waiting, open.cancelled = make(chan struct{}, 1<<20), make(chan struct{}, 1<<20)
	f.Fuzz(func(t *testing.T, data []byte) {
		// The steps are called one by one, because serveConn would hide a panic.
		connect := func(server *Server) *serverConn {
			pipe, _ := net.Pipe()
			t.Cleanup(func() { _ = pipe.Close() })
			socket := scripted{pipe, bytes.NewReader(data)}
			return &serverConn{server: server, socket: socket, in: bufio.NewReader(socket)}
		}
		if connect(closed.server).login() == nil {
			t.Fatal("logged in without the password")
		}
		ctx, cancel := context.WithCancel(t.Context())
		c := connect(open.server)
		c.life, c.prompt = ctx, ctx
		for err := c.login(); err == nil; {
			err = c.serveNext()
		}
		cancel()
		if c.handlers.Wait(); open.server.calls.Load() != 0 {
			t.Fatalf("%d calls are still counted", open.server.calls.Load())
		}
	})
}

func FuzzResponses(f *testing.F) {
	menu := saslMessage{state: saslNegotiate, auths: []saslAuth{{method: methodToken, mechanism: "DIGEST-MD5", challenge: []byte(`nonce="n"`)}}}
	f.Add(slices.Concat(saslRequest.success().add(menu.encode()).sealed(), saslRequest.success().add(saslMessage{}.encode()).sealed()))
	f.Add(noRequest.failure(detailUnauthorized, AccessControl.Errorf("no\n\tat Somewhere")))
	f.Add([]byte("HTTP/1.1 400 Bad Request\r\n"))
	client := NewClient("", ClientConfig{Token: func() *pb.Token { return &pb.Token{} }})
	f.Fuzz(func(t *testing.T, data []byte) {
		method, err := (&clientLogin{client, deafConn{}, bufio.NewReader(bytes.NewReader(data))}).negotiate()
		if method == methodToken && err == nil {
			t.Fatal("trusted a server that does not know the password")
		}
	})
}

type deafConn struct{ net.Conn }

func (deafConn) Write(p []byte) (int, error) { return len(p), nil }
