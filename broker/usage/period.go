package usage

import (
	"fmt"
	"strings"
	"time"
)

// ParsePeriod reads the ends of one, as months, days or whole hours. An empty from is the
// start of the month that the period ends in, and an empty to the end of the present hour.
func ParsePeriod(fromText, toText string, now time.Time) (from, to time.Time, err error) {
	if to, err = parseEnd("to", toText, now.UTC().Truncate(time.Hour).Add(time.Hour)); err != nil {
		return from, to, err
	}
	last := to.Add(-time.Hour)
	if from, err = parseEnd("from", fromText, time.Date(last.Year(), last.Month(), 1, 0, 0, 0, 0, time.UTC)); err == nil && !from.Before(to) {
		err = fmt.Errorf("the period from %s up to %s is empty: its end is not part of it", from.Format(time.RFC3339), to.Format(time.RFC3339))
	}
	return from, to, err
}

func parseEnd(name, text string, otherwise time.Time) (time.Time, error) {
	if text = strings.TrimSpace(text); text == "" {
		return otherwise, nil
	}
	for _, layout := range []string{"2006-01", time.DateOnly, "2006-01-02T15:04", "2006-01-02 15:04", "2006-01-02T15:04:05", time.DateTime, "2006-01-02T15:04Z07:00", time.RFC3339} {
		t, err := time.Parse(layout, text)
		if err != nil && strings.Contains(text, "T") { // a plus that was not escaped in a URL
			t, err = time.Parse(layout, strings.Replace(text, " ", "+", 1))
		}
		if t = t.UTC(); err != nil || t.Year() < 1970 || t.Year() > 9999 {
			continue
		} else if !t.Truncate(time.Hour).Equal(t) {
			return t, fmt.Errorf("%s is %s, but storage is metered by whole hours of UTC", name, t.Format(time.RFC3339Nano))
		}
		return t, nil
	}
	return time.Time{}, fmt.Errorf("%s is %.40q, and not a month, a day or an hour, such as 2027-01, 2027-01-31 or 2027-01-31T08:00Z", name, text)
}
