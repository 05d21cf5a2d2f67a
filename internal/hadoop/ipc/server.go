package ipc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/clew-project/clew/internal/hadoop/kerberos"
	"github.com/clew-project/clew/internal/hadoop/protofield"
	"github.com/clew-project/clew/internal/hadoop/sasl"
	"github.com/clew-project/clew/internal/hadoop/token"
)

// ServerConfig says who may log in to a server and what they may cost it. A zero limit takes its default.
type ServerConfig struct {
	// Tokens finds the owner and the password of a token. If it is nil, the server offers no token login.
	// An error that carries no Class reaches the client as InvalidToken.
	Tokens func(identifier []byte) (token.Login, error)
	// TokenOnly refuses every other login.
	TokenOnly bool
	// Kerberos, if set, takes the place of SIMPLE logins, in which the client only states its name.
	Kerberos   *KerberosService
	Protection []sasl.Protection // those of which a client with a token or a ticket must choose one
	// Admit, if set, is asked before a connection's first call of each protocol.
	Admit func(caller Caller, protocol string) error

	MaxFrame              int // bytes in one request, ipc.maximum.data.length; DefaultMaxFrame
	MaxConnections        int // further ones are closed at once; 100,000
	MaxCalls              int // calls in flight, further ones are refused as Retriable; 200,000
	MaxCallsPerConnection int // the same for each connection; 1,024

	// Turns, if set, is how many calls of one user run at a time. That keeps a flood from starving the other users.
	Turns int

	LoginTimeout    time.Duration // from accepting a connection to the end of its login; 20 s
	TransferTimeout time.Duration // to receive the rest of a request that has begun, or to send a response; 1 min
	IdleTimeout     time.Duration // with no call in flight; 5 min

	Log *slog.Logger // slog.Default
}

// KerberosService is who a server is, and how it names its callers.
type KerberosService struct {
	Name     kerberos.Name
	Acceptor *kerberos.Acceptor
	// ShortName turns a principal into a user name. It leaves a user name as it is.
	ShortName func(principal string) (string, error)
}

type handler struct {
	protocol  Protocol
	name      string
	run       func(ctx context.Context, caller Caller, body []byte) (answer, error)
	prompt    bool
	waitField protowire.Number // that makes a call a long poll, if the request has one
	meter     *methodMeter     // may be nil
}

// answer has one of the two.
type answer struct {
	message proto.Message
	reply   Reply
}

func refusing(why error) handler {
	return handler{prompt: true, run: func(context.Context, Caller, []byte) (answer, error) { return answer{}, why }}
}

func (h *handler) serves(m *methodHeader) bool {
	return h != nil && h.name == string(m.method) && h.protocol.Name == string(m.protocol) && h.protocol.Version == m.version
}

func (h *handler) isLongPoll(body []byte) (waits bool) {
	if h.waitField != 0 {
		_ = protofield.Each(body, func(f protofield.Field) { waits = waits || f.Tag == h.waitField && int32(f.Number) > 0 }) // decoding reports a malformed one
	}
	return waits
}

type service struct {
	version uint64
	methods map[string]*handler
}

// Server answers the calls that were registered with Method.Handle.
type Server struct {
	config      ServerConfig
	services    map[string]service // by protocol name; read-only once serving
	meters      []*methodMeter     // likewise
	other       func() (*Server, error)
	connections atomic.Int64
	calls       atomic.Int64
	users       *shares
	workers     workers
	largeFrames chan struct{}
}

// NewServer returns a server with no methods.
func NewServer(config ServerConfig) *Server {
	config.MaxFrame = cmp.Or(config.MaxFrame, DefaultMaxFrame)
	config.MaxConnections = cmp.Or(config.MaxConnections, 100_000)
	config.MaxCalls = cmp.Or(config.MaxCalls, 200_000)
	config.MaxCallsPerConnection = cmp.Or(config.MaxCallsPerConnection, 1024)
	config.LoginTimeout = cmp.Or(config.LoginTimeout, 20*time.Second)
	config.TransferTimeout = cmp.Or(config.TransferTimeout, time.Minute)
	config.IdleTimeout = cmp.Or(config.IdleTimeout, 5*time.Minute)
	config.Log = cmp.Or(config.Log, slog.Default())
	return &Server{
		config: config, services: map[string]service{}, users: newShares(),
		largeFrames: make(chan struct{}, largeFramesAtOnce),
	}
}

func (s *Server) register(protocol Protocol, method string, handle handler) {
	if _, known := s.services[protocol.Name]; !known {
		s.services[protocol.Name] = service{version: protocol.Version, methods: map[string]*handler{}}
	}
	handle.protocol, handle.name = protocol, method
	s.services[protocol.Name].methods[method] = &handle
}

// acceptPause is the wait after a failed accept, which usually means that the process is out of file descriptors.
const acceptPause = 100 * time.Millisecond

// Serve answers connections until ctx ends. It then closes the listener and every connection,
// and returns nil once all handlers have returned.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	defer listener.Close()
	pollers, err := s.startPollers()
	if err != nil {
		return fmt.Errorf("cannot serve %s: %w", listener.Addr(), err)
	}
	defer stopPollers(pollers)
	defer s.workers.close()
	var open sync.WaitGroup
	defer open.Wait()
	serving, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(serving, func() { _ = listener.Close() })

	for full, accepted := false, 0; ; accepted++ {
		socket, err := listener.Accept()
		switch {
		case err == nil && s.connections.Load() < int64(s.config.MaxConnections):
			full = false
			s.connections.Add(1)
			open.Add(1)
			go s.serveConn(serving, quicken(socket), pollers[accepted%len(pollers)], func() {
				s.connections.Add(-1)
				open.Done()
			})
		case err == nil:
			if !full {
				s.config.Log.Warn("refusing RPC connections over the limit", "address", listener.Addr(), "limit", s.config.MaxConnections)
			}
			full = true
			_ = socket.Close()
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			s.config.Log.Warn("cannot accept an RPC connection", "address", listener.Addr(), "error", err)
			time.Sleep(acceptPause)
		}
	}
}

func (s *Server) find(h methodHeader) (*handler, detail, error) {
	found, known := s.services[string(h.protocol)]
	if !known && s.other != nil {
		return s.findElsewhere(h)
	}
	if !known {
		return nil, detailNoSuchProtocol, NoSuchProtocol.Errorf("Unknown protocol: %.200s", h.protocol)
	}
	if found.version != h.version {
		return nil, detailProtocolVersion, VersionMismatch.Errorf("Protocol %s version mismatch. (client = %d, server = %d)",
			h.protocol, h.version, found.version)
	}
	handle, known := found.methods[string(h.method)]
	if !known {
		return nil, detailNoSuchMethod, NoSuchMethod.Errorf("Unknown method %.200s called on %s protocol.", h.method, h.protocol)
	}
	return handle, 0, nil
}
