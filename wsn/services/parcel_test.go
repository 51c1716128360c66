package services_test

import (
	"bytes"
	"net/http"
	"testing"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/xml"
)

func FuzzAParcelKeepsEveryByte(f *testing.F) {
	for _, body := range []string{"", " <a>&amp;é\r\n\t]]></a> ", "\x00\xff", "\uFEFF\uFFFD\uFFFE"} {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		_, _ = services.Unpack(wsn.Element{XML: body})
		payload := services.Parcel{ID: "1", Header: http.Header{"Soapaction": {`"a"`, "<b>"}}, Body: body}.Payload()
		_, illFormed := xml.Root(payload.XML)
		got, err := services.Unpack(payload)
		if illFormed != nil || err != nil || !bytes.Equal(got.Body, body) || got.ID != "1" || got.Header["Soapaction"][1] != "<b>" {
			t.Fatalf("%s gives %q: %v, %v", payload.XML, got, illFormed, err)
		}
	})
}
