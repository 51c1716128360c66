package sdk

import (
	"bytes"
	"testing"
)

func FuzzReadFragment(f *testing.F) {
	f.Add((&fragment{Stream: "s", Name: `a">b`, Offset: 3, SHA256: "x", data: bytes.Repeat([]byte("a"), 200)}).payload().XML)
	f.Add((&fragment{Stream: "s", Aborted: true}).payload().XML)
	f.Fuzz(func(t *testing.T, payload []byte) {
		read, err := readFragment(payload)
		if err != nil {
			return
		}
		if again, err := readFragment(read.payload().XML); err != nil || again.Offset != read.Offset || !bytes.Equal(again.data, read.data) {
			t.Errorf("%+v has become %+v: %v", read, again, err)
		}
	})
}
