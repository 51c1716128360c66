package workflow

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/wsn/wsdl"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// WSDL returns what describes the process to its callers. That is its own WSDL if that has a port, or else one that imports it and adds one.
func (s *Source) WSDL() (wsdl.Bundle, error) {
	var offered []*bpel.PortType
	for _, a := range s.Process.Inbound {
		if t := a.Message.Partner.MyRole; !slices.Contains(offered, t) {
			offered = append(offered, t)
		}
	}
	// The folder is deep, so that a path may lead out of it.
	locate := func(name string) *url.URL {
		return &url.URL{Scheme: "file", Path: path.Join(strings.Repeat("/_", 32), name)}
	}
	docs := map[string][]byte{}
	for name := range s.upload.Files {
		doc, _ := s.upload.read(name) // it is there
		docs[locate(name).Path] = wsdl.WithPorts(doc, func(binding string) bool {
			return slices.ContainsFunc(offered, func(t *bpel.PortType) bool { return slices.Contains(t.Bindings, binding) })
		})
	}
	first := locate(offered[0].PortFile)
	if slices.ContainsFunc(offered, func(t *bpel.PortType) bool { return t.PortFile == "" || t.PortFile != offered[0].PortFile }) {
		first = &url.URL{Scheme: "file", Path: "/ports"}
		docs[first.Path] = s.ports(offered, locate)
	}
	return wsdl.Gather(first, func(u *url.URL) ([]byte, error) {
		if doc, ok := docs[u.Path]; ok {
			return doc, nil
		}
		return nil, fmt.Errorf("%s has not come with the process", path.Base(u.Path))
	})
}

func (s *Source) ports(offered []*bpel.PortType, locate func(string) *url.URL) []byte {
	quote := func(text string) string { return `"` + string(xml.AppendAttr(nil, text)) + `"` }
	var imports []string
	var bindings, ports strings.Builder
	for n, t := range offered {
		imports = append(imports, fmt.Sprintf("<import namespace=%s location=%s/>", quote(t.Name.Space), quote(locate(t.File).String())))
		fmt.Fprintf(&bindings, `<binding name="Binding%d" xmlns:t=%s type=%s><soap:binding style="document" transport="http://schemas.xmlsoap.org/soap/http"/>`,
			n+1, quote(t.Name.Space), quote("t:"+t.Name.Local))
		for _, o := range t.Operations {
			fmt.Fprintf(&bindings, `<operation name=%s><soap:operation soapAction=%s/><input><soap:body use="literal"/></input>`, quote(o.Name), quote(ActionOf(o)))
			if o.Output != nil {
				bindings.WriteString(`<output><soap:body use="literal"/></output>`)
			}
			for _, f := range o.Faults {
				fmt.Fprintf(&bindings, `<fault name=%s><soap:fault name=%[1]s use="literal"/></fault>`, quote(f.Name.Local))
			}
			bindings.WriteString("</operation>")
		}
		bindings.WriteString("</binding>\n")
		fmt.Fprintf(&ports, `<port name=%s binding="own:Binding%d"><soap:address location=""/></port>`, quote(t.Name.Local), n+1)
	}
	slices.Sort(imports)
	return fmt.Appendf(nil, `<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" xmlns:soap="http://schemas.xmlsoap.org/wsdl/soap/" xmlns:own=%s targetNamespace=%[1]s>
%s
%s<service name=%s>%s</service>
</definitions>`, quote("urn:belfry:1:process:"+s.Name), strings.Join(slices.Compact(imports), "\n"), bindings.String(), quote(s.Name), ports.String())
}

// ActionOf returns the SOAP action by which a caller names an operation of a process.
func ActionOf(o *bpel.Operation) string { return cmp.Or(o.Action, o.Name) }
