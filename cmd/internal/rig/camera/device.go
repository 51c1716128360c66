package camera

import (
	"fmt"
	"strings"
)

const (
	deviceSpace = "http://www.onvif.org/ver10/device/wsdl"
	eventSpace  = "http://www.onvif.org/ver10/events/wsdl"
	mediaSpace  = "http://www.onvif.org/ver10/media/wsdl"
)

// handedOut returns how the address of its event service begins. The inside host is one of loopback, at which nothing listens.
func (c *Camera) handedOut() string {
	address := "http://" + c.listeners[len(c.listeners)-1].Addr().String()
	if c.has(InsideHost | InsideAddress) {
		return strings.Replace(address, "127.0.0.1", "127.0.0.9", 1)
	}
	return address
}

func (c *Camera) describe(q *request) reply {
	events, media := c.handedOut()+"/onvif/Events", c.URL+"/onvif/Media"
	service := func(space, address string) string {
		return "<tds:Service><tds:Namespace>" + space + "</tds:Namespace><tds:XAddr>" + address + "</tds:XAddr></tds:Service>"
	}
	switch operation := q.Body.Operation.XMLName.Local; {
	case operation == "GetSystemDateAndTime":
		return answer("<tds:GetSystemDateAndTimeResponse><tds:SystemDateAndTime><tt:UTCDateTime>%s</tt:UTCDateTime></tds:SystemDateAndTime></tds:GetSystemDateAndTimeResponse>",
			c.now().Format("<tt:Time><tt:Hour>15</tt:Hour><tt:Minute>4</tt:Minute><tt:Second>5</tt:Second></tt:Time>")+
				fmt.Sprintf("<tt:Date><tt:Year>%d</tt:Year><tt:Month>%d</tt:Month><tt:Day>%d</tt:Day></tt:Date>", c.now().Year(), c.now().Month(), c.now().Day()))
	case operation == "GetServices" && !c.has(NoGetServices):
		return answer("<tds:GetServicesResponse>%s</tds:GetServicesResponse>", service(deviceSpace, c.URL+"/onvif/device_service")+service(mediaSpace, media)+service(eventSpace, events))
	case operation == "GetCapabilities":
		return answer("<tds:GetCapabilitiesResponse><tds:Capabilities><tt:Events><tt:XAddr>%s</tt:XAddr></tt:Events>"+
			"<tt:Media><tt:XAddr>%s</tt:XAddr></tt:Media></tds:Capabilities></tds:GetCapabilitiesResponse>", events, media)
	case operation == "GetDeviceInformation":
		return answer("<tds:GetDeviceInformationResponse><tds:Manufacturer>Simulated</tds:Manufacturer><tds:Model>Camera</tds:Model></tds:GetDeviceInformationResponse>")
	case operation == "GetProfiles" && q.http.URL.Path == "/onvif/Media":
		return answer(`<trt:GetProfilesResponse><trt:Profiles token="main"><tt:Name>Main</tt:Name><tt:VideoSourceConfiguration token="Front"><tt:SourceToken>lens</tt:SourceToken>` +
			`</tt:VideoSourceConfiguration><tt:VideoEncoderConfiguration token="h264"><tt:Encoding>H264</tt:Encoding></tt:VideoEncoderConfiguration></trt:Profiles></trt:GetProfilesResponse>`)
	case operation == "GetVideoSources" && q.http.URL.Path == "/onvif/Media":
		return answer(`<trt:GetVideoSourcesResponse><trt:VideoSources token="lens"><tt:Framerate>25</tt:Framerate></trt:VideoSources></trt:GetVideoSourcesResponse>`)
	}
	return unsupported
}

const eventProperties = `<tev:GetEventPropertiesResponse><wsnt:FixedTopicSet>true</wsnt:FixedTopicSet><wstop:TopicSet>` +
	`<tns1:RuleEngine><CellMotionDetector><Motion wstop:topic="true"><tt:MessageDescription IsProperty="true" xmlns:xs="http://www.w3.org/2001/XMLSchema">` +
	`<tt:Source><tt:SimpleItemDescription Name="Rule" Type="xs:string"/></tt:Source><tt:Data><tt:SimpleItemDescription Name="IsMotion" Type="xs:boolean"/></tt:Data>` +
	`</tt:MessageDescription></Motion></CellMotionDetector></tns1:RuleEngine></wstop:TopicSet></tev:GetEventPropertiesResponse>`
