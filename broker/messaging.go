package broker

import (
	"github.com/belfry-mq/belfry/broker/internal/admin"
	"github.com/belfry-mq/belfry/broker/internal/soapapi"
)

func (b *Broker) messaging(soap *soapapi.API) admin.Messaging {
	return admin.Messaging{SOAP: soap, WriteTimeout: b.config.Limits.BodyTimeout}
}
