package camera

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"
)

// admit returns the zero reply for a request that may be served.
func (c *Camera) admit(q *request, header http.Header) reply {
	switch token := q.Header.Security.UsernameToken; {
	case c.User == "" || q.Body.Operation.XMLName.Local == "GetSystemDateAndTime":
		return reply{}
	case c.has(Digest | DigestSHA256):
		return c.checkDigest(q.http, header)
	case !c.tokenIsRight(q):
		if token.Username != "" {
			c.tally.Denied++
		}
		return fault(http.StatusBadRequest, "NotAuthorized", "Sender not Authorized", "")
	}
	return reply{}
}

func (c *Camera) tokenIsRight(q *request) bool {
	token, stamped := q.Header.Security.UsernameToken, q.Header.Security.Timestamp.Created
	nonce, _ := base64.StdEncoding.DecodeString(token.Nonce)
	sum := sha1.Sum([]byte(string(nonce) + token.Created + c.Password))
	created, err := c.parseTime(token.Created)
	return err == nil && c.now().Sub(created).Abs() < 5*time.Second && (!c.has(OneCreated) || stamped == "" || stamped == token.Created) &&
		token.Username == c.User && token.Password == base64.StdEncoding.EncodeToString(sum[:]) && c.isNew(token.Nonce)
}

func (c *Camera) isNew(nonce string) bool {
	const remembered = 64
	if len(c.nonces) == remembered {
		clear(c.nonces)
	}
	seen := c.nonces[nonce]
	c.nonces[nonce] = true
	return !seen
}

var digestParameter = regexp.MustCompile(`(\w+)="?([^",]*)`)

// checkDigest has another nonce after each reboot, and does not say that the old one is merely stale.
func (c *Camera) checkDigest(r *http.Request, header http.Header) reply {
	algorithm, newHash, nonce, p := "MD5", md5.New, fmt.Sprint("n", c.boots), map[string]string{}
	if c.has(DigestSHA256) {
		algorithm, newHash = "SHA-256", sha256.New
	}
	sum := func(parts ...string) string {
		h := newHash()
		h.Write([]byte(strings.Join(parts, ":")))
		return hex.EncodeToString(h.Sum(nil))
	}
	for _, match := range digestParameter.FindAllStringSubmatch(r.Header.Get("Authorization"), -1) {
		p[match[1]] = match[2]
	}
	right := p["response"] == sum(sum(c.User, "camera", c.Password), p["nonce"], p["nc"], p["cnonce"], "auth", sum(r.Method, r.RequestURI))
	if right && p["nonce"] == nonce && c.isNew(p["response"]) {
		return reply{}
	} else if !right && len(p) > 0 {
		c.tally.Denied++
	}
	header.Set("WWW-Authenticate", fmt.Sprintf(`Digest realm="camera", qop="auth", nonce=%q, algorithm=%s`, nonce, algorithm))
	return reply{status: http.StatusUnauthorized}
}
