<?xml version="1.0" encoding="UTF-8"?>
<wsdl:definitions name="Belfry" targetNamespace="http://cxf.apache.org/wsn/jaxws" xmlns:tns="http://cxf.apache.org/wsn/jaxws"
    xmlns:wsdl="http://schemas.xmlsoap.org/wsdl/" xmlns:xs="http://www.w3.org/2001/XMLSchema"
    xmlns:soap="http://schemas.xmlsoap.org/wsdl/soap/" xmlns:soap12="http://schemas.xmlsoap.org/wsdl/soap12/"
    xmlns:wsam="http://www.w3.org/2007/05/addressing/metadata"
{{- range $prefix, $space := .Prefixes}}
    xmlns:{{$prefix}}="{{$space}}"
{{- end}}>
  <wsdl:documentation>
    Belfry, a WS-Notification broker. Reach a subscription, a PullPoint or a registration at the address that was
    returned for it, and not at the one given here. The target namespace and the names of services and ports are those
    that clients of Apache CXF's broker look for.
  </wsdl:documentation>
  <wsdl:types>
{{template "types.xml"}}
  </wsdl:types>
{{range $op := operations}}
  <wsdl:message name="{{$op}}Request"><wsdl:part name="{{$op}}Request" element="{{prefixOf $op}}:{{$op}}"/></wsdl:message>
  {{- if ne $op "Notify"}}
  <wsdl:message name="{{$op}}Response"><wsdl:part name="{{$op}}Response" element="{{prefixOf $op}}:{{$op}}Response"/></wsdl:message>
  {{- end}}
{{- end}}
{{- range faults}}
  <wsdl:message name="{{.}}"><wsdl:part name="{{.}}" element="{{prefixOfFault .}}:{{.}}"/></wsdl:message>
{{- end}}
{{range .PortTypes}}
  <wsdl:portType name="{{.Name}}">
  {{- range $op := words .Operations}}
    <wsdl:operation name="{{$op}}">
      <wsdl:input message="tns:{{$op}}Request" wsam:Action="{{actionOf $op}}"/>
      {{- if ne $op "Notify"}}
      <wsdl:output message="tns:{{$op}}Response" wsam:Action="{{actionOf (print $op "Response")}}"/>
      {{- end}}
      {{- range faultsOf $op}}
      <wsdl:fault name="{{.}}" message="tns:{{.}}" wsam:Action="{{faultAction .}}"/>
      {{- end}}
    </wsdl:operation>
  {{- end}}
  </wsdl:portType>
{{- end}}
{{range $portType := .PortTypes}}
{{- range $soap := words "soap soap12"}}
  <wsdl:binding name="{{$portType.Name}}Binding{{slice $soap 4}}" type="tns:{{$portType.Name}}">
    <{{$soap}}:binding style="document" transport="http://schemas.xmlsoap.org/soap/http"/>
  {{- range $op := words $portType.Operations}}
    <wsdl:operation name="{{$op}}">
      <{{$soap}}:operation soapAction="{{actionOf $op}}"/>
      <wsdl:input><{{$soap}}:body use="literal"/></wsdl:input>
      {{- if ne $op "Notify"}}
      <wsdl:output><{{$soap}}:body use="literal"/></wsdl:output>
      {{- end}}
      {{- range faultsOf $op}}
      <wsdl:fault name="{{.}}"><{{$soap}}:fault name="{{.}}" use="literal"/></wsdl:fault>
      {{- end}}
    </wsdl:operation>
  {{- end}}
  </wsdl:binding>
{{- end}}
{{- end}}
{{range $portType := .PortTypes}}
  <wsdl:service name="{{.Name}}Service">
  {{- range $soap := words "soap soap12"}}
    <wsdl:port name="{{$portType.Name}}Port{{slice $soap 4}}" binding="tns:{{$portType.Name}}Binding{{slice $soap 4}}">
      <{{$soap}}:address location="{{escape (index $.Addresses $portType.Name)}}"/>
    </wsdl:port>
  {{- end}}
  </wsdl:service>
{{- end}}
</wsdl:definitions>
