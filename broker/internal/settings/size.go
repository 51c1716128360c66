package settings

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

type unit struct {
	name string
	size float64
}

// sizeUnits has the largest binary unit first, and a suffix after every name
// that ends in it.
var sizeUnits = []unit{
	{"TiB", 1 << 40}, {"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10},
	{"TB", 1e12}, {"GB", 1e9}, {"MB", 1e6}, {"kB", 1e3}, {"B", 1}, {"", 1},
}

// ParseSize reads a number of bytes, such as 4096, 16MiB or 1.5 GB.
func ParseSize(text string) (int64, error) {
	size, ok := parseAmount(text, sizeUnits)
	if !ok {
		return 0, fmt.Errorf("%q is not a size, such as 512KiB, 16MiB or 2GB", text)
	}
	return size, nil
}

// FormatSize writes a size in the largest binary unit that divides it.
func FormatSize(size int64) string {
	for _, u := range sizeUnits[:4] {
		if size != 0 && size%int64(u.size) == 0 {
			return strconv.FormatInt(size/int64(u.size), 10) + u.name
		}
	}
	return strconv.FormatInt(size, 10)
}

// parseDuration is time.ParseDuration, and also reads whole or broken days.
func parseDuration(text string) (time.Duration, error) {
	if days, ok := parseAmount(text, []unit{{"d", float64(24 * time.Hour)}}); ok {
		return time.Duration(days), nil
	}
	d, err := time.ParseDuration(strings.TrimSpace(text))
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a duration, such as 90s, 12h or 7d", text)
	}
	return d, nil
}

// parseAmount reads a number that is not negative, and one of units after it.
func parseAmount(text string, units []unit) (int64, bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	for _, u := range units {
		if number, ok := strings.CutSuffix(text, strings.ToLower(u.name)); ok {
			n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
			n = math.Ceil(n * u.size)
			return int64(n), err == nil && n >= 0 && n < math.MaxInt64
		}
	}
	return 0, false
}
