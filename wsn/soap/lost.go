package soap

import (
	"net/http"
	"strconv"

	"github.com/belfry-mq/belfry/wsn"
)

// SetLost tells of a loss in HTTP headers, if there is one.
func SetLost(h http.Header, loss wsn.Loss) {
	if loss.Count > 0 {
		h.Set("Belfry-Lost", strconv.FormatInt(loss.Count, 10))
		h.Set("Belfry-Lost-Total", strconv.FormatInt(loss.Total, 10))
	}
}

// lostBefore returns what a delivery says was lost.
func lostBefore(body Body) wsn.Loss {
	if messages := messagesIn(body); len(messages) > 0 {
		return messages[0].Lost
	} else if raw, ok := body.(*Raw); ok {
		return raw.Lost
	}
	return wsn.Loss{}
}

func (w *writer) lost(loss wsn.Loss) {
	if loss.Count > 0 {
		w.markup("<belfry:Lost" + bindBelfry)
		w.attr("count", strconv.FormatInt(loss.Count, 10))
		w.attr("total", strconv.FormatInt(loss.Total, 10))
		w.markup("/>")
	}
}

// lostHeader ignores one that makes no sense: it is no reason to refuse the messages.
func (r *reader) lostHeader() {
	count, countErr := strconv.ParseInt(trim(r.attr("", "count")), 10, 64)
	total, totalErr := strconv.ParseInt(trim(r.attr("", "total")), 10, 64)
	if countErr == nil && totalErr == nil && 0 < count && count <= total {
		r.lost = wsn.Loss{Count: count, Total: total}
	}
}
