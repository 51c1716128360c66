// Package usage has the report of stored bytes over time, for the admin API and
// Belfry's own tools. It is no part of the offered API.
package usage

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Report is the reply at /api/v1/usage.
type Report struct {
	// The period runs from From up to To, and may not be over yet.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// WholeFrom is set if some of the period before it has been forgotten.
	WholeFrom time.Time `json:"whole_from,omitzero"`
	Owners    []Line    `json:"owners"`
	Mailboxes []Line    `json:"mailboxes,omitzero"`
}

// Line is the storage of one subscription or PullPoint, or of all that an owner has.
type Line struct {
	Owner       string  `json:"owner"`
	Kind        string  `json:"kind,omitempty"`
	ID          string  `json:"id,omitempty"`
	Name        string  `json:"name,omitempty"`
	ByteSeconds float64 `json:"byte_seconds"`
}

// Whole returns an error if some of the period has been forgotten.
func (r *Report) Whole() error {
	if r.WholeFrom.IsZero() {
		return nil
	}
	return fmt.Errorf("some of the storage before %s has been forgotten: begin there", r.WholeFrom.Format(time.RFC3339))
}

// Sum sorts the mailboxes, and adds them up by owner.
func (r *Report) Sum() {
	r.Mailboxes, r.Owners = merge(r.Mailboxes), nil
	for _, line := range r.Mailboxes {
		r.Owners = append(r.Owners, Line{Owner: line.Owner, ByteSeconds: line.ByteSeconds})
	}
	r.Owners = merge(r.Owners)
}

// merge adds up equal lines. A name that is used again gives the same id to another mailbox.
func merge(lines []Line) []Line {
	order := func(a, b Line) int { return cmp.Or(cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.ID, b.ID)) }
	slices.SortFunc(lines, func(a, b Line) int { return cmp.Or(order(a, b), cmp.Compare(a.ByteSeconds, b.ByteSeconds)) })
	merged := []Line{}
	for _, line := range lines {
		if last := len(merged) - 1; last >= 0 && order(merged[last], line) == 0 {
			merged[last].ByteSeconds += line.ByteSeconds
		} else {
			merged = append(merged, line)
		}
	}
	for i := range merged { // the meters count milliseconds, and the rest is rounding
		merged[i].ByteSeconds = math.Round(merged[i].ByteSeconds*1000) / 1000
	}
	return merged
}

// WriteCSV writes the mailboxes, or the owners if it has no list of those.
func (r *Report) WriteCSV(w io.Writer) error {
	lines, table := r.Mailboxes, csv.NewWriter(w)
	if lines == nil {
		lines = r.Owners
	}
	from, to := r.From.Format(time.RFC3339), r.To.Format(time.RFC3339)
	_ = table.Write([]string{"from", "to", "owner", "kind", "id", "name", "byte_seconds"}) // Error has it too
	for _, l := range lines {
		_ = table.Write([]string{from, to, asText(l.Owner), l.Kind, l.ID, asText(l.Name), strconv.FormatFloat(l.ByteSeconds, 'f', -1, 64)})
	}
	table.Flush()
	return table.Error()
}

// spelledValue matches the dates and truth values that begin with a letter.
var spelledValue = regexp.MustCompile(`(?i)^((true|false)\s*$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-./ ]*\d)`)

// asText puts an apostrophe before whatever a spreadsheet might take for a formula, a number or a date.
// Some split cells at a semicolon or a tab, so what follows one gets it too.
func asText(cell string) string {
	var text strings.Builder
	if spelledValue.MatchString(cell) {
		text.WriteByte('\'')
	}
	begins := true
	for _, r := range cell {
		if begins && !unicode.IsLetter(r) {
			text.WriteByte('\'')
		}
		text.WriteRune(r)
		begins = strings.ContainsRune(";\t\r\n", r)
	}
	return text.String()
}
