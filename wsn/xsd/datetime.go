package xsd

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// The range of times that every reader of a dateTime can be expected to take.
// The first is not the zero time.Time, which callers use to mean "never".
var (
	earliest = time.Date(1, time.January, 1, 0, 0, 0, 1, time.UTC)
	latest   = time.Date(9999, time.December, 31, 23, 59, 59, 999_999_999, time.UTC)
)

var dateTimeForm = regexp.MustCompile(
	`^(-)?(\d{4}|[1-9]\d{4,})-(\d\d)-(\d\d)T(\d\d):(\d\d):(\d\d)(\.\d+)?(?:Z|([+-])(\d\d):(\d\d))?$`)

// ParseDateTime reads an xsd:dateTime, with any white space around it, and
// returns it in UTC. No zone means UTC. A time outside the years 1 to 9999
// becomes the nearest one inside, and the result is never the zero time.
func ParseDateTime(text string) (time.Time, error) {
	text = trim(text)
	m := dateTimeForm.FindStringSubmatch(text)
	if m == nil {
		return time.Time{}, fmt.Errorf("%.80q is not an xsd:dateTime, such as 2030-01-31T12:00:00Z", text)
	}
	date, dateErr := readDate(m[1], m[2], m[3], m[4])
	clock, clockErr := readClock(m[5], m[6], m[7], m[8])
	offset, offsetErr := readOffset(m[9], m[10], m[11])
	if err := cmp.Or(dateErr, clockErr, offsetErr); err != nil {
		return time.Time{}, fmt.Errorf("%.80q is not an xsd:dateTime: %w", text, err)
	}
	return clamp(date.Add(clock - offset)), nil
}

// FormatDateTime writes t in UTC, to the millisecond.
func FormatDateTime(t time.Time) string {
	return clamp(t).Format("2006-01-02T15:04:05.999Z")
}

func readDate(sign, years, months, days string) (time.Time, error) {
	// The last four digits decide a leap year; of the rest it matters only that they are there.
	year := int(count(years[len(years)-4:]))
	if len(years) > 4 {
		year += 20_000
	}
	if sign == "-" {
		year = -year
	}
	month, dayOfMonth := time.Month(count(months)), int(count(days))
	if month < time.January || month > time.December || dayOfMonth < 1 || dayOfMonth > daysIn(year, month) {
		return time.Time{}, errors.New("there is no such day")
	}
	return time.Date(year, month, dayOfMonth, 0, 0, 0, 0, time.UTC), nil
}

func readClock(hours, minutes, seconds, fraction string) (time.Duration, error) {
	h, m, s := count(hours), count(minutes), count(seconds)
	endOfDay := h == 24 && m == 0 && s == 0 && strings.Trim(fraction, ".0") == ""
	if (h > 23 || m > 59 || s > 59) && !endOfDay {
		return 0, errors.New("there is no such time of day")
	}
	return time.Duration(h*hour+m*minute+s)*time.Second + time.Duration(nanos(fraction)), nil
}

func readOffset(sign, hours, minutes string) (time.Duration, error) {
	offset := time.Duration(count(hours)*hour+count(minutes)*minute) * time.Second
	if count(minutes) > 59 || offset > 14*time.Hour {
		return 0, errors.New("a zone lies between -14:00 and +14:00")
	}
	if sign == "-" {
		offset = -offset
	}
	return offset, nil
}

// daysIn also takes a month that lies beyond the year.
func daysIn(year int, month time.Month) int {
	return time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
}

func clamp(t time.Time) time.Time {
	switch {
	case t.Before(earliest):
		return earliest
	case t.After(latest):
		return latest
	}
	return t.UTC()
}
