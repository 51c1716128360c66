package wsdl

import (
	"cmp"
	"encoding/xml"
	"slices"
	"strings"
)

// Operation is one that a WSDL 1.1 describes.
type Operation struct {
	Name, Action string
	// Elements has the local names that a request's Body may begin with.
	Elements []string
	OneWay   bool
}

// definitions goes by local names, which hardly ever clash within one service.
type definitions struct {
	Messages []struct {
		Name  string `xml:"name,attr"`
		Parts []struct {
			Element string `xml:"element,attr"`
		} `xml:"part"`
	} `xml:"message"`
	Abstract []struct {
		Name  string `xml:"name,attr"`
		Input *struct {
			Message string `xml:"message,attr"`
		} `xml:"input"`
		Output *struct{} `xml:"output"`
	} `xml:"portType>operation"`
	Bound []struct {
		Name string `xml:"name,attr"`
		SOAP struct {
			Action string `xml:"soapAction,attr"`
		} `xml:"operation"`
	} `xml:"binding>operation"`
}

// Operations returns them in the order of the documents. One that several port types have is one-way only if it is in all.
func (b Bundle) Operations() (operations []Operation) {
	var all definitions
	for _, doc := range b {
		_ = xml.Unmarshal(doc, &all) // which appends, and fails only on a schema that was passed on unread
	}
	elements, actions, places := map[string][]string{}, map[string]string{}, map[string]int{}
	for _, m := range all.Messages {
		for _, part := range m.Parts {
			if part.Element != "" {
				elements[m.Name] = append(elements[m.Name], localName(part.Element))
			}
		}
	}
	for _, o := range all.Bound {
		actions[o.Name] = cmp.Or(actions[o.Name], o.SOAP.Action)
	}
	for _, o := range all.Abstract {
		if o.Input == nil {
			continue
		}
		if _, known := places[o.Name]; !known {
			places[o.Name], operations = len(operations), append(operations, Operation{Name: o.Name, Action: actions[o.Name], OneWay: true})
		}
		operation, names := &operations[places[o.Name]], elements[localName(o.Input.Message)]
		if operation.OneWay = operation.OneWay && o.Output == nil; len(names) == 0 { // as in the RPC style
			names = []string{o.Name}
		}
		const most = 8 // the others are headers
		for _, name := range names[:min(len(names), most)] {
			if !slices.Contains(operation.Elements, name) && len(operation.Elements) < most {
				operation.Elements = append(operation.Elements, name)
			}
		}
	}
	return operations
}

func localName(qname string) string {
	return strings.TrimSpace(qname[strings.LastIndex(qname, ":")+1:])
}
