package buffers

import (
	"bytes"
	"compress/gzip"
	"io"
	"sync"
)

var usual, hasty = packersAt(gzip.DefaultCompression), packersAt(gzip.BestSpeed)

// packersAt lends the memory for compressing, which is far more than most results.
func packersAt(level int) *sync.Pool {
	return &sync.Pool{New: func() any {
		w, _ := gzip.NewWriterLevel(nil, level) // which is a level
		return w
	}}
}

// Gzip returns some bytes compressed.
func Gzip(plain []byte) []byte { return pack(usual, plain) }

// GzipFast is Gzip for where time counts for more than size.
func GzipFast(plain []byte) []byte { return pack(hasty, plain) }

func pack(packers *sync.Pool, plain []byte) []byte {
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
