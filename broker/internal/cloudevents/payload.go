package cloudevents

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	stdxml "encoding/xml"
	"errors"
	"fmt"
	"mime"
	"strings"
	"unicode/utf8"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// What is not XML travels in one of these elements, with its media type in the attribute "type".
const (
	space         = "urn:belfry:1"
	textElement   = "Text"
	binaryElement = "Binary"
	// noData stands in for the data of an event that has none.
	noData = "NoData"
)

const jsonType, textType, xmlType, binaryType = "application/json", "text/plain", "application/xml", "application/octet-stream"

// mediaOf returns a content type without its parameters, and its charset.
func mediaOf(contentType string) (media, charset string) {
	media, parameters, _ := mime.ParseMediaType(contentType) // which keeps the type if only a parameter is bad
	return media, parameters["charset"]
}

func isJSON(media string) bool {
	return strings.HasSuffix(media, "/json") || strings.HasSuffix(media, "+json")
}

func isXML(media string) bool {
	return strings.HasSuffix(media, "/xml") || strings.HasSuffix(media, "+xml")
}

func isText(media string) bool { return strings.HasPrefix(media, "text/") }

// payloadOf returns the XML that carries some data. It may alias them.
func payloadOf(data []byte, media, charset string, limits xml.Limits) ([]byte, error) {
	if !isXML(media) && !isJSON(media) && !isText(media) {
		return wrap(binaryElement, media, base64.StdEncoding.EncodeToString(data)), nil
	}
	if isXML(media) {
		return xmlPayload(data, charset, limits)
	}
	text, err := decode(data, charset)
	if err != nil {
		return nil, err
	} else if isJSON(media) {
		return jsonPayload(text, media)
	}
	for i, r := range string(text) {
		if r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF {
			return nil, fmt.Errorf("the text has the character %U at byte %d, which XML cannot carry: send it in JSON, or as %s", r, i+1, binaryType)
		}
	}
	return wrap(textElement, media, string(text)), nil
}

func xmlPayload(data []byte, charset string, limits xml.Limits) (root []byte, err error) {
	if data, err = xml.ToUTF8(data, charset); err == nil {
		s := xml.NewScanner(nil)
		if s.Reset(data, limits); s.Child(0) {
			root = s.Skip()
		}
		err = s.Finish()
	}
	if err != nil {
		return nil, fmt.Errorf("bad XML: %w", err)
	}
	return root, nil
}

// nonCharacters are all that JSON can hold and XML cannot. They occur only in strings.
var nonCharacters = strings.NewReplacer("\uFFFE", `\ufffe`, "\uFFFF", `\uffff`)

func jsonPayload(text []byte, media string) ([]byte, error) {
	if err := unmarshal(text, new(json.RawMessage)); err != nil {
		return nil, err
	}
	return wrap(textElement, media, nonCharacters.Replace(string(text))), nil
}

func unmarshal(text []byte, v any) error {
	err := json.Unmarshal(text, v)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("bad JSON: %w, at byte %d", err, syntax.Offset)
	} else if shape, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("the JSON has an unexpected %s: an event is an object, and a batch an array of them", shape.Value)
	}
	return err
}

// decode returns text in UTF-8, without a byte order mark.
func decode(data []byte, charset string) (text []byte, err error) {
	// Without the mark or a charset, a zero byte is no sign of UTF-16.
	if text = data; !utf8.Valid(data) || charset != "" && !strings.EqualFold(charset, "utf-8") {
		if text, err = xml.ToUTF8(data, cmp.Or(charset, "utf-8")); err != nil {
			return nil, fmt.Errorf("bad text: %w", err)
		}
	}
	if !utf8.Valid(text) {
		return nil, errors.New("the text is not UTF-8: name its charset in the Content-Type")
	}
	return bytes.TrimPrefix(text, []byte("\uFEFF")), nil
}

func wrap(element, media, text string) []byte {
	doc := append(make([]byte, 0, len(text)+128), "<"+element+` xmlns="`+space+`"`...)
	if media != "" && media != textType {
		doc = append(xml.AppendAttr(append(doc, ` type="`...), media), '"')
	}
	return append(xml.AppendText(append(doc, '>'), text), "</"+element+">"...)
}

// wrapper is what wrap has made.
type wrapper struct {
	XMLName  stdxml.Name
	Media    string     `xml:"type,attr"`
	Text     string     `xml:",chardata"`
	Children []struct{} `xml:",any"`
}

// unwrap returns the zero value for an element that is none of ours.
func unwrap(e wsn.Element) (w wrapper) {
	mentioned := bytes.Contains(e.XML, []byte(space)) || strings.Contains(e.Namespaces, space)
	if !mentioned || e.Decode(&w) != nil || w.XMLName.Space != space || len(w.Children) > 0 {
		return wrapper{}
	}
	w.Media, _ = mediaOf(w.Media)
	return w
}

// setData is the inverse of payloadOf. A SOAP publisher may have written the wrapper, so it is not trusted.
func (e Event) setData(payload wsn.Element) {
	w := unwrap(payload)
	switch name := w.XMLName.Local; {
	case name == noData:
	case name == textElement && isJSON(w.Media) && json.Valid([]byte(w.Text)):
		e[contentTypeKey], e[dataKey] = w.Media, json.RawMessage(w.Text)
	case name == textElement && isText(w.Media) && !isJSON(w.Media):
		e[contentTypeKey], e[dataKey] = w.Media, w.Text
	case name == textElement:
		e[contentTypeKey], e[dataKey] = textType, w.Text
	default:
		if data, err := base64.StdEncoding.DecodeString(w.Text); name == binaryElement && err == nil {
			e[contentTypeKey], e[base64Key] = cmp.Or(w.Media, binaryType), data
		} else {
			e[contentTypeKey], e[dataKey] = xmlType, string(payload.Standalone())
		}
	}
}
