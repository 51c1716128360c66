package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// printColumns aligns rows. It shows each cell as text, and an empty one as a dash.
func printColumns(w io.Writer, rows [][]any) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, value := range row {
			cells[i] = cmp.Or(printable(textOf(value)), "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

func textOf(value any) string {
	switch value := value.(type) {
	case []string:
		return strings.Join(value, ", ")
	case bool:
		if value {
			return "yes"
		}
		return ""
	case time.Time:
		if value.IsZero() {
			return ""
		} else if value.After(time.Now()) {
			return fmt.Sprintf("%s (in %s)", value.Format(time.RFC3339), roughly(time.Until(value)))
		}
		return fmt.Sprintf("%s (%s ago)", value.Format(time.RFC3339), ageOf(value))
	}
	return fmt.Sprint(value)
}

// listView is how a list is shown to people.
type listView[T any] struct {
	// none is said of an empty list, and header has commas between the columns.
	none, header string
	row          func(T) []any
}

// print shows the items, also those that have come before an error, which it returns.
func (v listView[T]) print(o *operator, items []T, err error) error {
	if err != nil && len(items) == 0 {
		return err
	}
	return errors.Join(err, o.show(items, func() error {
		if len(items) == 0 {
			o.remark("%s", v.none)
			return nil
		}
		rows := [][]any{nil}
		for name := range strings.SplitSeq(v.header, ",") {
			rows[0] = append(rows[0], name)
		}
		for _, item := range items {
			rows = append(rows, v.row(item))
		}
		return printColumns(o.cmd.OutOrStdout(), rows)
	}))
}

// list fetches a whole list, and prints it.
func (v listView[T]) list(o *operator, path string, query url.Values) error {
	items, err := fetchAll[T](o, http.MethodGet, path, query, 0)
	return v.print(o, items, err)
}

// details prints one thing as rows of a name and a value, but for those that are empty.
func (o *operator) details(document any, rows [][]any) error {
	return o.show(document, func() error {
		return printColumns(o.cmd.OutOrStdout(), slices.DeleteFunc(rows, func(row []any) bool { return textOf(row[1]) == "" }))
	})
}

func ageOf(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return roughly(time.Since(t))
}

func roughly(d time.Duration) string {
	switch {
	case d >= 48*time.Hour:
		return fmt.Sprintf("%dd", d/(24*time.Hour))
	case d >= 2*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d >= 2*time.Minute:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return fmt.Sprintf("%ds", max(d, 0)/time.Second)
}

// shortened makes text fit a column.
func shortened(text string) string {
	const most = 80
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if len(runes) > most {
		runes = append(runes[:most-1], '…')
	}
	return string(runes)
}
