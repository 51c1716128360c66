package xml_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/belfry-mq/belfry/wsn/xml"
)

var wellFormed = []string{
	`<a/>`, "\uFEFF<?xml version='1.0' encoding=\"UTF-8\" standalone='no' ?>\r\n<!-- c --><?p d?><a\n/>\n<!---->",
	`<p:a xmlns:p="urn:p" p:b='1' b = "2" xml:lang="en"><c xmlns="urn:c"><d xmlns=""/></c></p:a >`,
	`<a b="&lt;&#x41;&#66;>'">&amp;&apos;&quot;&gt; ]] > é😀<![CDATA[<&]]]]><?p?></a>`,
	`<é·-.1 xmlns:a="urn:1" xmlns:b="urn:2" a:x="" b:x=""><a:b xmlns:a="urn:3"/><a:b/></é·-.1>`,
}

var illFormed = map[string]string{
	``:                                     "no root element at line 1, column 1",
	`<a/><b/>`:                             "second root element at line 1, column 5",
	`<a/>x`:                                "text outside",
	`<a>`:                                  "ends inside the element <a>",
	"<a>\r\n\n é</b>":                      "</b> does not match <a> at line 3, column 3",
	`</a>`:                                 "end tag outside",
	`<1a/>`:                                "expected",
	`<a:b:c xmlns:a="urn:a"/>`:             "expected",
	`<a b="1"c="2"/>`:                      "white space",
	`<a b=1/>`:                             "expected",
	`<a b="<"/>`:                           `"<" inside`,
	`<a b="1/>`:                            "never closed",
	`<a b="1" b="2"/>`:                     "b is repeated",
	`<p:a/>`:                               "not declared",
	`<a p:b=""/>`:                          "not declared",
	`<a xmlns:p=""/>`:                      "p",
	`<a xmlns:xml="urn:x"/>`:               "xml",
	`<a xmlns:xmlns="urn:x"/>`:             "xmlns",
	`<a>&b;</a>`:                           "&b; is not defined",
	`<a>a & b</a>`:                         "bare",
	`<a>&#0;</a>`:                          "not allowed",
	`<a>&#xD800;</a>`:                      "not allowed",
	`<a>&#x;</a>`:                          "malformed",
	`<a>]]></a>`:                           "outside a CDATA",
	"<a>\x01</a>":                          "U+0001",
	"<a>\xff</a>":                          "UTF-8",
	"<a>\uFFFE</a>":                        "U+FFFE",
	`<a><!-- -- --></a>`:                   "inside a comment",
	`<a><![CDATA[</a>`:                     "never closed",
	`<![CDATA[]]><a/>`:                     "outside the root",
	` <?xml version="1.0"?><a/>`:           "very first",
	`<?xml version="2.0"?><a/>`:            "bad version",
	`<a><b xmlns:p="urn:p"/><p:c/></a>`:    "not declared",
	`<a xmlns:p="urn:p" xmlns:p="urn:q"/>`: "repeated",
	`<a xmlns:p="urn:p" xmlns:q="urn:p" p:b="" q:b=""/>`: "b is repeated",
}

func TestWellFormedDocumentsPass(t *testing.T) {
	for _, doc := range wellFormed {
		if _, err := xml.Root([]byte(doc)); err != nil {
			t.Errorf("%q: %v", doc, err)
		}
	}
}

func TestIllFormedDocumentsAreRefusedWithTheirCause(t *testing.T) {
	for doc, cause := range illFormed {
		if _, err := xml.Root([]byte(doc)); !errors.As(err, new(*xml.Error)) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want %q", doc, err, cause)
		}
	}
}

func scan(doc string, defaults map[string]string) *xml.Scanner {
	s := xml.NewScanner(defaults)
	s.Reset([]byte(doc), xml.Limits{})
	return s
}

// infoset writes what a document says, however it says it.
func infoset(doc []byte) (string, error) {
	var out []byte
	s := scan(string(doc), nil)
	for kind := s.Next(); kind != xml.Done; kind = s.Next() {
		switch kind {
		case xml.Start:
			out = fmt.Appendf(out, "({%s}%s", s.Space(), s.Local())
			for _, a := range s.Attrs() {
				out = fmt.Appendf(out, " {%s}%s=%q", a.Space, a.Local, a.Value())
			}
			out = append(out, ':')
		case xml.Text:
			out = s.AppendValue(out)
		case xml.End:
			out = append(out, ')')
		}
	}
	return string(out), s.Err()
}

