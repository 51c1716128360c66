// Package xsd reads and writes the durations and times of XML Schema, whose
// forms the time package does not cover. It is Belfry's own, and no part of the
// offered API.
package xsd

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Duration is an xsd:duration: a number of months, whose length depends on when
// they start, and a number of seconds. Equal durations compare equal.
type Duration struct {
	// The fields never differ in sign.
	months, seconds, nanos int64
}

const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour

	// Longer durations are cut to these, which reach past any dateTime.
	maxMonths  = 10_000 * 12
	maxSeconds = 10_000 * 366 * day
)

var durationForm = regexp.MustCompile(
	`^(-)?P(?:(\d+)Y)?(?:(\d+)M)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(?:(\d+)(\.\d*)?|(\.\d+))S)?)?$`)

// ParseDuration reads a duration such as "PT10M" or "-P1Y2M3DT4H5M6.7S", with
// any white space around it. It drops what is finer than a nanosecond, and cuts
// months and seconds to 10,000 years each.
func ParseDuration(text string) (Duration, error) {
	text = trim(text)
	m := durationForm.FindStringSubmatch(text)
	if m == nil || strings.HasSuffix(text, "P") || strings.HasSuffix(text, "T") {
		return Duration{}, fmt.Errorf("%.80q is not an xsd:duration, such as PT10M or P1DT12H", text)
	}
	d := Duration{
		months:  min(count(m[2])*12+count(m[3]), maxMonths),
		seconds: min(count(m[4])*day+count(m[5])*hour+count(m[6])*minute+count(m[7]), maxSeconds),
		nanos:   nanos(m[8] + m[9]),
	}
	if m[1] == "-" {
		d = d.negated()
	}
	return d, nil
}

// DurationOf returns the duration that is exactly as long as d.
func DurationOf(d time.Duration) Duration {
	return Duration{seconds: int64(d / time.Second), nanos: int64(d % time.Second)}
}

// String writes the duration in its canonical form.
func (d Duration) String() string {
	switch {
	case d == Duration{}:
		return "PT0S"
	case d.months < 0 || d.seconds < 0 || d.nanos < 0:
		return "-" + d.negated().String()
	}
	date := part(d.months/12, "Y") + part(d.months%12, "M") + part(d.seconds/day, "D")
	clock := part(d.seconds%day/hour, "H") + part(d.seconds%hour/minute, "M")
	if d.nanos == 0 {
		clock += part(d.seconds%minute, "S")
	} else {
		clock += strings.TrimRight(fmt.Sprintf("%d.%09d", d.seconds%minute, d.nanos), "0") + "S"
	}
	return strings.TrimSuffix("P"+date+"T"+clock, "T")
}

// AddTo returns t plus the duration, in UTC, and no further than the years 1 to
// 9999. Months come first, and keep the day where they can: one month after
// January 31 is the last day of February.
func (d Duration) AddTo(t time.Time) time.Time {
	// The calendar is that of t's offset; XML Schema knows no summer time.
	_, offset := t.Zone()
	t = t.In(time.FixedZone("", offset))
	year, month, dayOfMonth := t.Date()
	month += time.Month(d.months)
	t = t.AddDate(0, int(d.months), min(0, daysIn(year, month)-dayOfMonth))
	return clamp(time.Unix(t.Unix()+d.seconds, int64(t.Nanosecond())+d.nanos))
}

// Fixed returns the duration's length if a month is 30 days, or the nearest
// length that a time.Duration can hold.
func (d Duration) Fixed() time.Duration {
	return time.Unix(d.months*30*day+d.seconds, d.nanos).Sub(time.Unix(0, 0))
}

func (d Duration) negated() Duration { return Duration{-d.months, -d.seconds, -d.nanos} }

func part(n int64, unit string) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(n, 10) + unit
}

// count reads digits, and stops growing long before a sum of days could overflow.
func count(digits string) int64 {
	var n int64
	for _, digit := range digits {
		n = min(n*10+int64(digit-'0'), maxSeconds)
	}
	return n
}

// nanos reads a fraction of a second such as ".25".
func nanos(fraction string) int64 {
	return count((strings.TrimPrefix(fraction, ".") + "000000000")[:9])
}

func trim(text string) string { return strings.Trim(text, " \t\r\n") }
