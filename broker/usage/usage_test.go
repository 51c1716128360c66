package usage

import (
	"strings"
	"testing"
	"time"
)

var now = time.Date(2027, 3, 31, 23, 20, 0, 0, time.UTC)

func TestPeriods(t *testing.T) {
	for given, want := range map[[2]string]string{
		{"", ""}:                                 "2027-03-01T00 2027-04-01T00",
		{"", "2027-02"}:                          "2027-01-01T00 2027-02-01T00",
		{" 2027-01-31 ", "2027-02-01 08:00"}:     "2027-01-31T00 2027-02-01T08",
		{"2027-01-31T08:30:00 05:30", "2027-03"}: "2027-01-31T03 2027-03-01T00",
		{"2027-01-31T08:00:00+05:30", ""}:        "whole hours",
		{"2027-02", "2027-02"}:                   "empty",
		{"01/02/2027", ""}:                       "not a month",
	} {
		from, to, err := ParsePeriod(given[0], given[1], now)
		got := from.Format("2006-01-02T15 ") + to.Format("2006-01-02T15")
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q is %s, want %s", given, got, want)
		}
	}
}

func FuzzPeriod(f *testing.F) {
	f.Add("2027-01", "2027-02-01T08:00+01:00")
	f.Fuzz(func(t *testing.T, fromText, toText string) {
		from, to, err := ParsePeriod(fromText, toText, now)
		if err == nil && (!from.Before(to) || from.Unix()%3600 != 0 || to.Unix()%3600 != 0) {
			t.Errorf("%q to %q is %v to %v", fromText, toText, from, to)
		}
	})
}

func TestCellsStayText(t *testing.T) {
	for cell, want := range map[string]string{"billing": "billing", "=1+1": "'=1+1", "@a": "'@a", "-2": "'-2", "007": "'007", "a;=b": "a;'=b", "\t=b": "'\t'=b", "Ärzte": "Ärzte",
		"Jan-1": "'Jan-1", "Dec 25": "'Dec 25", "TRUE": "'TRUE", "marketing": "marketing",
	} {
		if got := asText(cell); got != want {
			t.Errorf("%q is written as %q, want %q", cell, got, want)
		}
	}
}
