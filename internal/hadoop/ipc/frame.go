package ipc

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/clew-project/clew/internal/hadoop/protofield"
)

// A connection opens with the magic, the version, a service class and one of the two auth bytes.
const (
	magic        = "hrpc"
	version      = 9
	preambleSize = 7
	authNone     = 0x00
	authSASL     = 0xdf
)

const (
	// DefaultMaxFrame is Hadoop's default for ipc.maximum.data.length and ipc.maximum.response.length.
	DefaultMaxFrame = 128 << 20
	// maxLoginFrame bounds what a peer can send before it has logged in. It leaves room for a Kerberos ticket.
	maxLoginFrame = 128 << 10
	// firstChunk is the most that is allocated on the strength of a frame's length alone.
	firstChunk = 16 << 10
	// readBuffer is small, as a connection may keep one for all its life.
	readBuffer = 2 << 10
	lengthSize = 4
)

type frameSizeError struct {
	size  uint32
	limit int
}

func (e *frameSizeError) Error() string {
	return fmt.Sprintf("a message of %d bytes is over the limit of %d", e.size, e.limit)
}

// readFrame returns the next frame's content.
func readFrame(r *bufio.Reader, limit int) ([]byte, error) {
	size, err := readLength(r, limit)
	if err != nil {
		return nil, err
	}
	return readContent(r, size)
}

// peekFrame is readFrame, but content that fits the reader's buffer stays there, until the next read.
func peekFrame(r *bufio.Reader, limit int) ([]byte, error) {
	size, err := readLength(r, limit)
	if err != nil {
		return nil, err
	} else if size > r.Size() {
		return readContent(r, size)
	}
	content, err := r.Peek(size)
	_, _ = r.Discard(len(content)) // cannot fail after Peek
	return content, err
}

func readLength(r *bufio.Reader, limit int) (int, error) {
	head, err := r.Peek(lengthSize)
	if err != nil {
		return 0, err
	}
	claimed := binary.BigEndian.Uint32(head)
	if int64(claimed) > int64(limit) {
		return 0, &frameSizeError{size: claimed, limit: limit}
	}
	_, _ = r.Discard(lengthSize) // cannot fail after Peek
	return int(claimed), nil
}

// readContent's buffer grows as the bytes arrive.
func readContent(r *bufio.Reader, size int) (frame []byte, _ error) {
	for len(frame) < size {
		have := len(frame)
		more := min(size-have, max(have, firstChunk))
		frame = slices.Grow(frame, more)[:have+more]
		if _, err := io.ReadFull(r, frame[have:]); err != nil {
			return nil, err
		}
	}
	return frame, nil
}

// frame is a frame being built: room for its length, then parts that each start with their own.
type frame []byte

func newFrame() frame { return make(frame, lengthSize, 256) }

func (f frame) add(part []byte) frame { return protowire.AppendBytes(f, part) }

func (f frame) addMessage(message proto.Message) (frame, error) {
	size := proto.Size(message)
	f = slices.Grow(protowire.AppendVarint(f, uint64(size)), size)
	return proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(f, message)
}

func (f frame) addAnswer(a answer) (frame, error) {
	if a.reply == nil {
		return f.addMessage(a.message)
	}
	f = append(f, 0) // for the length, which Close widens
	whole, err := a.reply.AppendTo(f)
	if err != nil {
		return nil, err
	}
	return protofield.Close(whole, len(f)), nil
}

// sealed returns the bytes to send.
func (f frame) sealed() []byte {
	binary.BigEndian.PutUint32(f, uint32(len(f)-lengthSize))
	return f
}

// cutPart takes the first part from a frame's content.
func cutPart(content []byte) (part, rest []byte, err error) {
	part, n := protowire.ConsumeBytes(content)
	if n < 0 {
		return nil, nil, protofield.ErrMalformed
	}
	return part, content[n:], nil
}

// eachFieldOfPart visits the first part of a frame's content, and returns what follows it.
func eachFieldOfPart(content []byte, visit func(protofield.Field)) (rest []byte, err error) {
	part, rest, err := cutPart(content)
	if err != nil {
		return nil, err
	}
	return rest, protofield.Each(part, visit)
}
