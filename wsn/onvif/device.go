package onvif

import (
	"cmp"
	stdxml "encoding/xml"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// Media is the namespace of that service.
const Media = "http://www.onvif.org/ver10/media/wsdl"

// Body returns a request or a response of one of ONVIF's services. Its content is markup, in which
// the prefix of the service is tev, trt or tds, and tt that of ONVIF's schema.
func Body(space, local, content string) *soap.Raw {
	prefix := cmp.Or(map[string]string{soap.ONVIFEvents: "tev", Media: "trt"}[space], "tds")
	element := fmt.Appendf(nil, `<%s:%s xmlns:%[1]s=%[3]q xmlns:tt=%q>%s</%[1]s:%[2]s>`, prefix, local, space, soap.ONVIFSchema, content)
	raw := &soap.Raw{Name: wsn.Name{Space: space, Local: local}}
	raw.Payload.XML = element
	return raw
}

func leaf(name, text string) string {
	return "<" + name + ">" + string(xml.AppendText(nil, text)) + "</" + name + ">"
}

// The requests with which a client finds its way about a device.
var (
	GetSystemDateAndTime = Body(soap.ONVIFDevice, "GetSystemDateAndTime", "")
	GetServices          = Body(soap.ONVIFDevice, "GetServices", "<tds:IncludeCapability>false</tds:IncludeCapability>")
	GetCapabilities      = Body(soap.ONVIFDevice, "GetCapabilities", "<tds:Category>All</tds:Category>")
	GetEventProperties   = Body(soap.ONVIFEvents, "GetEventProperties", "")
)

type dateTime struct {
	Year   int `xml:"Date>Year"`
	Month  int `xml:"Date>Month"`
	Day    int `xml:"Date>Day"`
	Hour   int `xml:"Time>Hour"`
	Minute int `xml:"Time>Minute"`
	Second int `xml:"Time>Second"`
}

// TimeIn returns that of a GetSystemDateAndTimeResponse, or the zero time.
func TimeIn(response wsn.Element) time.Time {
	var clock struct {
		UTC   *dateTime `xml:"SystemDateAndTime>UTCDateTime"`
		Local *dateTime `xml:"SystemDateAndTime>LocalDateTime"`
	}
	err := response.Decode(&clock)
	t := cmp.Or(clock.UTC, clock.Local)
	if err != nil || t == nil || t.Year < 1900 || t.Year > 2200 {
		return time.Time{}
	}
	return time.Date(t.Year, time.Month(t.Month), t.Day, t.Hour, t.Minute, t.Second, 0, time.UTC)
}

// Time answers GetSystemDateAndTime.
func Time(now time.Time) *soap.Raw {
	now = now.UTC()
	return Body(soap.ONVIFDevice, "GetSystemDateAndTimeResponse", fmt.Sprintf("<tds:SystemDateAndTime><tt:DateTimeType>NTP</tt:DateTimeType>"+
		"<tt:DaylightSavings>false</tt:DaylightSavings><tt:TimeZone><tt:TZ>UTC0</tt:TZ></tt:TimeZone><tt:UTCDateTime>"+
		"<tt:Time><tt:Hour>%d</tt:Hour><tt:Minute>%d</tt:Minute><tt:Second>%d</tt:Second></tt:Time>"+
		"<tt:Date><tt:Year>%d</tt:Year><tt:Month>%d</tt:Month><tt:Day>%d</tt:Day></tt:Date></tt:UTCDateTime></tds:SystemDateAndTime>",
		now.Hour(), now.Minute(), now.Second(), now.Year(), now.Month(), now.Day()))
}

// Services has the address of each of a device's services, by its namespace.
type Services map[string]string

const maxServices = 64

// capabilities has the services that GetCapabilities names, in the order of its schema, with what a client that can reach them may count on.
var capabilities = []struct{ element, space, more string }{
	{"Device", soap.ONVIFDevice, ""},
	{"Events", soap.ONVIFEvents, "<tt:WSSubscriptionPolicySupport>true</tt:WSSubscriptionPolicySupport><tt:WSPullPointSupport>true</tt:WSPullPointSupport>" +
		"<tt:WSPausableSubscriptionManagerInterfaceSupport>true</tt:WSPausableSubscriptionManagerInterfaceSupport>"},
	{"Imaging", "http://www.onvif.org/ver20/imaging/wsdl", ""},
	{"Media", Media, "<tt:StreamingCapabilities/>"},
	{"PTZ", "http://www.onvif.org/ver20/ptz/wsdl", ""},
}

// ServicesIn returns those of a GetServicesResponse or a GetCapabilitiesResponse.
func ServicesIn(response wsn.Element) Services {
	type service struct {
		XMLName          stdxml.Name
		Namespace, XAddr string
	}
	var listed struct {
		Service      []service
		Capabilities struct {
			All []service `xml:",any"`
		}
	}
	_ = response.Decode(&listed) // or it names fewer
	services := Services{}
	for _, s := range append(listed.Service, listed.Capabilities.All...) {
		for _, c := range capabilities {
			if s.XMLName.Local == c.element {
				s.Namespace = c.space
			}
		}
		if space := strings.TrimSpace(s.Namespace); space != "" && len(services) < maxServices && len(space)+len(s.XAddr) < 1024 {
			services[space] = strings.TrimSpace(s.XAddr)
		}
	}
	return services
}

// List answers GetServices.
func (s Services) List() *soap.Raw {
	var content strings.Builder
	for _, space := range slices.Sorted(maps.Keys(s)) {
		content.WriteString("<tds:Service>" + leaf("tds:Namespace", space) + leaf("tds:XAddr", s[space]) +
			"<tds:Version><tt:Major>2</tt:Major><tt:Minor>60</tt:Minor></tds:Version></tds:Service>")
	}
	return Body(soap.ONVIFDevice, "GetServicesResponse", content.String())
}

// Capabilities answers GetCapabilities.
func (s Services) Capabilities() *soap.Raw {
	var content strings.Builder
	for _, c := range capabilities {
		if address := s[c.space]; address != "" {
			content.WriteString("<tt:" + c.element + ">" + leaf("tt:XAddr", address) + c.more + "</tt:" + c.element + ">")
		}
	}
	return Body(soap.ONVIFDevice, "GetCapabilitiesResponse", "<tds:Capabilities>"+content.String()+"</tds:Capabilities>")
}

// EventCapabilities answers the event service's GetServiceCapabilities.
func EventCapabilities(maxSubscriptions int64) *soap.Raw {
	return Body(soap.ONVIFEvents, "GetServiceCapabilitiesResponse", fmt.Sprintf(`<tev:Capabilities WSSubscriptionPolicySupport="true" WSPullPointSupport="true" `+
		`WSPausableSubscriptionManagerInterfaceSupport="true" MaxNotificationProducers="%d" MaxPullPoints="%[1]d" PersistentNotificationStorage="false"/>`, maxSubscriptions))
}

// Identity is what the broker says of itself in the place of a device.
type Identity struct{ Name, Version, Serial string }

// Answer returns nil for a request that clients can do without.
func (i Identity) Answer(request wsn.Name) *soap.Raw {
	content, known := map[wsn.Name]string{
		{Space: soap.ONVIFDevice, Local: "GetDeviceInformation"}: leaf("tds:Manufacturer", "Belfry") + leaf("tds:Model", i.Name) +
			leaf("tds:FirmwareVersion", i.Version) + leaf("tds:SerialNumber", i.Serial) + leaf("tds:HardwareId", "Belfry"),
		{Space: soap.ONVIFDevice, Local: "GetScopes"}: "<tds:Scopes><tt:ScopeDef>Fixed</tt:ScopeDef>" +
			leaf("tt:ScopeItem", "onvif://www.onvif.org/name/"+i.Name) + "</tds:Scopes>",
		{Space: soap.ONVIFDevice, Local: "GetHostname"}: "<tds:HostnameInformation><tt:FromDHCP>false</tt:FromDHCP>" +
			leaf("tt:Name", i.Name) + "</tds:HostnameInformation>",
		{Space: soap.ONVIFDevice, Local: "GetServiceCapabilities"}: `<tds:Capabilities><tds:Network/><tds:Security UsernameToken="true" HttpDigest="true"/><tds:System/></tds:Capabilities>`,
		{Space: soap.ONVIFDevice, Local: "GetNetworkInterfaces"}:   "",
		{Space: Media, Local: "GetProfiles"}:                       "",
		{Space: Media, Local: "GetVideoSources"}:                   "",
	}[request]
	if !known {
		return nil
	}
	return Body(request.Space, request.Local+"Response", content)
}
