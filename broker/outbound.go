package broker

import "github.com/belfry-mq/belfry/broker/internal/outbound"

func (b *Broker) newClient() (*outbound.Client, error) {
	return outbound.New(b.env.Dial, b.config.Limits.PushTimeout), nil
}
