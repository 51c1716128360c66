package sdk

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/beevik/etree"
	dsig "github.com/russellhaering/goxmldsig"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// ErrUnverified is the error of a payload that has no signature, has been changed, or is signed by somebody else.
var ErrUnverified = errors.New("the payload is not verified")

// Sign returns a message whose payload has an enveloped XML Signature as its last child: RSA with SHA-256, over its
// exclusive canonical form. That covers the payload, and neither the topic nor the properties.
func Sign(m wsn.Message, key crypto.Signer, certificate *x509.Certificate) (wsn.Message, error) {
	if public, ok := key.Public().(*rsa.PublicKey); !ok || !public.Equal(certificate.PublicKey) {
		return m, fmt.Errorf("%w key: it must be the RSA key of the certificate", ErrInvalid)
	}
	payload, err := checked(m.Payload)
	if err != nil {
		return m, fmt.Errorf("%w payload: %w", ErrInvalid, err)
	}
	doc := payload.Standalone()
	root, err := treeOf(doc)
	if err != nil {
		return m, fmt.Errorf("%w payload: %w", ErrInvalid, err)
	}
	if e := missorted(root); e != nil {
		return m, fmt.Errorf("%w payload: to sign it, rename the prefixes of the attributes of %.80s so that they sort as their namespaces do", ErrInvalid, e.FullTag())
	}
	signer, _ := dsig.NewSigningContext(key, [][]byte{certificate.Raw}) // which fails only without a key
	signer.Canonicalizer, signer.IdAttribute = dsig.MakeC14N10ExclusiveCanonicalizerWithPrefixList(""), ""
	endTag := "</" + root.FullTag() + ">"
	signature, err := signer.ConstructSignature(root, true)
	if err != nil {
		return m, err
	}
	// The payload's own bytes stay, since its tree has lost the prefixes that only its text uses.
	if open, empty := bytes.CutSuffix(doc, []byte("/>")); empty {
		doc = slices.Concat(open, []byte(">"+endTag))
	}
	m.Payload = wsn.Element{XML: slices.Insert(doc, bytes.LastIndex(doc, []byte("</")), written(signature)...)}
	return m, nil
}

// Verify checks that a payload as a whole is signed with the key of one of some certificates, which must be valid now.
// It returns what is signed, without the signature. Read that, and not the payload.
func Verify(m wsn.Message, trusted ...*x509.Certificate) (wsn.Element, error) {
	payload := m.Payload
	payload.Namespaces = xml.Mentioned(payload.XML, payload.Namespaces) // which leaves out what the delivery's envelope has added
	root, err := treeOf(payload.Standalone())
	if err == nil {
		// The library looks for it among the first thousand elements only, and its place is not signed.
		for _, child := range root.ChildElements() {
			if child.Tag == dsig.SignatureTag && child.NamespaceURI() == dsig.Namespace {
				root.InsertChildAt(0, root.RemoveChild(child))
				break
			}
		}
		root, err = dsig.NewDefaultValidationContext(&dsig.MemoryX509CertificateStore{Roots: trusted}).Validate(root)
	}
	if err != nil {
		return wsn.Element{}, fmt.Errorf("%w: %w", ErrUnverified, err)
	}
	return wsn.Element{XML: written(root)}, nil
}

func treeOf(doc []byte) (*etree.Element, error) {
	tree := etree.NewDocument()
	if err := tree.ReadFromBytes(withPlainAttributes(doc)); err != nil {
		return nil, err
	} else if tree.Root() == nil {
		return nil, errors.New("it is empty")
	}
	return tree.Root(), nil
}

var whiteSpace = strings.NewReplacer("\r\n", " ", "\r", " ", "\n", " ", "\t", " ")

// withPlainAttributes does what XML asks of a parser and encoding/xml leaves out: a line break in an attribute is a space.
func withPlainAttributes(doc []byte) (plain []byte) {
	s, done := xml.NewScanner(nil), 0
	s.Reset(doc, xml.NoLimits)
	for kind := s.Next(); kind != xml.Done; kind = s.Next() {
		if start, end := s.Range(); kind == xml.Start {
			plain, done = append(append(plain, doc[done:start]...), whiteSpace.Replace(string(doc[start:end]))...), end
		}
	}
	return append(plain, doc[done:]...)
}

// missorted returns an element whose attributes the library would put in another order than the standard does, or nil.
func missorted(e *etree.Element) *etree.Element {
	qualified := slices.DeleteFunc(slices.Clone(e.Attr), func(a etree.Attr) bool { return a.Space == "" || a.Space == "xmlns" })
	slices.SortFunc(qualified, func(a, b etree.Attr) int { return strings.Compare(a.Space, b.Space) })
	space := func(a etree.Attr) string { return cmp.Or(a.NamespaceURI(), xml.Namespace) }
	if !slices.IsSortedFunc(qualified, func(a, b etree.Attr) int { return strings.Compare(space(a), space(b)) }) {
		return e
	}
	for _, child := range e.ChildElements() {
		if found := missorted(child); found != nil {
			return found
		}
	}
	return nil
}

func written(e *etree.Element) []byte {
	var doc bytes.Buffer
	e.WriteTo(&doc, &etree.WriteSettings{CanonicalText: true, CanonicalAttrVal: true})
	return doc.Bytes()
}
