package ipc

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/clew-project/clew/internal/hadoop/sasl"
)

const httpHint = "This is a Hadoop RPC port, and it does not speak HTTP.\n" +
	"The web pages and the REST API are on the daemon's web address\n" +
	"(yarn.resourcemanager.webapp.address or yarn.nodemanager.webapp.address).\n"

var httpStarts = []string{"GET ", "POST", "PUT ", "HEAD", "DELE", "OPTI", "PATC"}

var errNotRPC = errors.New("the peer does not speak Hadoop RPC")

// login reads everything up to the first call, and fills in the caller.
func (c *serverConn) login() error {
	_ = c.socket.SetReadDeadline(time.Now().Add(c.server.config.LoginTimeout))
	var preamble [preambleSize]byte
	if _, err := io.ReadFull(c.in, preamble[:]); err != nil {
		return err
	}
	start, peerVersion, auth := string(preamble[:len(magic)]), preamble[4], preamble[6]
	switch {
	case slices.Contains(httpStarts, start):
		c.sendLast(fmt.Appendf(nil, "HTTP/1.1 404 Not Found\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s",
			len(httpHint), httpHint))
		return errNotRPC
	case start != magic:
		return &fatalError{noRequest, detailIPCVersion, VersionMismatch.Errorf("%v: it began with %q", errNotRPC, start)}
	case peerVersion != version:
		return &fatalError{noRequest, detailIPCVersion,
			VersionMismatch.Errorf("Server IPC version %d cannot communicate with client version %d", version, peerVersion)}
	case auth == authSASL:
		if err := c.negotiate(); err != nil {
			return err
		}
	case auth != authNone:
		return &fatalError{noRequest, detailInvalidHeader, ServerFailure.Errorf("Unknown auth protocol: %d", auth)}
	case c.server.config.TokenOnly || c.server.config.Kerberos != nil:
		return &fatalError{noRequest, detailUnauthorized, c.refuseSimple()}
	}
	return c.readContext()
}

func (c *serverConn) refuseSimple() error {
	var methods []string
	offers, _ := c.offers() // without them the list is empty
	for _, o := range offers {
		methods = append(methods, o.auth.method)
	}
	return AccessControl.Errorf("SIMPLE authentication is not enabled.  Available:[%s]", strings.Join(methods, ", "))
}

var saslRequest = requestHeader{callID: saslCall, retries: -1}

func refuseLogin(err error) error { return &fatalError{saslRequest, detailUnauthorized, err} }

// offer is one way to log in. The exchange is nil for SIMPLE; otherwise it fills in the caller as it goes.
type offer struct {
	auth     saslAuth
	exchange sasl.Exchange
}

func (c *serverConn) offers() ([]offer, error) {
	var offers []offer
	config := &c.server.config
	if config.Tokens != nil {
		exchange := sasl.NewDigestServer("", tokenRealm, c.tokenPassword, config.Protection...)
		challenge, _, err := exchange.Step(nil)
		if err != nil {
			return nil, err
		}
		offers = append(offers, offer{saslAuth{method: methodToken, mechanism: sasl.DigestMD5, server: tokenRealm, challenge: challenge}, exchange})
	}
	switch service := config.Kerberos; {
	case config.TokenOnly:
	case service != nil:
		auth := saslAuth{method: methodKerberos, mechanism: sasl.GSSAPI, protocol: service.Name.Service, server: service.Name.Host}
		offers = append(offers, offer{auth, sasl.NewGSSAPIServer(service.Acceptor, c.takePrincipal, config.Protection...)})
	default:
		offers = append(offers, offer{auth: saslAuth{method: methodSimple}})
	}
	return offers, nil
}

func (c *serverConn) takePrincipal(principal string) (err error) {
	c.caller.Principal = principal
	if c.caller.User, err = c.server.config.Kerberos.ShortName(principal); err != nil {
		return withClass(AccessControl, err)
	}
	return nil
}

func (c *serverConn) tokenPassword(name string) (string, error) {
	identifier, err := saslText.DecodeString(name)
	if err != nil {
		return "", InvalidToken.Errorf("the token's identifier is not base64")
	}
	login, err := c.server.config.Tokens(identifier)
	if err != nil {
		return "", withClass(InvalidToken, err)
	}
	c.caller.User, c.caller.RealUser, c.caller.TokenKind, c.caller.TokenIdentifier = login.User, login.RealUser, login.Kind, identifier
	return saslText.EncodeToString(login.Password), nil
}

