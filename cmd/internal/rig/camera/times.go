package camera

import (
	"fmt"
	"strings"
	"time"
)

// grant returns the zero reply if it has given a subscription a lease.
func (c *Camera) grant(s *subscription, asked string) reply {
	lease, err := parseDuration(asked)
	switch {
	case err == nil && c.has(RefusesDurations):
		return refusal("Invalid termination time")
	case err == nil && c.has(MisreadsDurations):
		lease = 0
	case err != nil:
		at, err := c.parseTime(asked)
		if lease = at.Sub(c.now()); err != nil || lease <= 0 {
			return refusal("Invalid termination time")
		}
	}
	if c.has(IgnoresLease) {
		lease = 2 * time.Second
	}
	s.lease, s.endsAt = lease, time.Now().Add(lease)
	return reply{}
}

func parseDuration(text string) (time.Duration, error) {
	return time.ParseDuration(strings.ToLower(strings.TrimPrefix(text, "PT")))
}

func (c *Camera) parseTime(text string) (time.Time, error) {
	if c.has(NeedsZ) {
		return time.Parse("2006-01-02T15:04:05Z", text)
	}
	return time.Parse(time.RFC3339, text)
}

func (c *Camera) times(prefix string, s *subscription) string {
	now := c.now()
	if c.has(NeedsZ) {
		now = now.In(time.FixedZone("", 2*60*60))
	}
	endsAt := now.Add(time.Until(s.endsAt).Round(time.Second)).UTC()
	if c.has(EndsAtOnce) {
		endsAt = now
	}
	return fmt.Sprintf("<%[1]s:CurrentTime>%s</%[1]s:CurrentTime><%[1]s:TerminationTime>%[3]s</%[1]s:TerminationTime>", prefix, now.Format(time.RFC3339), endsAt.Format(time.RFC3339))
}
