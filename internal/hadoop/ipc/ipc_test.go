package ipc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/token"
)

type text = wrapperspb.StringValue

var (
	testProtocol = Protocol{Name: "test.Protocol", Version: 1}
	do           = NewMethod[text, text](testProtocol, "do")
)

// fixture is a server whose one method does as its request says.
type fixture struct {
	server  *Server
	address string
	stop    func()
	// A call of "wait" announces itself on waiting, ends on release, and reports the end of its context on cancelled.
	waiting, release, cancelled chan struct{}
}

func newFixture(config ServerConfig) *fixture {
	config.Log = slog.New(slog.DiscardHandler)
	f := &fixture{server: NewServer(config), waiting: make(chan struct{}, 8), release: make(chan struct{}), cancelled: make(chan struct{}, 8)}
	do.Handle(f.server, func(ctx context.Context, caller Caller, request *text) (*text, error) {
		switch request.Value {
		case "who":
			return wrapperspb.String(caller.User + "/" + caller.TokenKind), nil
		case "panic":
			panic("as asked")
		case "plain":
			return nil, errors.New("plain error")
		case "classed":
			return nil, fmt.Errorf("wrapped: %w", AccessControl.Errorf("no"))
		case "wait":
			f.waiting <- struct{}{}
			select {
			case <-f.release:
			case <-ctx.Done():
				f.cancelled <- struct{}{}
				return nil, ctx.Err()
			}
		}
		return request, nil
	})
	f.handleMirror()
	return f
}

func serve(t testing.TB, config ServerConfig) *fixture {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	f := newFixture(config)
	f.address = listener.Addr().String()
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- f.server.Serve(ctx, listener) }()
	f.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(f.stop)
	return f
}

func (f *fixture) client(t testing.TB, config ClientConfig) *Client {
	config.User = "ada"
	client := NewClient(f.address, config)
	t.Cleanup(client.Close)
	return client
}

func call(ctx context.Context, client *Client, request string) (string, error) {
	response, err := do.Call(ctx, client, wrapperspb.String(request))
	return response.GetValue(), err
}

func mustEcho(t testing.TB, client *Client, request string) {
	t.Helper()
	if got, err := call(t.Context(), client, request); err != nil || got != request {
		t.Errorf("echo of %.40q gave %.40q, %v", request, got, err)
	}
}

// startWaiting returns once a call is blocked in its handler.
func (f *fixture) startWaiting(ctx context.Context, client *Client) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := call(ctx, client, "wait")
		result <- err
	}()
	<-f.waiting
	return result
}

func TestCallsShareAConnectionWithoutWaitingForEachOther(t *testing.T) {
	f := serve(t, ServerConfig{MaxConnections: 1})
	client := f.client(t, ClientConfig{})
	blocked := f.startWaiting(t.Context(), client)
	var calls sync.WaitGroup
	for i := range 100 {
		calls.Go(func() { mustEcho(t, client, strings.Repeat("x", i*i*20)) })
	}
	calls.Wait()
	close(f.release)
	if err := <-blocked; err != nil {
		t.Error(err)
	}
}

func TestCancellingAbandonsOneCall(t *testing.T) {
	f := serve(t, ServerConfig{})
	client := f.client(t, ClientConfig{})
	ctx, cancel := context.WithCancel(t.Context())
	abandoned, kept := f.startWaiting(ctx, client), f.startWaiting(t.Context(), client)
	cancel()
	if err := <-abandoned; !errors.Is(err, context.Canceled) {
		t.Errorf("the cancelled call gave %v", err)
	}
	close(f.release)
	if err := <-kept; err != nil {
		t.Errorf("the other call gave %v", err)
	}
	mustEcho(t, client, "after a response that nobody waits for")
}

