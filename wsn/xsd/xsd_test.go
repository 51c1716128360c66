package xsd

import (
	"cmp"
	"math"
	"strings"
	"testing"
	"time"
)

func duration(t *testing.T, text string) Duration {
	t.Helper()
	d, err := ParseDuration(text)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestDurationsAreWrittenCanonically(t *testing.T) {
	for text, want := range map[string]string{
		"P1Y2M3DT4H5M6.7S":           "P1Y2M3DT4H5M6.7S",
		" \n-PT1S\t":                 "-PT1S",
		"-P0D":                       "PT0S",
		"P14M":                       "P1Y2M",
		"PT90000S":                   "P1DT1H",
		"PT10.50S":                   "PT10.5S",
		"PT.5S":                      "PT0.5S",
		"PT1.S":                      "PT1S",
		"PT0.1234567891S":            "PT0.123456789S",
		"P99999999999999999999999Y":  "P10000Y",
		"-P99999999999999999999999D": "-P3660000D",
		"P1DT":                       "",
		"":                           "",
		"P":                          "",
		"PT":                         "",
		"P1S":                        "",
		"P1M1Y":                      "",
		"P-1D":                       "",
		"+P1D":                       "",
		"P1.5D":                      "",
		"PT.S":                       "",
		"P1W":                        "",
		"10m":                        "",
	} {
		d, err := ParseDuration(text)
		if (err != nil) != (want == "") || (err == nil && d.String() != want) {
			t.Errorf("%q: got %s, %v; want %q", text, d, err, want)
		}
	}
}

func TestAddTo(t *testing.T) {
	for _, test := range []struct{ start, add, want string }{
		{"2000-01-12T12:13:14Z", "P1Y3M5DT7H10M3.3S", "2001-04-17T19:23:17.3Z"},
		{"2024-01-31T00:00:00Z", "P1M", "2024-02-29T00:00:00Z"},
		{"2023-01-31T00:00:00Z", "P1M1D", "2023-03-01T00:00:00Z"},
		{"2024-03-31T00:00:00Z", "-P13M", "2023-02-28T00:00:00Z"},
		{"2024-03-01T01:00:00+02:00", "P1M", "2024-03-31T23:00:00Z"},
		{"2024-01-01T00:00:00Z", "-PT0.5S", "2023-12-31T23:59:59.5Z"},
		{"2024-01-01T00:00:00Z", "P146097D", "2424-01-01T00:00:00Z"},
		{"2024-01-01T00:00:00Z", "P99999Y99999999999999999999D", "9999-12-31T23:59:59.999Z"},
		{"2024-01-01T00:00:00Z", "-P99999Y", "0001-01-01T00:00:00Z"},
	} {
		start, err := time.Parse(time.RFC3339, test.start)
		if err != nil {
			t.Fatal(err)
		}
		if got := duration(t, test.add).AddTo(start); FormatDateTime(got) != test.want || got.IsZero() {
			t.Errorf("%s + %s = %v, want %s", test.start, test.add, got, test.want)
		}
	}
}

func TestFixed(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"P1M1DT0.5S": 31*24*time.Hour + 500*time.Millisecond,
		"-PT1.5S":    -1500 * time.Millisecond,
		"P300Y":      math.MaxInt64,
		"-P300Y":     math.MinInt64,
	} {
		if got := duration(t, text).Fixed(); got != want {
			t.Errorf("%s lasts %v, want %v", text, got, want)
		}
	}
}

func TestDurationOfLosesNothing(t *testing.T) {
	for _, want := range []time.Duration{0, 1, -1, 90 * time.Minute, math.MaxInt64, math.MinInt64} {
		if got := duration(t, DurationOf(want).String()).Fixed(); got != want {
			t.Errorf("%v came back as %v", want, got)
		}
	}
}

func TestParseDateTime(t *testing.T) {
	for text, want := range map[string]string{
		" 2030-01-31T12:00:00Z\n":            "2030-01-31T12:00:00Z",
		"2030-01-31T12:00:00":                "2030-01-31T12:00:00Z",
		"2030-01-31T12:00:00+05:45":          "2030-01-31T06:15:00Z",
		"2030-01-31T12:00:00-14:00":          "2030-02-01T02:00:00Z",
		"2030-12-31T24:00:00.000Z":           "2031-01-01T00:00:00Z",
		"2030-01-31T12:00:00.1234567891234Z": "2030-01-31T12:00:00.123456789Z",
		"2028-02-29T00:00:00Z":               "2028-02-29T00:00:00Z",
		"292278994-08-17T07:12:55.807Z":      "9999-12-31T23:59:59.999999999Z",
		"-0044-03-15T00:00:00Z":              "0001-01-01T00:00:00.000000001Z",
		"0001-01-01T00:00:00Z":               "0001-01-01T00:00:00.000000001Z",
	} {
		if got, err := ParseDateTime(text); err != nil || got.Format(time.RFC3339Nano) != want {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestBadDateTimesNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"2030-01-31":                "such as",
		"2030-01-31 12:00:00":       "such as",
		"2030-01-31T12:00:00.Z":     "such as",
		"02030-01-31T12:00:00Z":     "such as",
		"2030-02-29T12:00:00Z":      "no such day",
		"2030-13-01T12:00:00Z":      "no such day",
		"2030-01-00T12:00:00Z":      "no such day",
		"2030-01-31T24:00:00.1Z":    "no such time",
		"2030-01-31T12:60:00Z":      "no such time",
		"2030-01-31T12:00:60Z":      "no such time",
		"2030-01-31T12:00:00+14:01": "zone",
		"2030-01-31T12:00:00+01:60": "zone",
	} {
		if _, err := ParseDateTime(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestFormatDateTime(t *testing.T) {
	for nanos, want := range map[int]string{
		0:           "2030-01-31T11:00:00Z",
		999_999:     "2030-01-31T11:00:00Z",
		120_000_000: "2030-01-31T11:00:00.12Z",
		999_999_999: "2030-01-31T11:00:00.999Z",
	} {
		if got := FormatDateTime(time.Date(2030, 1, 31, 12, 0, 0, nanos, time.FixedZone("", 3600))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func FuzzParseDuration(f *testing.F) {
	for _, seed := range []string{"P1Y2M3DT4H5M6.7S", "-PT.5S", "P99999999999999999999D"} {
		f.Add(seed)
	}
	start := time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseDuration(text)
		if err != nil {
			return
		}
		if again := duration(t, d.String()); again != d {
			t.Errorf("%s came back as %s", d, again)
		}
		if end := d.AddTo(start); end.Compare(start) != cmp.Compare(d.Fixed(), 0) {
			t.Errorf("%s lasts %v but leads to %v", d, d.Fixed(), end)
		}
	})
}

func FuzzParseDateTime(f *testing.F) {
	for _, seed := range []string{"2030-01-31T12:00:00.5+01:00", "2030-12-31T24:00:00", "-12345-01-01T00:00:00Z"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseDateTime(text)
		if err != nil {
			return
		}
		if want, err := time.Parse(time.RFC3339, text); err == nil && !got.Equal(clamp(want)) {
			t.Errorf("got %v, and the time package %v", got, want)
		}
		if again, err := ParseDateTime(FormatDateTime(got)); err != nil || got.Sub(again).Abs() >= time.Millisecond {
			t.Errorf("%v came back as %v, %v", got, again, err)
		}
	})
}
