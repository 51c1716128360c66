package buffers

import (
	"bytes"
	"compress/gzip"
	"io"
	"sync"
)

var packers = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // which is a level
	return w
}}

// Gzip returns some bytes compressed. The memory for that is borrowed, since it is far more than most results.
func Gzip(plain []byte) []byte {
	packed, w := bytes.NewBuffer(make([]byte, 0, len(plain)/4)), packers.Get().(*gzip.Writer)
	defer packers.Put(w)
	w.Reset(packed)
	_, _ = w.Write(plain) // a buffer takes all
	_ = w.Close()
	return packed.Bytes()
}

// Gunzip is the inverse, for what Belfry has compressed itself: it sets no bound.
func Gunzip(packed []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}
