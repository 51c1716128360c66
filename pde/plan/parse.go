package plan

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/belfry-mq/belfry/wsn/units"
)

// ParseTime reads a duration, such as 12ms, or a number of seconds.
func ParseTime(text string) (time.Duration, error) { return parseTime(text, time.Second) }

var spaceBeforeUnit = regexp.MustCompile(`(\d)\p{Zs}+(\pL)`)

// parseTime takes a bare number to be in a unit.
func parseTime(text string, unit time.Duration) (time.Duration, error) {
	if n, ok := units.Amount(text, units.Unit{Size: float64(unit)}); ok {
		return time.Duration(n), nil
	}
	d, err := units.ParseDuration(spaceBeforeUnit.ReplaceAllString(strings.ToLower(text), "$1$2"))
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a time, such as 0.25 (seconds), 12ms or 7d", text)
	}
	return d, nil
}

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// A comma that may as well stand for thousands, and one that cannot.
	groupingComma = regexp.MustCompile(`^[1-9]\d{0,2},\d{3}(\D|$)`)
	decimalComma  = regexp.MustCompile(`^\d+,\d+([eE][-+]?\d+)?\p{Zs}*\pL*$`)
	severalFields = regexp.MustCompile(`[;\t]|\d[" ]*,[" ]*\S|\d +\d`)
)

// ParseTimes reads one time from each line, and returns them in seconds. Comments and empty lines are skipped,
// and so are headings above the first time; a unit that is named up there is that of the bare numbers.
func ParseTimes(text string) ([]float64, error) {
	f := timesFile{unit: time.Second}
	for i, line := range strings.Split(lineEnds.Replace(text), "\n") {
		if err := f.read(i+1, line); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	if len(f.seconds) == 0 {
		return nil, errors.New("it has no times: write one on each line, such as 0.012 or 12ms")
	}
	if f.doubt != nil && !f.decimalCommas {
		return nil, f.doubt
	}
	return f.seconds, nil
}

type timesFile struct {
	seconds []float64
	unit    time.Duration
	// columns says that the last heading has several, so that a comma is no decimal one.
	columns bool
	// doubt is about a comma, and void if another line shows the file to have decimalCommas.
	doubt         error
	decimalCommas bool
}

func (f *timesFile) read(number int, line string) error {
	line, comment, _ := strings.Cut(line, "#")
	if len(f.seconds) == 0 && strings.TrimSpace(line) == "" {
		f.findUnit(comment)
	}
	// A spreadsheet adds quotes, and separators for its empty cells.
	cell := strings.TrimFunc(line, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;"'`, r) })
	if cell == "" {
		return nil
	}
	if len(f.seconds) == 0 && isHeading(cell) {
		f.findUnit(cell)
		f.columns = strings.Contains(cell, ",")
		return nil
	}
	if decimalComma.MatchString(cell) && !f.columns {
		if !groupingComma.MatchString(cell) {
			f.decimalCommas = true
		} else if f.doubt == nil {
			f.doubt = fmt.Errorf("line %d: the comma in %.40q may stand for thousands or for a decimal point: write a point, or leave it out", number, cell)
		}
		cell = strings.Replace(cell, ",", ".", 1)
	}
	d, err := parseTime(cell, f.unit)
	if err != nil && severalFields.MatchString(cell) {
		return fmt.Errorf("%.40q has more than one value: keep only the column of times", cell)
	}
	f.seconds = append(f.seconds, d.Seconds())
	return err
}

// isHeading is false for a time that is merely wrong, such as NaN or -1.
func isHeading(cell string) bool {
	_, err := strconv.ParseFloat(cell, 64)
	return err != nil && strings.IndexFunc(cell, unicode.IsLetter) >= 0 && !strings.ContainsAny(cell[:1], "0123456789+-.")
}

var unitNames = map[time.Duration]string{
	time.Nanosecond:  " ns nsec nanos nanosecond nanoseconds ",
	time.Microsecond: " us µs μs usec micros microsecond microseconds ",
	time.Millisecond: " ms msec msecs millis millisecond milliseconds ",
	time.Second:      " s sec secs second seconds ",
}

// words also finds the two in latencyMs, but no unit in "every 5ms" or "Ann's".
var words = regexp.MustCompile(`(?:\d ?|')?(?:\p{Lu}?\p{Ll}+|\p{Lu}+)`)

func (f *timesFile) findUnit(heading string) {
	for _, word := range words.FindAllString(heading, -1) {
		for unit, names := range unitNames {
			if strings.Contains(names, " "+strings.ToLower(word)+" ") {
				f.unit = unit
			}
		}
	}
}
