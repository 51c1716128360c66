package main

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/schematest"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
)

func signer() (*rsa.PrivateKey, *x509.Certificate) {
	key := must(rsa.GenerateKey(rand.Reader, 2048))
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour)}
	return key, must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))))
}

const (
	// record has what a careless broker would change, and more elements than a careless verifier looks at.
	record = "<r:record xmlns:r='urn:r' xmlns:unit=\"urn:unit\" b = '2\r\n\t3' a=\"1\">\n\t<!-- seen --><dose>unit:mg &#x35;&#13;</dose><![CDATA[<é>]]><e></e>%s</r:record>"

	signatureTemplate = `<Signature xmlns="http://www.w3.org/2000/09/xmldsig#"><SignedInfo><CanonicalizationMethod Algorithm="%[1]s"/>` +
		`<SignatureMethod Algorithm="http://www.w3.org/2001/04/xmldsig-more#rsa-sha256"/><Reference URI=""><Transforms>` +
		`<Transform Algorithm="http://www.w3.org/2000/09/xmldsig#enveloped-signature"/><Transform Algorithm="%[1]s"/></Transforms>` +
		`<DigestMethod Algorithm="http://www.w3.org/2001/04/xmlenc#sha256"/><DigestValue/></Reference></SignedInfo><SignatureValue/></Signature>`
	encryptionTemplate = `<EncryptedData xmlns="http://www.w3.org/2001/04/xmlenc#" Type="http://www.w3.org/2001/04/xmlenc#Element">` +
		`<EncryptionMethod Algorithm="http://www.w3.org/2001/04/xmlenc#aes256-cbc"/><KeyInfo xmlns="http://www.w3.org/2000/09/xmldsig#"><KeyName>k</KeyName></KeyInfo>` +
		`<CipherData><CipherValue/></CipherData></EncryptedData>`
)

func TestSignedAndEncryptedPayloadsSurviveClustersAndReplay(t *testing.T) {
	t.Parallel()
	program, dir := schematest.Program(t, "xmlsec1"), t.TempDir()
	key, certificate := signer()
	_, stranger := signer()
	keyFile := write(t, dir+"/key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})))
	certificateFile := write(t, dir+"/cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})))
	secret := write(t, dir+"/secret", strings.Repeat("k", 32))
	version := string(must(exec.CommandContext(t.Context(), program, "--version").Output()))
	xmlsec := func(doc string, args ...string) (string, error) {
		if !strings.Contains(version, " 1.2.") { // later ones want keys to be named in the document
			args = append(args, "--lax-key-search")
		}
		out, err := exec.CommandContext(t.Context(), program, append(args, write(t, dir+"/doc.xml", doc))...).Output()
		if exit, failed := errors.AsType[*exec.ExitError](err); failed {
			err = fmt.Errorf("%s", exit.Stderr)
		}
		return string(out), err
	}
	many := strings.Repeat("<n/>", 2000)
	plain := fmt.Sprintf(record, many)
	signedBy := func(canonicalization string) wsn.Message {
		return sdk.XML("a", []byte(must(xmlsec(fmt.Sprintf(record, many+fmt.Sprintf(signatureTemplate, canonicalization)), "--sign", "--privkey-pem", keyFile))))
	}
	sent := []wsn.Message{
		must(sdk.Sign(sdk.XML("a", []byte(plain)), key, certificate)), must(sdk.Sign(sdk.XML("a", []byte("<empty/>")), key, certificate)),
		signedBy("http://www.w3.org/2001/10/xml-exc-c14n#"), signedBy("http://www.w3.org/TR/2001/REC-xml-c14n-20010315"),
		sdk.XML("a", []byte(must(xmlsec(encryptionTemplate, "--encrypt", "--aeskey:k", secret, "--xml-data", write(t, dir+"/plain.xml", plain))))),
	}

	_, err := sdk.Sign(sdk.XML("a", []byte(`<a xmlns:q="urn:q" xmlns:z="urn:a" q:x="1" z:y="2"/>`)), key, certificate)
	contains(t, "what others could not verify", fmt.Sprint(err), "rename the prefixes")

	w := startWAN(t, "east west", steady...)
	w.awaitPolicies(archiveAll)
	live, replayed := NewConsumer(t, nil), NewConsumer(t, nil)
	w.nodes[1].Subscribe(live.URL, "a")
	if err := connect(w.nodes[0].URL).Publish(t.Context(), sent...); err != nil {
		t.Fatal(err)
	}
	w.nodes[1].Subscribe(replayed.URL, "a", Policy(Element("belfry:Since", "2001-01-01T00:00:00Z")))
	for _, consumer := range []*Consumer{live, replayed} {
		got := consumer.Await(len(sent))
		for i, m := range got[:4] {
			if _, err := xmlsec(string(m.Payload.XML), "--verify", "--pubkey-cert-pem", certificateFile, "--trusted-pem", certificateFile); err != nil {
				t.Errorf("message %d: %v", i, err)
			}
			if signed, err := sdk.Verify(m.Message, certificate); err != nil || bytes.Contains(signed.XML, []byte("Signature")) {
				t.Errorf("message %d: %v, %.200s", i, err, signed.XML)
			}
			if _, err := sdk.Verify(m.Message, stranger); !errors.Is(err, sdk.ErrUnverified) {
				t.Errorf("message %d passes for a stranger's: %v", i, err)
			}
		}
		contains(t, "decrypted", must(xmlsec(string(got[4].Payload.Standalone()), "--decrypt", "--aeskey:k", secret)), "<dose>unit:mg 5&#xD;</dose>")
		forged := got[0].Message
		forged.Payload.XML = bytes.Replace(forged.Payload.XML, []byte("&#x35;"), []byte("50"), 1)
		_, theirs := xmlsec(string(forged.Payload.XML), "--verify", "--pubkey-cert-pem", certificateFile, "--trusted-pem", certificateFile)
		if _, ours := sdk.Verify(forged, certificate); ours == nil || theirs == nil {
			t.Errorf("a changed dose passes: %v, %v", ours, theirs)
		}
	}
}
