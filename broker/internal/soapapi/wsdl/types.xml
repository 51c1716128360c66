{{- /* The shapes of the messages that Belfry reads and writes. */ -}}

{{- define "schema" -}}
    <xs:schema targetNamespace="{{space .}}" elementFormDefault="qualified" xmlns:xs="http://www.w3.org/2001/XMLSchema"
        xmlns:{{.}}="{{space .}}"
{{- end}}
{{- define "more" -}}
<xs:any namespace="##other" processContents="lax" minOccurs="0" maxOccurs="unbounded"/>
{{- end}}
{{- define "anything" -}}
<xs:sequence><xs:any processContents="lax" minOccurs="0" maxOccurs="unbounded"/></xs:sequence>
{{- end}}
{{- define "expression" -}}
      <xs:complexType name="{{.}}" mixed="true">
        <xs:sequence><xs:any processContents="lax" minOccurs="0"/></xs:sequence>
        <xs:attribute name="Dialect" type="xs:anyURI" use="required"/>
      </xs:complexType>
{{- end}}
{{- define "empty"}}
  {{- range words .}}
      <xs:element name="{{.}}"><xs:complexType><xs:sequence>{{template "more"}}</xs:sequence></xs:complexType></xs:element>
  {{- end}}
{{- end}}
{{- define "faults"}}
  {{- range faults}}{{if eq (prefixOfFault .) $}}
      <xs:element name="{{.}}" type="{{$}}:{{.}}Type"/>
      <xs:complexType name="{{.}}Type">
        <xs:complexContent><xs:extension base="wsrf-bf:BaseFaultType"><xs:sequence>
    {{- if eq . "InvalidFilterFault"}}
          <xs:element name="UnknownFilter" type="xs:QName" maxOccurs="unbounded"/>
    {{- else if eq . "UnrecognizedPolicyRequestFault"}}
          <xs:element name="UnrecognizedPolicy" type="xs:QName" minOccurs="0" maxOccurs="unbounded"/>
    {{- else if eq . "UnsupportedPolicyRequestFault"}}
          <xs:element name="UnsupportedPolicy" type="xs:QName" minOccurs="0" maxOccurs="unbounded"/>
    {{- else if eq . "UnacceptableInitialTerminationTimeFault" "UnacceptableTerminationTimeFault"}}
          <xs:element name="MinimumTime" type="xs:dateTime"/>
          <xs:element name="MaximumTime" type="xs:dateTime" minOccurs="0"/>
    {{- end}}
        </xs:sequence></xs:extension></xs:complexContent>
      </xs:complexType>
  {{- end}}{{end}}
{{- end}}
    {{template "schema" "wsa"}}>
      <xs:element name="EndpointReference" type="wsa:EndpointReferenceType"/>
      <xs:complexType name="EndpointReferenceType">
        <xs:sequence>
          <xs:element name="Address" type="xs:anyURI"/>
          <xs:element name="ReferenceParameters" type="wsa:ReferenceParametersType" minOccurs="0"/>
          <xs:element name="Metadata" type="wsa:MetadataType" minOccurs="0"/>
          {{template "more"}}
        </xs:sequence>
      </xs:complexType>
      <xs:complexType name="ReferenceParametersType">{{template "anything"}}</xs:complexType>
      <xs:complexType name="MetadataType">{{template "anything"}}</xs:complexType>
    </xs:schema>

    {{template "schema" "wsrf-bf"}}>
      <xs:element name="BaseFault" type="wsrf-bf:BaseFaultType"/>
      <xs:complexType name="BaseFaultType">
        <xs:sequence>
          <xs:element name="Timestamp" type="xs:dateTime"/>
          <xs:element name="ErrorCode" minOccurs="0">
            <xs:complexType><xs:simpleContent><xs:extension base="xs:string">
              <xs:attribute name="dialect" type="xs:anyURI" use="required"/>
            </xs:extension></xs:simpleContent></xs:complexType>
          </xs:element>
          <xs:element name="Description" minOccurs="0" maxOccurs="unbounded">
            <xs:complexType><xs:simpleContent><xs:extension base="xs:string">
              <xs:anyAttribute namespace="##other" processContents="skip"/>
            </xs:extension></xs:simpleContent></xs:complexType>
          </xs:element>
        </xs:sequence>
      </xs:complexType>
    </xs:schema>

    {{template "schema" "wsrf-r"}} xmlns:wsrf-bf="{{space "wsrf-bf"}}">
      <xs:import namespace="{{space "wsrf-bf"}}"/>
      {{- template "faults" "wsrf-r"}}
    </xs:schema>

    {{template "schema" "wsnt"}} xmlns:wsrf-bf="{{space "wsrf-bf"}}" xmlns:wsa="{{space "wsa"}}">
      <xs:import namespace="{{space "wsa"}}"/>
      <xs:import namespace="{{space "wsrf-bf"}}"/>
      {{template "expression" "TopicExpressionType"}}
      {{template "expression" "QueryExpressionType"}}
      <xs:complexType name="FilterType">{{template "anything"}}</xs:complexType>
      <xs:simpleType name="AbsoluteOrRelativeTimeType"><xs:union memberTypes="xs:dateTime xs:duration"/></xs:simpleType>
      <xs:complexType name="NotificationMessageHolderType">
        <xs:sequence>
          <xs:element name="SubscriptionReference" type="wsa:EndpointReferenceType" minOccurs="0"/>
          <xs:element name="Topic" type="wsnt:TopicExpressionType" minOccurs="0"/>
          <xs:element name="ProducerReference" type="wsa:EndpointReferenceType" minOccurs="0"/>
          <xs:element name="Message"><xs:complexType><xs:sequence><xs:any processContents="lax"/></xs:sequence></xs:complexType></xs:element>
        </xs:sequence>
      </xs:complexType>

      <!-- For a Filter, and for a SubscriptionPolicy. -->
      <xs:element name="TopicExpression" type="wsnt:TopicExpressionType"/>
      <xs:element name="MessageContent" type="wsnt:QueryExpressionType"/>
      <xs:element name="ProducerProperties" type="wsnt:QueryExpressionType"/>
      <xs:element name="UseRaw"><xs:complexType/></xs:element>

      <xs:element name="Notify"><xs:complexType><xs:sequence>
        <xs:element name="NotificationMessage" type="wsnt:NotificationMessageHolderType" maxOccurs="unbounded"/>
        {{template "more"}}
      </xs:sequence></xs:complexType></xs:element>
      <xs:element name="Subscribe"><xs:complexType><xs:sequence>
        <xs:element name="ConsumerReference" type="wsa:EndpointReferenceType"/>
        <xs:element name="Filter" type="wsnt:FilterType" minOccurs="0"/>
        <xs:element name="InitialTerminationTime" type="wsnt:AbsoluteOrRelativeTimeType" nillable="true" minOccurs="0"/>
        <xs:element name="SubscriptionPolicy" minOccurs="0"><xs:complexType>{{template "anything"}}</xs:complexType></xs:element>
        {{template "more"}}
      </xs:sequence></xs:complexType></xs:element>
      <xs:element name="SubscribeResponse"><xs:complexType><xs:sequence>
        <xs:element name="SubscriptionReference" type="wsa:EndpointReferenceType"/>
        <xs:element name="CurrentTime" type="xs:dateTime" minOccurs="0"/>
        <xs:element name="TerminationTime" type="xs:dateTime" nillable="true" minOccurs="0"/>
        {{template "more"}}
      </xs:sequence></xs:complexType></xs:element>
      <xs:element name="Renew"><xs:complexType><xs:sequence>
        <xs:element name="TerminationTime" type="wsnt:AbsoluteOrRelativeTimeType" nillable="true"/>
        {{template "more"}}
      </xs:sequence></xs:complexType></xs:element>
      <xs:element name="RenewResponse"><xs:complexType><xs:sequence>
        <xs:element name="TerminationTime" type="xs:dateTime" nillable="true"/>
        <xs:element name="CurrentTime" type="xs:dateTime" minOccurs="0"/>
        {{template "more"}}
      </xs:sequence></xs:complexType></xs:element>
      <xs:element name="GetCurrentMessage"><xs:complexType><xs:sequence>
        <xs:element name="Topic" type="wsnt:TopicExpressionType"/>
        {{template "more"}}
      </xs:sequence></xs:complexType></xs:element>
      <xs:element name="GetCurrentMessageResponse"><xs:complexType>{{template "anything"}}</xs:complexType></xs:element>
      <xs:element name="CreatePullPointResponse"><xs:complexType><xs:sequence>
        <xs:element name="PullPoint" type="wsa:EndpointReferenceType"/>
        {{template "more"}}
      </xs:sequence></xs:complexType></xs:element>
      <xs:element name="GetMessages"><xs:complexType><xs:sequence>
        <xs:element name="MaximumNumber" type="xs:nonNegativeInteger" minOccurs="0"/>
        {{template "more"}}
      </xs:sequence></xs:complexType></xs:element>
      <xs:element name="GetMessagesResponse"><xs:complexType><xs:sequence>
        <xs:element name="NotificationMessage" type="wsnt:NotificationMessageHolderType" minOccurs="0" maxOccurs="unbounded"/>
        {{template "more"}}
      </xs:sequence></xs:complexType></xs:element>
      {{- template "empty" "CreatePullPoint DestroyPullPoint DestroyPullPointResponse Unsubscribe UnsubscribeResponse"}}
      {{- template "empty" "PauseSubscription PauseSubscriptionResponse ResumeSubscription ResumeSubscriptionResponse"}}
      {{- template "faults" "wsnt"}}
    </xs:schema>

    {{template "schema" "wsn-br"}} xmlns:wsrf-bf="{{space "wsrf-bf"}}"
        xmlns:wsa="{{space "wsa"}}" xmlns:wsnt="{{space "wsnt"}}">
      <xs:import namespace="{{space "wsa"}}"/>
      <xs:import namespace="{{space "wsnt"}}"/>
      <xs:import namespace="{{space "wsrf-bf"}}"/>
      <xs:element name="RegisterPublisher"><xs:complexType><xs:sequence>
        <xs:element name="PublisherReference" type="wsa:EndpointReferenceType" minOccurs="0"/>
        <xs:element name="Topic" type="wsnt:TopicExpressionType" minOccurs="0" maxOccurs="unbounded"/>
        <xs:element name="Demand" type="xs:boolean" minOccurs="0"/>
        <xs:element name="InitialTerminationTime" type="xs:dateTime" minOccurs="0"/>
        {{template "more"}}
      </xs:sequence></xs:complexType></xs:element>
      <xs:element name="RegisterPublisherResponse"><xs:complexType><xs:sequence>
        <xs:element name="PublisherRegistrationReference" type="wsa:EndpointReferenceType"/>
        <xs:element name="ConsumerReference" type="wsa:EndpointReferenceType" minOccurs="0"/>
      </xs:sequence></xs:complexType></xs:element>
      {{- template "empty" "DestroyRegistration DestroyRegistrationResponse"}}
      {{- template "faults" "wsn-br"}}
    </xs:schema>

    {{template "schema" "wsrf-rl"}} xmlns:wsrf-bf="{{space "wsrf-bf"}}">
      <xs:import namespace="{{space "wsrf-bf"}}"/>
      <xs:element name="Destroy"><xs:complexType/></xs:element>
      <xs:element name="DestroyResponse"><xs:complexType/></xs:element>
      <xs:element name="SetTerminationTime"><xs:complexType><xs:choice>
        <xs:element name="RequestedTerminationTime" type="xs:dateTime" nillable="true"/>
        <xs:element name="RequestedLifetimeDuration" type="xs:duration"/>
      </xs:choice></xs:complexType></xs:element>
      <xs:element name="SetTerminationTimeResponse"><xs:complexType><xs:sequence>
        <xs:element name="NewTerminationTime" type="xs:dateTime" nillable="true"/>
        <xs:element name="CurrentTime" type="xs:dateTime"/>
      </xs:sequence></xs:complexType></xs:element>
      {{- template "faults" "wsrf-rl"}}
    </xs:schema>

    {{template "schema" "wsrf-rp"}} xmlns:wsrf-bf="{{space "wsrf-bf"}}">
      <xs:import namespace="{{space "wsrf-bf"}}"/>
      {{template "expression" "QueryExpressionType"}}
      <xs:element name="GetResourceProperty" type="xs:QName"/>
      <xs:element name="GetMultipleResourceProperties"><xs:complexType><xs:sequence>
        <xs:element name="ResourceProperty" type="xs:QName" maxOccurs="unbounded"/>
      </xs:sequence></xs:complexType></xs:element>
      <xs:element name="GetResourcePropertyDocument"><xs:complexType/></xs:element>
      <xs:element name="QueryResourceProperties"><xs:complexType><xs:sequence>
        <xs:element name="QueryExpression" type="wsrf-rp:QueryExpressionType"/>
      </xs:sequence></xs:complexType></xs:element>
      {{- range words "GetResourceProperty GetMultipleResourceProperties GetResourcePropertyDocument"}}
      <xs:element name="{{.}}Response"><xs:complexType>{{template "anything"}}</xs:complexType></xs:element>
      {{- end}}
      <xs:element name="QueryResourcePropertiesResponse"><xs:complexType mixed="true">{{template "anything"}}</xs:complexType></xs:element>
      {{- template "faults" "wsrf-rp"}}
    </xs:schema>
