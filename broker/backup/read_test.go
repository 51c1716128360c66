package backup

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/store"
)

// sample returns a small file, which ends with a failure if there is one.
func sample(t testing.TB, format uint32, failure error) []byte {
	roster := &manager.Roster{Overlay: "o", Groups: []*manager.Group{
		{Name: "o-1"}, {Name: "o-2", Kind: manager.Kind_KIND_HOME, Cluster: "a"}, {Name: "o-3", Kind: manager.Kind_KIND_GATEWAY, Cluster: "a"},
	}}
	header := &Header{Format: format, State: &manager.State{Roster: roster}, Shards: []*Shard{{Index: 9, Messages: 2}, {Index: 5, Messages: 1}}}
	var file bytes.Buffer
	w, err := newWriter(&file, header)
	if err != nil {
		t.Fatal(err)
	}
	for _, g := range header.groups() {
		_ = w.write(&Record_Begin{g.Name})
		_, _ = io.WriteString(packer{w.to}, "the state of "+g.Name)
	}
	_ = w.end(failure)
	return file.Bytes()
}

func verify(file []byte) (Summary, error) {
	return Verify(context.Background(), bytes.NewReader(file), func(Progress) {})
}

func TestEveryFlippedBitAndEveryCutIsNoticed(t *testing.T) {
	file := sample(t, store.Format, nil)
	if summary, err := verify(file); err != nil || summary.Messages != 3 || summary.Bytes != int64(len(file)) {
		t.Fatalf("%+v: %v", summary, err)
	}
	for at := range file {
		if _, err := verify(file[:at]); !errors.Is(err, ErrTruncated) && (at > len(magic) || err == nil) {
			t.Errorf("cut to %d bytes: %v", at, err)
		}
		for bit := range 8 {
			flipped := slices.Clone(file)
			flipped[at] ^= 1 << bit
			if _, err := verify(flipped); err == nil {
				t.Errorf("bit %d of byte %d does not count", bit, at)
			}
		}
	}
}

func TestARefusalNamesItsCause(t *testing.T) {
	file := sample(t, store.Format, nil)
	for cause, content := range map[string][]byte{
		"something follows its end": slices.Concat(file, file),
		"its data has format 99":    sample(t, 99, nil),
		"the home o-2 is gone":      sample(t, store.Format, errors.New("the home o-2 is gone")),
		"is damaged":                bytes.Replace(file, []byte("\n"), []byte("\r\n"), 1),
		"no backup":                 []byte("<xml/>"),
	} {
		if _, err := verify(content); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func FuzzReader(f *testing.F) {
	whole := sample(f, store.Format, nil)
	f.Add(whole)
	f.Add(sample(f, store.Format, errors.New("failed")))
	f.Fuzz(func(t *testing.T, file []byte) {
		if _, err := verify(file); err == nil && !bytes.Equal(file, whole) {
			t.Errorf("a file has passed that nobody has summed: %q", file)
		}
		// A restore from a pipe plans by the header before it has seen the sum.
		if r, err := newReader(t.Context(), bytes.NewReader(file), func(Progress) {}); err == nil {
			for _, g := range r.header.State.Restored("n", manager.Policy{Managers: 3, Backups: 2}).Roster.Groups {
				if !strings.HasPrefix(g.Founder, "n.") {
					t.Errorf("%v has no founder", g)
				}
			}
		}
	})
}
