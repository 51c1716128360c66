package wsdl_test

import (
	"fmt"
	"io/fs"
	"net/url"
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/wsn/wsdl"
	"github.com/belfry-mq/belfry/wsn/xml"
)

func definitions(content string) string {
	return `<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" xmlns:x="http://www.w3.org/2001/XMLSchema" xmlns:s="http://schemas.xmlsoap.org/wsdl/soap12/">` + content + "</definitions>"
}

var site = map[string]string{
	"http://h/a/svc?wsdl": "\uFEFF<?xml version='1.0'?>\r\n" + definitions(`<import location='svc?wsdl=wsdl0'/>
		<binding><operation name="ping"><s:operation soapAction="urn:ping"/></operation></binding>
		<service><port><s:address location="http://inside/svc"/><r:EndpointReference xmlns:r="http://www.w3.org/2005/08/addressing"><r:Address>http://inside/svc</r:Address></r:EndpointReference></port></service>`),
	"http://h/a/svc?wsdl=wsdl0": "<?xml version='1.0' encoding='ISO-8859-1'?>" + definitions("<!-- \xe9 -->"+`<types><x:import schemaLocation="..\sig.xsd"/>
		<x:import schemaLocation="http://elsewhere/y.xsd"/><x:import namespace="urn:none"/></types><import location="http://h/a/svc?wsdl"/>
		<message name="m"><part element="t:Ask"/></message><message name="rpc"><part type="x:int"/></message>
		<portType><operation name="ask"><input message="t:m"/><output/></operation><operation name="ping"><input message="rpc"/></operation></portType>`),
	"http://h/sig.xsd": `<!DOCTYPE schema PUBLIC "-//W3C//DTD XMLSchema 200102//EN" "XMLSchema.dtd"><schema/>`,
}

func gather(read func(string) (string, bool)) (wsdl.Bundle, error) {
	root, _ := url.Parse("http://h/a/svc?wsdl")
	return wsdl.Gather(root, func(u *url.URL) ([]byte, error) {
		if doc, ok := read(u.String()); ok {
			return []byte(doc), nil
		}
		return nil, fs.ErrNotExist
	})
}

func TestABundleHasAllThatAClientNeeds(t *testing.T) {
	b, err := gather(func(u string) (string, bool) { return site[u], site[u] != "" })
	if err != nil || len(b) != 3 {
		t.Fatal(len(b), err)
	}
	if got, want := fmt.Sprint(b.Operations()), "[{ask  [Ask] false} {ping urn:ping [ping] true}]"; got != want {
		t.Errorf("the operations are %s, want %s", got, want)
	}
	if b, err = wsdl.Of(b...); err != nil {
		t.Fatal(err)
	}
	for i, parts := range [][]string{
		{`<import location="http://b/s?wsdl=1&amp;a=1"/>`, `<s:address location="http://b/s?a=1"/>`, "<r:Address>http://b/s?a=1</r:Address>"},
		{"é", `schemaLocation="http://b/s?wsdl=2&amp;a=1"`, `schemaLocation="http://elsewhere/y.xsd"`, `location="http://b/s?wsdl=0&amp;a=1"`},
		{site["http://h/sig.xsd"]},
	} {
		for _, part := range parts {
			if doc := string(wsdl.At(b[i], "http://b/s?a=1")); !strings.Contains(doc, part) || strings.Count(doc, "<?xml") != 1 {
				t.Errorf("document %d lacks %s:\n%s", i, part, doc)
			}
		}
	}
}

func TestWhatCannotBeGatheredIsNamed(t *testing.T) {
	for want, read := range map[string]func(string) (string, bool){
		"its import sig.xsd: file does not exist": func(u string) (string, bool) { return site[u], !strings.HasSuffix(u, ".xsd") },
		"up to 256 documents":                     func(u string) (string, bool) { return definitions(`<import location="` + u + `x"/>`), true },
		`its root element is "html"`:              func(string) (string, bool) { return "<html/>", true },
	} {
		if _, err := gather(read); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// Whatever is taken is served as XML.
func FuzzBundle(f *testing.F) {
	for _, doc := range site {
		f.Add(doc)
	}
	f.Fuzz(func(t *testing.T, doc string) {
		b, err := gather(func(u string) (string, bool) { return doc, len(u) < 100 })
		if err != nil {
			return
		}
		b.Operations()
		if _, err := xml.Root(wsdl.At(b[0], "http://b/s")); err != nil {
			t.Fatal(err)
		}
	})
}
