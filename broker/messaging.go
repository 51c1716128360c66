package broker

import "github.com/belfry-mq/belfry/broker/internal/admin"

func (b *Broker) messaging() admin.Messaging { return admin.Messaging{} }
