package soap

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/wsn"
)

// Reliability is how a consumer wants its deliveries numbered and acknowledged, or empty. It is stored with subscriptions.
type Reliability string

// The protocols. The last three are the reply patterns of WS-Reliability.
const (
	ByWSRM     Reliability = "wsrm"
	ByResponse Reliability = "ws-reliability"
	ByPoll     Reliability = "ws-reliability-poll"
	ByCallback Reliability = "ws-reliability-callback"
)

// ParseReliability reads one of those, or nothing.
func ParseReliability(text string) (Reliability, error) {
	r := Reliability(strings.ToLower(text))
	if !slices.Contains([]Reliability{"", ByWSRM, ByResponse, ByPoll, ByCallback}, r) {
		return "", fmt.Errorf("the reliable protocol is %.40q, and none of %s, %s, %s and %s", text, ByWSRM, ByResponse, ByPoll, ByCallback)
	}
	return r, nil
}

const nsRMPolicy = oasis + "/ws-rx/wsrmp/200702"

func (r *reader) reliability() Reliability {
	start := r.offset()
	protocol, err := ParseReliability(r.text())
	if err != nil {
		r.failf(start, wsn.SubscribeCreationFailed, "%v,", err)
	}
	return cmp.Or(protocol, ByWSRM)
}
