package peer

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/wsn/buffers"
)

// A frame is a protobuf message after its length, in four bytes. Unlike
// protodelim, it is read without reading ahead, so other protocols can follow it.
const (
	maxFrameBytes = 1 << 30
	// smallFrameBytes bounds what a stranger may send.
	smallFrameBytes = 4 << 10
	// trustedBytes is as much memory as a frame gets for merely announcing its length.
	trustedBytes = 1 << 20
)

// Send writes one frame.
func Send(w io.Writer, m proto.Message) error {
	size := proto.Size(m)
	frame := buffers.Get(4 + size)
	defer frame.Free()
	data, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(binary.BigEndian.AppendUint32(frame.B, uint32(size)), m)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// Receive reads one frame.
func Receive(r io.Reader, m proto.Message) error { return receive(r, m, maxFrameBytes) }

func receive(r io.Reader, m proto.Message, limit int64) error {
	var head [4]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return err
	}
	size := int64(binary.BigEndian.Uint32(head[:]))
	if size > limit {
		return fmt.Errorf("a peer's message of %d bytes is over the limit of %d", size, limit)
	}
	room := buffers.Get(int(min(size, trustedBytes)) + bytes.MinRead)
	defer room.Free()
	frame := bytes.NewBuffer(room.B)
	if _, err := io.CopyN(frame, r, size); err != nil {
		return err
	}
	return proto.Unmarshal(frame.Bytes(), m)
}

// Refusal is an error that asking again will not change. It keeps that quality
// on its way back to whoever asked.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Refusef returns a Refusal.
func Refusef(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// Refused reports whether err is a Refusal.
func Refused(err error) bool { return errors.As(err, new(Refusal)) }

// Ask sends a request and reads its reply, and closes the connection.
func Ask(ctx context.Context, conn net.Conn, request, reply proto.Message) error {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	return exchange(conn, request, reply, maxFrameBytes)
}

func exchange(conn net.Conn, request, reply proto.Message, limit int64) error {
	outcome := new(Outcome)
	if err := Send(conn, request); err != nil {
		return err
	}
	switch err := receive(conn, outcome, limit); {
	case err != nil:
		return err
	case outcome.Refused:
		return Refusal(outcome.Error)
	case outcome.Error != "":
		return errors.New(outcome.Error)
	}
	return proto.Unmarshal(outcome.Reply, reply)
}

// respond is the other end of exchange.
func respond(conn net.Conn, reply proto.Message, err error) error {
	outcome := new(Outcome)
	if err == nil {
		outcome.Reply, err = proto.Marshal(reply)
	}
	if err != nil {
		outcome.Error, outcome.Refused = string([]rune(err.Error())), Refused(err) // which mends bad UTF-8
	}
	return Send(conn, outcome)
}

// Answering returns the handler of a service that takes one request and gives one reply.
func Answering[R any, Request interface {
	*R
	proto.Message
}, Reply proto.Message](answer func(context.Context, *Stream, Request) (Reply, error)) Handler {
	return func(ctx context.Context, s *Stream) {
		if request := Request(new(R)); Receive(s, request) == nil {
			reply, err := answer(ctx, s, request)
			_ = respond(s, reply, err) // it fails only if the asker has gone
		}
	}
}
