package soap

import (
	"crypto/sha1"
	"encoding/base64"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/wsn/xsd"
)

// UsernameToken is that of a WS-Security header, with its parts as they were written.
type UsernameToken struct {
	Username, Password, Nonce, Created string
	// Digest says that Password is one, in base64.
	Digest bool
}

// security reads a Security header. What else that asks for, such as a signature, only strictness refuses.
func (r *reader) security() (understood bool) {
	understood = r.limits.SignsIn || !r.limits.Strict
	for range r.children {
		switch {
		case r.is(nsSecurity, "UsernameToken"):
			if r.first(r.env.Header.Token == nil, "") {
				r.env.Header.Token = r.usernameToken()
			}
		case string(r.Local()) != "Timestamp":
			understood = !r.limits.Strict
		}
	}
	return understood
}

// usernameToken goes by local names, since clients put Created in either namespace.
func (r *reader) usernameToken() *UsernameToken {
	token := new(UsernameToken)
	for range r.children {
		switch string(r.Local()) {
		case "Username":
			token.Username = r.text()
		case "Password":
			token.Digest = strings.HasSuffix(trim(r.attr("", "Type")+r.attr(nsSecurity, "Type")), "PasswordDigest")
			token.Password = r.text()
		case "Nonce":
			token.Nonce = r.text()
		case "Created":
			token.Created = r.text()
		}
	}
	return token
}

// NewToken returns one with the digest of a password.
func NewToken(user, password string, nonce []byte, now time.Time) *UsernameToken {
	created := xsd.FormatDateTime(now.Truncate(time.Second))
	return &UsernameToken{user, PasswordDigest(nonce, created, password), base64.StdEncoding.EncodeToString(nonce), created, true}
}

// PasswordDigest returns that of a token.
func PasswordDigest(nonce []byte, created, password string) string {
	sum := sha1.Sum([]byte(string(nonce) + created + password))
	return base64.StdEncoding.EncodeToString(sum[:])
}

// security writes a token with a digest. The header is not mandatory, so that a device which wants HTTP Digest can say so.
func (w *writer) security(t *UsernameToken) {
	const stem = oasis + "/wss/2004/01/oasis-200401-wss-"
	if t == nil {
		return
	}
	w.markup(`<wsse:Security xmlns:wsse="` + nsSecurity + `" xmlns:wsu="` + stem + `wssecurity-utility-1.0.xsd"><wsse:UsernameToken>`)
	w.leaf("wsse:Username", "", t.Username)
	w.leaf("wsse:Password", ` Type="`+stem+`username-token-profile-1.0#PasswordDigest"`, t.Password)
	w.leaf("wsse:Nonce", ` EncodingType="`+stem+`soap-message-security-1.0#Base64Binary"`, t.Nonce)
	w.leaf("wsu:Created", "", t.Created)
	w.markup("</wsse:UsernameToken></wsse:Security>")
}
