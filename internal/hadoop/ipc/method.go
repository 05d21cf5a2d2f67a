// Package ipc is version 9 of Hadoop's RPC, with protobuf bodies: a server, a client and typed methods for both.
package ipc

import (
	"context"
	"net"

	"google.golang.org/protobuf/proto"
)

// Protocol names a set of methods, by the Java interface that declares them.
type Protocol struct {
	Name    string
	Version uint64
}

// Caller says who made a call.
type Caller struct {
	User     string // a short name: as claimed in a SIMPLE login, or as the ticket or the token says
	RealUser string // who acts for User, if anyone does
	Remote   net.Addr

	// Principal is the full name in the Kerberos ticket, which is RealUser's if there is one. It is empty without a ticket.
	Principal string

	// The token that the connection logged in with, already verified. Both are empty without one.
	TokenKind       string
	TokenIdentifier []byte
}

// An Invoker makes calls. Client is one; others wrap it to retry or to fail over.
type Invoker interface {
	Invoke(ctx context.Context, protocol Protocol, method string, request, response proto.Message) error
}

// Method is one call of a protocol, with the types of its messages.
type Method[Request, Response proto.Message] struct {
	Protocol Protocol
	Name     string

	newRequest  func() Request
	newResponse func() Response
	decode      func([]byte) (Request, error) // or nil
}

// MessagePointer lets the pointer type of a message be inferred from its struct type.
type MessagePointer[M any] interface {
	*M
	proto.Message
}

// NewMethod defines a method: NewMethod[pb.AllocateRequest, pb.AllocateResponse](protocol, "allocate").
func NewMethod[In, Out any, Request MessagePointer[In], Response MessagePointer[Out]](protocol Protocol, name string) Method[Request, Response] {
	return Method[Request, Response]{
		Protocol:    protocol,
		Name:        name,
		newRequest:  func() Request { return new(In) },
		newResponse: func() Response { return new(Out) },
	}
}

// Call sends the request and waits for the response.
func (m Method[Request, Response]) Call(ctx context.Context, client Invoker, request Request) (Response, error) {
	response := m.newResponse()
	if err := client.Invoke(ctx, m.Protocol, m.Name, request, response); err != nil {
		var none Response
		return none, err
	}
	return response, nil
}

// Handle makes the server answer the method. Call it before Serve.
//
// Each call has its own goroutine, so a handler may wait. Its context ends when the connection does.
// The response is encoded after the handler returns, and must not change from then on.
func (m Method[Request, Response]) Handle(server *Server, handle func(context.Context, Caller, Request) (Response, error)) {
	m.register(server, false, func(ctx context.Context, caller Caller, body []byte) (answer, error) {
		request, err := m.Decode(body)
		if err != nil {
			return answer{}, err
		}
		response, err := handle(ctx, caller, request)
		return answer{message: response}, err
	})
}

// A Reply encodes itself, straight into the frame that is sent. It is asked once, unless its handler failed.
type Reply interface {
	AppendTo(b []byte) ([]byte, error)
}

// HandlePromptly is Handle for a frequent call that waits for nothing slow, unless it is a long poll. It runs on the goroutine that
// reads many connections, so it must Yield before any wait. A client that is ahead of the server is not read from. The handler is given the encoded request.
func (m Method[Request, Response]) HandlePromptly(server *Server, handle func(context.Context, Caller, []byte) (Reply, error)) {
	m.register(server, true, func(ctx context.Context, caller Caller, body []byte) (answer, error) {
		reply, err := handle(ctx, caller, body)
		return answer{reply: reply}, err
	})
}

// DecodedBy returns the method with its own way to read a request. Under Handle, the bytes are its to keep.
func (m Method[Request, Response]) DecodedBy(decode func(body []byte) (Request, error)) Method[Request, Response] {
	m.decode = decode
	return m
}

// Decode reads a request.
func (m Method[Request, Response]) Decode(body []byte) (request Request, err error) {
	if m.decode != nil {
		request, err = m.decode(body)
	} else {
		request = m.newRequest()
		err = proto.Unmarshal(body, request)
	}
	if err != nil {
		return request, IllegalArgument.Errorf("the request of %s is malformed: %v", m.Name, err)
	}
	return request, nil
}

func (m Method[Request, Response]) register(server *Server, prompt bool, run func(context.Context, Caller, []byte) (answer, error)) {
	h := handler{run: run, prompt: prompt, meter: server.newMeter(m.Name)}
	if wait := m.newRequest().ProtoReflect().Descriptor().Fields().ByName("clew_wait_ms"); wait != nil {
		h.waitField = wait.Number()
	}
	server.register(m.Protocol, m.Name, h)
}
