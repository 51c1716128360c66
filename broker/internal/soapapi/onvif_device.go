package soapapi

import (
	"bytes"
	"cmp"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/source"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/onvif"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// device answers what a client needs to find the events. Any other call to a source's address is for its device.
func (c *call) device(request *soap.Raw) (soap.Body, error) {
	sources, err := c.config.Sources(c.home)
	if err != nil {
		return nil, err
	}
	name := c.source()
	switch request.Name {
	case onvif.GetServices.Name:
		return c.services(sources).List(), nil
	case onvif.GetCapabilities.Name:
		return c.services(sources).Capabilities(), nil
	case onvif.GetEventProperties.Name:
		response := sources.Topics(c.ctx, name).Properties()
		return response, c.out.charge(int64(len(response.Payload.XML)))
	case wsn.Name{Space: soap.ONVIFEvents, Local: "GetServiceCapabilities"}:
		return onvif.EventCapabilities(min(cmp.Or(c.config.Rules().MaxPullPoints, math.MaxInt32), math.MaxInt32)), nil
	}
	serial := strings.TrimSuffix(c.config.Relay.Node.Roster().Overlay+"-"+name, "-")
	own := onvif.Identity{Name: cmp.Or(name, "Belfry"), Version: c.config.Version, Serial: serial}.Answer(request.Name)
	switch {
	case own != nil && (name == "" || !access.Of(c.ctx).MayControl(name) || sources.Spaces(name) == nil):
		return own, nil
	case name == "":
		return nil, wsn.ActionNotSupported.Faultf("this address has only the events of all sources: send %.80s to that of one, at %s", request.Name.Local, resource.DevicePath("NAME"))
	}
	reply, err := sources.Pass(c.ctx, name, request, c.Header.MessageID)
	if err != nil {
		return nil, err
	}
	header := http.Header{"Content-Type": {reply.Version.ContentType()}, "Content-Length": {strconv.Itoa(len(reply.Doc))}}
	keepInert(header)
	c.passedOn = &http.Response{StatusCode: reply.StatusCode, Header: header, Body: io.NopCloser(bytes.NewReader(reply.Doc))}
	return nil, c.out.charge(int64(len(reply.Doc)))
}

// services has a device's other services only for those who may call them.
func (c *call) services(sources *source.Sources) onvif.Services {
	address := c.config.Base(c.request) + resource.DevicePath(c.source())
	services := onvif.Services{}
	if access.Of(c.ctx).MayControl(c.source()) {
		for _, space := range sources.Spaces(c.source()) {
			services[space] = address
		}
	}
	services[soap.ONVIFDevice], services[soap.ONVIFEvents] = address, strings.TrimSuffix(address, "device_service")+"event_service"
	return services
}
