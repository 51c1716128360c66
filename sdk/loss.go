package sdk

import (
	"log/slog"
	"sync"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// WithLossHandler has f told when messages have expired or were evicted before they could be
// delivered. It is called before the next message is handled. The default logs a warning.
func WithLossHandler(f func(wsn.Loss)) SubscribeOption {
	return func(o *subscribeOptions) { o.onLoss = f }
}

// losses reports each lost message once, though the broker tells of it until a delivery is acknowledged.
type losses struct {
	handler func(wsn.Loss) // or nil

	mu   sync.Mutex
	last memory[wsn.Loss]
}

func (l *losses) report(n soap.Notification, from *wsn.Endpoint, log *slog.Logger) {
	if n.Lost.Count == 0 {
		return
	}
	switch loss := l.news(n.Lost, from); {
	case loss.Count == 0:
	case l.handler != nil:
		l.handler(loss)
	default:
		log.Warn("messages have expired or were evicted before they could be delivered", "count", loss.Count, "total", loss.Total)
	}
}

func (l *losses) news(loss wsn.Loss, from *wsn.Endpoint) wsn.Loss {
	l.mu.Lock()
	defer l.mu.Unlock()
	known := l.last.find("", from)
	last := *known
	if *known = loss; loss.Total-loss.Count == last.Total-last.Count && loss.Total >= last.Total {
		loss.Count = loss.Total - last.Total
	}
	return loss
}
