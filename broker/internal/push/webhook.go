package push

import (
	"net/http"

	"github.com/belfry-mq/belfry/broker/internal/cloudevents"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// webhook returns the request for a consumer that takes CloudEvents. One that has asked
// for batches always gets one, so that it need not know both forms.
func webhook(terms *home.Terms, letters []home.Letter) (http.Header, []byte) {
	events := make([]cloudevents.Event, len(letters))
	for i := range letters {
		events[i] = cloudevents.Of(letters[i].Message)
	}
	contentType, content := cloudevents.EventType, any(events[0])
	if terms.MaxBatch > 1 {
		contentType, content = cloudevents.BatchType, events
	}
	header := http.Header{"Content-Type": {contentType + "; charset=utf-8"}}
	soap.SetLost(header, letters[0].Lost)
	return header, cloudevents.Encode(content)
}
