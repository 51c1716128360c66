package source

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/belfry-mq/belfry/broker/internal/producer"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/wsn/onvif"
	"github.com/belfry-mq/belfry/wsn/soap"
)

const usualDevicePath = "/onvif/device_service"

// device is what calls need that are passed on to one.
type device struct {
	remote *producer.Producer
	// address is that of its device service.
	address  string
	services onvif.Services
}

// discover finds the event service, and sets the clock. What answers nothing of ONVIF's is taken for a plain producer.
func (s *session) discover() error {
	if s.remote.Doubt(); s.record.Kind == Kind_KIND_PRODUCER {
		s.events = s.URL
		return nil
	}
	d := &device{remote: s.remote, address: s.deviceService()}
	told, err := s.readClock(d.address)
	if errors.Is(err, producer.ErrDenied) && s.User != "" {
		return fmt.Errorf("%w; or its clock is wrong, which it has not let the broker read", s.explain(d.address, err))
	} else if err == nil {
		d.services, err = s.readServices(d.address)
	}
	if err != nil {
		return s.explain(d.address, err)
	} else if len(d.services) == 0 { // as while it boots
		d.services = s.services
	}
	s.services = d.services
	events, listed := d.services[soap.ONVIFEvents]
	if !listed && len(d.services) > 0 {
		return errors.New("the device has no event service: see that ONVIF events are switched on in it")
	} else if events = cmp.Or(events, s.URL); told && !listed {
		events = d.address
	}
	response, err := s.askDevice(s.callTo(events, onvif.GetEventProperties))
	if err != nil {
		return s.explain(events, err)
	}
	if s.events = events; told || listed || response != nil || s.Mode == resource.Pull || s.isDevice() {
		s.record.Kind, s.record.Manner = Kind_KIND_DEVICE, soap12
		return s.found(d, response)
	}
	return nil
}

// deviceService has the usual path, unless the operator has given one.
func (s *session) deviceService() string {
	u, err := url.Parse(s.URL)
	if err != nil || strings.Trim(u.Path, "/") != "" {
		return s.URL
	}
	u.Path = usualDevicePath
	return u.String()
}

// askDevice returns nil, and no error, for an operation that is refused.
func (s *session) askDevice(call producer.Call) (*soap.Raw, error) {
	response, _, err := producer.Ask[*soap.Raw](s.ctx, s.remote, call)
	if errors.Is(err, producer.ErrRefused) && !errors.Is(err, producer.ErrDenied) {
		err = nil
	}
	return response, err
}

// readClock signs in only if it must, since a token needs the time.
func (s *session) readClock(address string) (told bool, err error) {
	call := s.callTo(address, onvif.GetSystemDateAndTime)
	call.Unsigned = true
	response, err := s.askDevice(call)
	if call.Unsigned = false; errors.Is(err, producer.ErrDenied) && s.User != "" {
		response, err = s.askDevice(call)
	}
	if response != nil {
		if now := onvif.TimeIn(response.Payload); !now.IsZero() {
			s.remote.SetClock(now)
		}
	}
	return response != nil, err
}

func (s *session) readServices(address string) (onvif.Services, error) {
	services := onvif.Services{}
	for _, request := range []*soap.Raw{onvif.GetServices, onvif.GetCapabilities} {
		if response, err := s.askDevice(s.callTo(address, request)); err != nil {
			return nil, err
		} else if response != nil {
			for space, handedOut := range onvif.ServicesIn(response.Payload) {
				services[space] = s.reachAtDevice(handedOut, address)
			}
		}
		if services[soap.ONVIFEvents] != "" {
			break
		}
	}
	return services, nil
}

// found keeps a device, and its answer to GetEventProperties if there is one.
func (s *session) found(d *device, properties *soap.Raw) (err error) {
	if properties != nil {
		err = s.keepTopics(onvif.TopicSetIn(properties.Payload))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() == nil {
		s.device, s.digest = d, string(s.record.TopicsDigest)
	}
	return err
}
