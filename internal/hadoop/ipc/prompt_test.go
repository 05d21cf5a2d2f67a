package ipc

import (
	"bufio"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/clew-project/clew/internal/hadoop/protofield"
)

var mirror = NewMethod[wrapperspb.StringValue, wrapperspb.StringValue](testProtocol, "mirror")

type mirrored string

func (m mirrored) AppendTo(b []byte) ([]byte, error) {
	switch m {
	case "panic":
		panic("in a reply")
	case "vast":
		m = mirrored(strings.Repeat("x", 32<<20))
	case "fail":
		return nil, errors.New("no encoding")
	}
	return protofield.AppendString(b, 1, string(m)), nil
}

func (f *fixture) handleMirror() {
	mirror.HandlePromptly(f.server, func(ctx context.Context, _ Caller, body []byte) (Reply, error) {
		request, err := mirror.Decode(body)
		switch request.GetValue() {
		case "hold":
			<-f.release
		case "yield":
			Yield(ctx)
			f.waiting <- struct{}{}
			<-f.release
		}
		return mirrored(request.GetValue()), err
	})
}

func promptRequest(text string) []byte {
	return must(header(1).addMethod(testProtocol, "mirror").addMessage(wrapperspb.String(text))).sealed()
}

// The calls share one read buffer, so each must be done with it, or have its own copy, before the next is read.
func TestCallsOfAnySizeSurviveAnyCutsOfTheStream(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	stream, want := simpleLogin(), map[int32]string{}
	for id := range int32(400) {
		size := max([]int{0, 128, readBuffer, usualFrame, lentBuffer, 3 * lentBuffer}[random.IntN(6)]-random.IntN(80), 0)
		want[id] = strings.Repeat(string('a'+id%26), size)
		encoded := must(header(id).addMethod(testProtocol, []string{"do", "mirror"}[random.IntN(2)]).addMessage(wrapperspb.String(want[id])))
		stream = append(stream, encoded.sealed()...)
	}
	conn := must(net.Dial("tcp", serve(t, ServerConfig{}).address))
	defer conn.Close()
	go func() {
		for len(stream) > 0 {
			sent, err := conn.Write(stream[:min(len(stream), 1+random.IntN(1<<random.IntN(17)))])
			if stream = stream[sent:]; err != nil {
				return
			}
		}
	}()
	for in := bufio.NewReader(conn); len(want) > 0; {
		h, rest, err := readResponse(in, DefaultMaxFrame)
		body, _, _ := cutPart(rest)
		var got wrapperspb.StringValue
		if value, awaited := want[h.callID]; err != nil || !awaited || proto.Unmarshal(body, &got) != nil || got.GetValue() != value {
			t.Fatalf("call %d got %.20q of %d bytes, %v; want %.20q of %d", h.callID, got.GetValue(), len(got.GetValue()), err, value, len(value))
		}
		delete(want, h.callID)
	}
}

func TestAReplyThatFailsCostsOneCall(t *testing.T) {
	client := serve(t, ServerConfig{}).client(t, ClientConfig{})
	for request, want := range map[string]string{"panic": "internal error in mirror", "fail": "no encoding"} {
		if _, err := mirror.Call(t.Context(), client, wrapperspb.String(request)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v; want %q", request, err, want)
		}
		mustEcho(t, client, "still there")
	}
}

func TestARepeatedCallIsStillCheckedForItsVersion(t *testing.T) {
	client := serve(t, ServerConfig{}).client(t, ClientConfig{})
	mustEcho(t, client, "first")
	newer := Protocol{Name: testProtocol.Name, Version: testProtocol.Version + 1}
	if err := client.Invoke(t.Context(), newer, "do", wrapperspb.String(""), new(wrapperspb.StringValue)); !errors.Is(err, VersionMismatch) {
		t.Errorf("got %v", err)
	}
}

// Were one of these to keep its poller, it would do so until a timeout that this server puts off for an hour.
func TestSlowClientsHoldUpNobody(t *testing.T) {
	prompt := func(size int) []byte { return promptRequest(strings.Repeat("x", size)) }
	for name, c := range map[string]struct{ first, stall []byte }{
		"no login":           {nil, []byte("hrpc")},
		"half a frame":       {slices.Concat(simpleLogin(), prompt(1)), prompt(100)[:50]},
		"a yielding call":    {slices.Concat(simpleLogin(), prompt(1)), promptRequest("yield")},
		"many calls at once": {slices.Concat(simpleLogin(), prompt(1)), append(slices.Repeat(prompt(1), callsInATurn), promptRequest("hold")...)},
		"a long call":        {slices.Concat(simpleLogin(), request("x")), request("wait")},
		"not reading":        {slices.Concat(simpleLogin(), prompt(1)), promptRequest("vast")},
	} {
		t.Run(name, func(t *testing.T) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2)) // for one poller
			f := serve(t, ServerConfig{LoginTimeout: time.Hour, TransferTimeout: time.Hour})
			defer close(f.release)
			bystander := f.client(t, ClientConfig{})
			mustEcho(t, bystander, "before")
			conn := must(net.Dial("tcp", f.address))
			defer conn.Close()
			in := bufio.NewReader(conn)
			if must(conn.Write(c.first)); c.first != nil {
				must(readFrame(in, DefaultMaxFrame))
			}
			must(conn.Write(c.stall))
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			for range 200 {
				if _, err := call(ctx, bystander, "meanwhile"); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}