func TestHandlerEndsWithItsConnection(t *testing.T) {
	f := serve(t, ServerConfig{})
	client := f.client(t, ClientConfig{})
	blocked := f.startWaiting(t.Context(), client)
	client.Close()
	<-f.cancelled
	if err := <-blocked; !errors.Is(err, ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func TestShutdownLooksLikeALostConnection(t *testing.T) {
	f := serve(t, ServerConfig{})
	client := f.client(t, ClientConfig{})
	blocked := f.startWaiting(t.Context(), client)
	f.stop()
	if lost, ok := errors.AsType[*ConnError](<-blocked); !ok || !lost.Sent {
		t.Errorf("the call in flight gave %v", lost)
	}
}

func TestErrorsCarryTheirClassAndCostOneCall(t *testing.T) {
	f := serve(t, ServerConfig{MaxConnections: 1})
	client := f.client(t, ClientConfig{})
	for _, c := range []struct {
		protocol        Protocol
		method, request string
		class           Class
		message         string
	}{
		{testProtocol, "do", "plain", Unclassified, "plain error"},
		{testProtocol, "do", "classed", AccessControl, "wrapped: no"},
		{testProtocol, "do", "panic", Unclassified, "internal error in do"},
		{testProtocol, "undo", "", NoSuchMethod, "Unknown method undo"},
		{Protocol{"other", 1}, "do", "", NoSuchProtocol, "Unknown protocol: other"},
		{Protocol{testProtocol.Name, 2}, "do", "", VersionMismatch, "client = 2, server = 1"},
	} {
		err := client.Invoke(t.Context(), c.protocol, c.method, wrapperspb.String(c.request), new(text))
		if !errors.Is(err, c.class) || !strings.Contains(err.Error(), c.message) {
			t.Errorf("%+v: got %v of class %s", c, err, ClassOf(err))
		}
	}
	notUTF8 := wrapperspb.Bytes([]byte{0xff})
	if err := client.Invoke(t.Context(), testProtocol, "do", notUTF8, new(text)); !errors.Is(err, IllegalArgument) {
		t.Errorf("a malformed request gave %v", err)
	}
	mustEcho(t, client, "still here")
}

func TestCallsInFlightAreBounded(t *testing.T) {
	f := serve(t, ServerConfig{MaxCalls: 2, MaxCallsPerConnection: 1})
	first, second, third := f.client(t, ClientConfig{}), f.client(t, ClientConfig{}), f.client(t, ClientConfig{})
	f.startWaiting(t.Context(), first)
	if _, err := call(t.Context(), first, "x"); !errors.Is(err, Retriable) {
		t.Errorf("over the connection's limit: %v", err)
	}
	f.startWaiting(t.Context(), second)
	if _, err := call(t.Context(), third, "x"); !errors.Is(err, Retriable) {
		t.Errorf("over the server's limit: %v", err)
	}
}

func TestConnectionsAreBounded(t *testing.T) {
	f := serve(t, ServerConfig{MaxConnections: 1})
	first := f.client(t, ClientConfig{})
	mustEcho(t, first, "in")
	_, err := call(t.Context(), f.client(t, ClientConfig{}), "x")
	if _, lost := errors.AsType[*ConnError](err); !lost {
		t.Errorf("the second connection gave %v", err)
	}
	mustEcho(t, first, "still in")
}

func TestTokenLogin(t *testing.T) {
	var keys token.Keys
	keys.Roll(token.NewKey(1))
	signedBy := func(key token.Key) ClientConfig {
		return ClientConfig{Token: func() *pb.Token { return key.SignAMRM(&pb.AMRMTokenIdentifier{}) }}
	}
	tokenOnly := serve(t, ServerConfig{Tokens: keys.LoginAMRM, TokenOnly: true})
	simpleOnly := serve(t, ServerConfig{})
	for name, c := range map[string]struct {
		server *fixture
		login  ClientConfig
		who    string
		want   error
	}{
		"right token":    {tokenOnly, signedBy(keys.Current()), "appattempt_0_0000_000000/" + token.KindAMRM, nil},
		"wrong password": {tokenOnly, signedBy(token.NewKey(1)), "", SASLFailure},
		"unknown key":    {tokenOnly, signedBy(token.NewKey(2)), "", InvalidToken},
		"no token":       {tokenOnly, ClientConfig{}, "", AccessControl},
		"token unwanted": {simpleOnly, signedBy(keys.Current()), "ada/", nil},
	} {
		if who, err := call(t.Context(), c.server.client(t, c.login), "who"); who != c.who || !errors.Is(err, c.want) {
			t.Errorf("%s: got %q, %v", name, who, err)
		}
	}
}

func TestClientConnectsAgainAfterItsIdleConnectionCloses(t *testing.T) {
	f := serve(t, ServerConfig{})
	client := f.client(t, ClientConfig{PingInterval: 5 * time.Millisecond})
	mustEcho(t, client, "first")
	<-client.conn.life.Done()
	mustEcho(t, client, "second")
}

func BenchmarkCall(b *testing.B) {
	client := serve(b, ServerConfig{}).client(b, ClientConfig{})
	request := wrapperspb.String(strings.Repeat("x", 200))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := do.Call(b.Context(), client, request); err != nil {
			b.Fatal(err)
		}
	}
}
