package broker

import (
	"github.com/belfry-mq/belfry/broker/internal/admin"
	"github.com/belfry-mq/belfry/broker/internal/soapapi"
)

func (b *Broker) messaging(*soapapi.API) admin.Messaging { return admin.Messaging{} }
