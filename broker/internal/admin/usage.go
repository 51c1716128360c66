package admin

import (
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/relay"
	"github.com/belfry-mq/belfry/broker/usage"
)

// usage fails if any home does, since a bill with a part missing would look like a whole one.
func (a api) usage(r *http.Request) (any, error) {
	from, to, err := usage.ParsePeriod(r.FormValue("from"), r.FormValue("to"), a.Now())
	if err != nil {
		return nil, problem{err, http.StatusBadRequest}
	}
	atHome := func(h *home.Home, _ *http.Request) (any, error) { return usageAt(h, from, to), nil }
	if relay.Arrived(r.Context()) {
		return a.ask("", r, atHome)
	}
	format, by := r.FormValue("format"), r.FormValue("by")
	if !slices.Contains([]string{"", "json", "csv"}, format) || !slices.Contains([]string{"", "mailbox", "owner"}, by) {
		return nil, problemf(http.StatusBadRequest, `format is "json" or "csv", and by is "mailbox" or "owner"`)
	}
	report, onward := &usage.Report{From: from, To: to}, r.Clone(r.Context())
	onward.URL.RawQuery = url.Values{"from": {from.Format(time.RFC3339)}, "to": {to.Format(time.RFC3339)}}.Encode()
	for _, g := range a.Node.Roster().Homes() {
		part, err := askFor[usage.Report](a, g.Name, onward, atHome)
		if err != nil {
			return nil, blame(g.Name, err)
		}
		if report.Mailboxes = append(report.Mailboxes, part.Mailboxes...); part.WholeFrom.After(report.WholeFrom) {
			report.WholeFrom = part.WholeFrom
		}
	}
	if report.Sum(); by == "owner" {
		report.Mailboxes = nil
	}
	if format == "csv" {
		return usageCSV{report}, nil
	}
	return report, nil
}

func usageAt(h *home.Home, from, to time.Time) (report usage.Report) {
	mailboxes, wholeFrom := h.Usage(from, to)
	for _, u := range mailboxes {
		report.Mailboxes = append(report.Mailboxes, usage.Line{Owner: u.Owner, Kind: u.Kind, ID: u.Id, Name: u.Name, ByteSeconds: u.ByteSeconds})
	}
	if wholeFrom.After(from) {
		report.WholeFrom = wholeFrom
	}
	return report
}

type usageCSV struct{ *usage.Report }

func (u usageCSV) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	if err := u.Whole(); err != nil { // which a table has no place to say
		reply(w, nil, problem{err, http.StatusGone})
		return
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="usage.csv"`)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_ = u.WriteCSV(w) // it fails only if the client has gone
}
