package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
)

func TestOnlyLongWorkShowsProgress(t *testing.T) {
	for taken, want := range map[time.Duration]string{0: "", time.Minute: "Made 3 of 9 (1m0s)\n"} {
		var log strings.Builder
		p := progressLine{began: time.Now().Add(-taken)}
		p.set("Made %d of %d", 3, 9)
		p.during(&log)()
		if p.during(&log)(); log.String() != want {
			t.Errorf("after %v: %q", taken, &log)
		}
	}
}

func TestPrintableJSONMeansTheSame(t *testing.T) {
	const text = "é\x1b\x7f\u009b\u202e\U000e0001"
	doc, _ := json.Marshal(text)
	shown, read := printableJSON(string(doc)), ""
	if err := json.Unmarshal([]byte(shown), &read); err != nil || read != text || printable(shown) != shown {
		t.Errorf("%q: %v", shown, err)
	}
}
