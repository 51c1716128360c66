package soap

import (
	"strings"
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
