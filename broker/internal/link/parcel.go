package link

import (
	"sync"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/store"
)

// Both are made when they are first needed, since most nodes never are a head among several.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false)) // TLS has checked it
		store.Must(err)
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, err := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(1<<30)) // as large as a frame may be
		store.Must(err)
		return d
	})
)

// pack compresses a batch as a whole, so that what its messages have in common travels once.
func pack(b *exchange.Batch, compress bool) *Parcel {
	if !compress {
		return &Parcel{Packed: &Parcel_Plain{b}}
	}
	return &Parcel{Packed: &Parcel_Zstd{encoder().EncodeAll(store.Encode(b), nil)}}
}

func (x *Parcel) unpack() (*exchange.Batch, error) {
	if b := x.GetPlain(); b != nil {
		return b, nil
	}
	data, err := decoder().DecodeAll(x.GetZstd(), nil)
	if err != nil {
		return nil, err
	}
	b := new(exchange.Batch)
	return b, proto.Unmarshal(data, b)
}
