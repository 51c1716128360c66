// Package units reads and writes amounts with units, for flags, settings and rules.
// It is Belfry's own, and no part of the offered API.
package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Unit is a name, and how much one of it is.
type Unit struct {
	Name string
	Size float64
}

// byteUnits has the largest binary unit first, and a suffix after every name
// that ends in it.
var byteUnits = []Unit{
	{"TiB", 1 << 40}, {"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10},
	{"TB", 1e12}, {"GB", 1e9}, {"MB", 1e6}, {"kB", 1e3}, {"B", 1}, {"", 1},
}

// Bytes is a number of bytes. A pointer to it is the value of a flag.
type Bytes int64

// Set reads a size such as 4096, 16MiB or 1.5 GB.
func (b *Bytes) Set(text string) error {
	size, ok := Amount(text, byteUnits...)
	if !ok {
		return fmt.Errorf("%q is not a size, such as 512KiB, 16MiB or 2GB", text)
	}
	*b = Bytes(size)
	return nil
}

// String writes the size in the largest binary unit that divides it.
func (b Bytes) String() string {
	for _, u := range byteUnits[:4] {
		if b != 0 && b%Bytes(u.Size) == 0 {
			return strconv.FormatInt(int64(b)/int64(u.Size), 10) + u.Name
		}
	}
	return strconv.FormatInt(int64(b), 10)
}

// Type names the value in a command's help.
func (Bytes) Type() string { return "size" }

// Quota is a size past which messages are evicted, so that a forgotten unit would lose them.
type Quota Bytes

// Set refuses a small number that has no unit.
func (q *Quota) Set(text string) error {
	if size, bare := Amount(text, Unit{"", 1}); bare && size > 0 && size < 1e6 {
		return fmt.Errorf("%q is too small to go without a unit, as in %[2]dMiB or %[2]dB", text, size)
	}
	return (*Bytes)(q).Set(text)
}

func (q Quota) String() string { return Bytes(q).String() }

// Type names the value in a command's help.
func (Quota) Type() string { return "size" }

var truths = map[string]bool{"true": true, "yes": true, "on": true, "1": true, "false": false, "no": false, "off": false, "0": false}

// ParseSwitch takes the words that people write for true and false.
func ParseSwitch(text string) (bool, error) {
	truth, ok := truths[strings.ToLower(strings.TrimSpace(text))]
	if !ok {
		return false, fmt.Errorf("%.40q is neither true nor false", text)
	}
	return truth, nil
}

// ParseDuration is time.ParseDuration for what is not negative, and also reads whole or broken days.
func ParseDuration(text string) (time.Duration, error) {
	if days, ok := Amount(text, Unit{"d", float64(24 * time.Hour)}); ok {
		return time.Duration(days), nil
	}
	d, err := time.ParseDuration(strings.TrimSpace(text))
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a duration, such as 90s, 12h or 7d", text)
	}
	return d, nil
}

// Amount reads a number that is not negative, and one of units after it.
func Amount(text string, units ...Unit) (int64, bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	for _, u := range units {
		if number, ok := strings.CutSuffix(text, strings.ToLower(u.Name)); ok {
			n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
			n = math.Ceil(n * u.Size)
			return int64(n), err == nil && n >= 0 && n < math.MaxInt64
		}
	}
	return 0, false
}

// Duration is a flag's value that ParseDuration reads.
type Duration time.Duration

// Set implements pflag.Value.
func (d *Duration) Set(text string) error {
	parsed, err := ParseDuration(text)
	*d = Duration(parsed)
	return err
}

func (d Duration) String() string {
	if d == 0 {
		return "0" // which help does not show as a default
	}
	return time.Duration(d).String()
}

// Type implements pflag.Value.
func (Duration) Type() string { return "duration" }
