package sdk

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"time"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// Stream describes content of any size, which travels as many messages.
type Stream struct {
	Topic wsn.Topic
	// Name is for the receiver, such as that of a file. It may be empty. It is the sender's word, so never use it as a path unchecked.
	Name string
	// Properties go with each of its messages.
	Properties map[string]any
}

// SendStream publishes all that content has, and returns nil once the broker has stored it. Its fragments are compressed
// and have checksums, and other messages overtake them. It goes on where it was after a disconnection or a failover, and
// waits while receivers are behind, until ctx ends. If it fails, it tells the receivers to drop what they have.
//
// A subscriber puts the stream together with a [Spool].
func (c *Client) SendStream(ctx context.Context, s Stream, content io.Reader) error {
	first, err := prepare(wsn.Message{Topic: s.Topic, Properties: s.Properties, Payload: Text("", "").Payload})
	if err = cmp.Or(err, checkIdentifier("name", s.Name)); err != nil {
		return err
	}
	id := rand.Text()
	send := func(ctx context.Context, payload wsn.Element) error {
		n := first
		n.Payload = payload
		return c.notify(ctx, []soap.Notification{n})
	}
	// The next is made while one is under way.
	var sending chan error
	sum, data := sha256.New(), make([]byte, fragmentBytes)
	for f := (fragment{Stream: id, Name: s.Name}); err == nil && f.SHA256 == ""; f.Offset += int64(len(f.data)) {
		f.data, err = fill(content, data)
		if sum.Write(f.data); err == io.EOF { //nolint:errorlint // A wrapped one is a failure.
			f.SHA256, err = hex.EncodeToString(sum.Sum(nil)), nil
		}
		payload := f.payload()
		if sending != nil {
			err, sending = cmp.Or(<-sending, err), nil
		}
		if err == nil {
			sent := make(chan error, 1)
			sending = sent
			go func() { sent <- send(ctx, payload) }()
		}
	}
	if sending != nil {
		err = <-sending
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = send(ctx, (&fragment{Stream: id, Aborted: true}).payload()) // or they give up in time
	}
	return err
}

// fill is io.ReadFull, but leaves the reader's error as it is: a download that breaks off must not pass for one that has ended.
func fill(r io.Reader, buffer []byte) (_ []byte, err error) {
	filled := 0
	for filled < len(buffer) && err == nil {
		var n int
		n, err = r.Read(buffer[filled:])
		filled += n
	}
	return buffer[:filled], err
}
