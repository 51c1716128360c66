package camera

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

// pull lets go of c.mu while it waits.
func (c *Camera) pull(q *request, s *subscription) reply {
	limit := q.Body.Operation.MessageLimit
	timeout, err := parseDuration(q.Body.Operation.Timeout)
	switch {
	case c.has(CrashesWhenPolled):
		c.crash()
		return reply{}
	case err != nil || limit < 1 || s.consumer != "":
		return refusal("Invalid pull")
	case c.has(ShortPolls) && (timeout > 2*time.Second || limit > 10):
		return fault(http.StatusInternalServerError, "Action", "Too much",
			"<tev:PullMessagesFaultResponse><tev:MaxTimeout>PT2S</tev:MaxTimeout><tev:MaxMessageLimit>10</tev:MaxMessageLimit></tev:PullMessagesFaultResponse>")
	case s.pulled:
		return fault(http.StatusInternalServerError, "Action", "Another pull is waiting", "<wsnt:UnableToGetMessagesFault/>")
	case !c.has(PullDoesNotExtend | IgnoresLease):
		s.endsAt = time.Now().Add(max(s.lease, timeout+time.Second))
	}
	cut := c.has(CutsPolls) && timeout > time.Second
	if cut {
		timeout = time.Second
	}
	ctx, cancel := context.WithTimeout(q.http.Context(), timeout)
	defer cancel()
	s.pulled = true
	c.await(ctx, s)
	if s.pulled = false; q.http.Context().Err() != nil || c.subscriptions[s.id] != s || cut && len(s.waiting) == 0 {
		return reply{}
	}
	return answer("<tev:PullMessagesResponse>%s%s</tev:PullMessagesResponse>", c.times("tev", s), s.take(limit))
}

// await returns when something waits, or else the subscription or ctx has ended. It lets go of c.mu meanwhile.
func (c *Camera) await(ctx context.Context, s *subscription) {
	for len(s.waiting) == 0 && ctx.Err() == nil && c.subscriptions[s.id] == s {
		c.mu.Unlock()
		select {
		case <-s.news:
		case <-s.ended:
		case <-ctx.Done():
		}
		c.mu.Lock()
	}
}

func (s *subscription) take(limit int) string {
	limit = min(limit, len(s.waiting))
	events := strings.Join(s.waiting[:limit], "")
	s.waiting = s.waiting[limit:]
	return events
}

// push sends each event once, as devices do, whatever becomes of it.
func (c *Camera) push(s *subscription) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.await(context.Background(), s); c.subscriptions[s.id] == s; c.await(context.Background(), s) {
		doc := c.envelope("<wsnt:Notify>" + s.take(len(s.waiting)) + "</wsnt:Notify>")
		c.mu.Unlock()
		_ = c.notify(s.consumer, doc)
		c.mu.Lock()
	}
}

func (c *Camera) notify(consumer, doc string) error {
	const within = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), within)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, consumer, strings.NewReader(doc))
	if err != nil {
		return err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", request.URL.Host)
	if err != nil {
		return err
	}
	defer conn.Close()
	if request.Header.Set("Content-Type", "application/soap+xml; charset=utf-8"); c.has(SendsChunks) {
		request.ContentLength = -1
		request.Header.Set("Expect", "100-continue")
	}
	request.Close = true
	if err = cmp.Or(conn.SetDeadline(time.Now().Add(within)), request.Write(conn)); err == nil && !c.has(HangsUp) {
		_, err = io.Copy(io.Discard, conn)
	}
	return err
}