// withClass gives err the class, unless it has one.
func withClass(class Class, err error) error {
	if _, has := errors.AsType[Class](err); has {
		return err
	}
	return class.Errorf("%v", err)
}

// negotiate offers the ways to log in, and runs the one that the client picks.
func (c *serverConn) negotiate() error {
	if _, err := c.readSASL(saslNegotiate); err != nil {
		return err
	}
	offers, err := c.offers()
	if err != nil {
		return refuseLogin(withClass(SASLFailure, err))
	}
	if len(offers) == 1 && offers[0].exchange == nil {
		c.sendSASL(saslMessage{state: saslSuccess}) // there is only SIMPLE, and so nothing to choose
		return nil
	}
	menu := saslMessage{state: saslNegotiate}
	for _, o := range offers {
		menu.auths = append(menu.auths, o.auth)
	}
	c.sendSASL(menu)

	choice, err := c.readSASL(saslInitiate)
	if err != nil {
		return err
	}
	picked := slices.IndexFunc(offers, func(o offer) bool { return len(choice.auths) == 1 && choice.auths[0].method == o.auth.method })
	switch {
	case picked < 0:
		return refuseLogin(AccessControl.Errorf("the client chose an authentication method that was not offered"))
	case offers[picked].exchange == nil:
		return nil
	}
	return c.authenticate(offers[picked].exchange, choice)
}

func (c *serverConn) authenticate(exchange sasl.Exchange, received saslMessage) error {
	for {
		answer, done, err := exchange.Step(received.token)
		if err != nil {
			return refuseLogin(withClass(SASLFailure, err))
		}
		if done {
			c.sendSASL(saslMessage{state: saslSuccess, token: answer})
			if layer := exchange.Layer(); layer != nil {
				c.socket = &wrappedConn{Conn: c.socket, raw: c.in, layer: layer, packets: serverPackets{}, limit: c.server.config.MaxFrame}
				c.in = bufio.NewReaderSize(c.socket, readBuffer)
			}
			return nil
		}
		c.sendSASL(saslMessage{state: saslChallenge, token: answer})
		if received, err = c.readSASL(saslResponse); err != nil {
			return err
		}
	}
}

func (c *serverConn) sendSASL(message saslMessage) {
	c.send(serverPackets{}.encode(message))
}

func (c *serverConn) readSASL(state uint64) (saslMessage, error) {
	request, rest, err := c.readRequest(maxLoginFrame)
	if err != nil {
		return saslMessage{}, err
	}
	message, err := parseSASLMessage(slices.Clone(rest)) // a mechanism may keep parts of it
	if request.callID != saslCall || err != nil || message.state != state {
		return saslMessage{}, refuseLogin(SASLFailure.Errorf("expected a SASL message in state %d", state))
	}
	return message, nil
}

func (c *serverConn) readContext() error {
	request, rest, err := c.readRequest(maxLoginFrame)
	if err != nil {
		return err
	}
	if request.callID != contextCall {
		return &fatalError{request, detailInvalidHeader, ServerFailure.Errorf("Connection context not established")}
	}
	claim, err := parseConnectionContext(rest)
	switch {
	case err != nil:
		return &fatalError{request, detailDeserializing, ServerFailure.Errorf("cannot read the connection context: %v", err)}
	case c.caller.Principal != "":
		if err := c.actFor(claim.user); err != nil {
			return &fatalError{request, detailUnauthorized, withClass(AccessControl, err)}
		}
	case c.caller.TokenIdentifier == nil && claim.user == "":
		return &fatalError{request, detailUnauthorized, AccessControl.Errorf("the connection context names no user")}
	case c.caller.TokenIdentifier == nil:
		c.caller.User, c.caller.RealUser = claim.user, claim.realUser
	case claim.user != "" && claim.user != c.caller.User:
		return &fatalError{request, detailUnauthorized,
			AccessControl.Errorf("the token belongs to %s, but the client claims to be %.200s", c.caller.User, claim.user)}
	}
	return nil
}

// actFor makes the holder of a ticket the proxy of the user whom they name. Whether they may is for Admit to say.
func (c *serverConn) actFor(name string) error {
	if name == "" || name == c.caller.Principal {
		return nil
	}
	user, err := c.server.config.Kerberos.ShortName(name)
	c.caller.User, c.caller.RealUser = user, c.caller.User
	return err
}
