package producer

import (
	"cmp"
	"time"

	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xsd"
)

// Termination asks for a lease.
func (p *Producer) Termination(form Form, lease time.Duration) soap.Termination {
	switch form {
	case Form_FORM_DURATION:
		return soap.Termination{After: new(xsd.DurationOf(lease))}
	case Form_FORM_DATE_TIME:
		return soap.Termination{At: p.Clock().Add(lease + time.Second/2).Truncate(time.Second)}
	}
	return soap.Termination{}
}

// Grant is the lease that a producer has given.
type Grant struct {
	// Left is 0 if the subscription has no end, or one that makes no sense.
	Left time.Duration
	// Ends says that it has named an end.
	Ends bool
}

// GrantOf goes by the two times of a response, since the producer's clock may be far off.
func (p *Producer) GrantOf(now, endsAt time.Time) Grant {
	if left := endsAt.Sub(cmp.Or(now, p.Clock())); !endsAt.IsZero() && left >= time.Second {
		return Grant{left, true}
	}
	return Grant{Ends: !endsAt.IsZero()}
}

// Senseless reports whether the subscription is said to end at once.
func (g Grant) Senseless() bool { return g.Ends && g.Left == 0 }

// RenewAfter returns half of it. Renewing is also how a producer that has forgotten us is noticed, and so is never rare.
func (g Grant) RenewAfter(asked time.Duration) time.Duration {
	const most, ifSenseless = time.Minute, 5 * time.Second
	if g.Senseless() {
		return min(asked/2, ifSenseless)
	}
	return min(cmp.Or(g.Left, asked)/2, asked/2, most)
}