func TestNamesAndValues(t *testing.T) {
	got, err := infoset([]byte("<a xmlns='urn:a' xmlns:p='urn:&amp;' b='1\r\n2&#10;' p:c=''>x\r\ny\r&#13;&lt;<![CDATA[&lt;\r\n]]><p:d/><e xmlns=''/></a>"))
	if want := "({urn:a}a {}b=\"1 2\\n\" {urn:&}c=\"\":x\ny\n\r<&lt;\n({urn:&}d:)({}e:))"; got != want || err != nil {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}

func TestAnElementIsCutOutWithWhatItInherits(t *testing.T) {
	s := scan(`<a xmlns="urn:old" xmlns:p="urn:p" xmlns:q="urn:q"><b xmlns="urn:new"><c xmlns:q='urn:own'  x='p:v'><d:e/></c ></b></a>`,
		map[string]string{"d": "urn:default", "p": "urn:loses", "unused": "urn:unused"})
	s.Child(0)
	s.Child(1)
	s.Child(2)
	element := s.Skip()
	want := `<c xmlns:d="urn:default" xmlns:p="urn:p" xmlns="urn:new" xmlns:q='urn:own'  x='p:v'><d:e/></c >`
	if got := xml.AppendStandalone(nil, element, s.Inherited()); string(got) != want || s.Finish() != nil {
		t.Errorf("got %s, %v", got, s.Err())
	}
}

func TestEncodings(t *testing.T) {
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
		doc, _ := unicode.UTF16(order, bom).NewEncoder().String(`<?xml version="1.0" encoding="UTF-16"?><a>é</a>`)
		return doc
	}
	for _, doc := range []string{
		utf16(unicode.LittleEndian, unicode.UseBOM), utf16(unicode.BigEndian, unicode.UseBOM), utf16(unicode.LittleEndian, unicode.IgnoreBOM),
		"<?xml version='1.0' encoding='iso-8859-1'?><a>\xe9</a>", "<?xml version='1.0' encoding='utf-16'?><a>é</a>",
	} {
		if root, err := xml.Root([]byte(doc)); string(root) != "<a>é</a>" {
			t.Errorf("%q: got %q, %v", doc, root, err)
		}
	}
	for doc, cause := range map[string]string{
		"<?xml version='1.0' encoding='klingon'?><a/>": "klingon", "\xff\xfe<\x00\x00\xd8>\x00": "not UTF-16", "<!DOCTYPE a><a/>": "DOCTYPE",
	} {
		if _, err := xml.Root([]byte(doc)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want %q", doc, err, cause)
		}
	}
}

// FuzzScanner checks that each element of a good document says the same once it is cut out.
func FuzzScanner(f *testing.F) {
	for _, doc := range wellFormed {
		f.Add([]byte(doc))
	}
	for doc := range illFormed {
		f.Add([]byte(doc))
	}
	f.Fuzz(func(t *testing.T, doc []byte) {
		_, _ = xml.Root(doc) // through the decoders too
		whole, err := infoset(doc)
		if err != nil {
			return
		}
		s := scan(string(doc), nil)
		for s.Child(0); s.Child(1); {
			element := s.Skip()
			alone := xml.AppendStandalone(nil, element, s.Inherited())
			if part, err := infoset(alone); err != nil || !strings.Contains(whole, part) {
				t.Errorf("%q says %q, %v", alone, part, err)
			}
		}
	})
}

func FuzzEscape(f *testing.F) {
	f.Add("<a> & \"b\" ]]> \r\n\t é \x00\xff")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := infoset(fmt.Appendf(nil, `<a b="%s">%s</a>`, xml.AppendAttr(nil, text), xml.AppendText(nil, text)))
		if err != nil || xml.IsText(text) && got != fmt.Sprintf("({}a {}b=%q:%s)", text, text) {
			t.Errorf("%q is read back as %q, %v", text, got, err)
		}
	})
}

const notify = `<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope" xmlns:wsa="http://www.w3.org/2005/08/addressing"
 xmlns:wsnt="http://docs.oasis-open.org/wsn/b-2" xmlns:tt="http://www.onvif.org/ver10/schema" xmlns:tns1="http://www.onvif.org/ver10/topics">
<s:Header><wsa:Action>http://docs.oasis-open.org/wsn/bw-2/NotificationConsumer/Notify</wsa:Action></s:Header>
<s:Body><wsnt:Notify><wsnt:NotificationMessage>
<wsnt:Topic Dialect="http://docs.oasis-open.org/wsn/t-1/TopicExpression/Concrete">tns1:RuleEngine/CellMotionDetector/Motion</wsnt:Topic>
<wsnt:Message><tt:Message UtcTime="2030-01-01T00:00:00Z" PropertyOperation="Changed">
<tt:Source><tt:SimpleItem Name="VideoSourceConfigurationToken" Value="VideoSourceToken"/>
<tt:SimpleItem Name="VideoAnalyticsConfigurationToken" Value="Analytics"/>
<tt:SimpleItem Name="Rule" Value="MotionDetectorRule"/></tt:Source>
<tt:Data><tt:SimpleItem Name="IsMotion" Value="true"/></tt:Data></tt:Message></wsnt:Message>
</wsnt:NotificationMessage></wsnt:Notify></s:Body></s:Envelope>`

// BenchmarkScanNotify has a target of 250 MB/s.
func BenchmarkScanNotify(b *testing.B) {
	doc, s := []byte(notify), xml.NewScanner(nil)
	b.SetBytes(int64(len(doc)))
	b.ReportAllocs()
	for b.Loop() {
		s.Reset(doc, xml.Limits{})
		if err := s.Finish(); err != nil {
			b.Fatal(err)
		}
	}
}
