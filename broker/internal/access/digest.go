package access

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"net/http"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// HTTP Digest, of RFC 7616. The libraries for it keep their nonces in one process, and any node must take ours.

var errStale = errors.New("the digest's nonce is stale, or has been used")

// digestChallenges has MD5 first, since old clients read no further.
func (g *Gate) digestChallenges(r *http.Request) (challenges []string) {
	d := g.Accounts()
	if d == nil || !d.digests {
		return nil
	}
	nonce, stale := d.seal(fmt.Sprint(g.Now().Unix(), ".", rand.Text())), ""
	if errors.Is(visitOf(r.Context()).failure, errStale) {
		stale = ", stale=true"
	}
	for _, algorithm := range []string{"MD5", "SHA-256"} {
		challenges = append(challenges, fmt.Sprintf(`Digest realm=%q, qop="auth", nonce=%q, algorithm=%s%s`, realm, nonce, algorithm, stale))
	}
	return challenges
}

func (d *Directory) seal(text string) string {
	mac := hmac.New(sha256.New, d.key)
	mac.Write([]byte(text))
	return text + "." + hex.EncodeToString(mac.Sum(nil)[:16])
}

// issued returns when a nonce was, or the zero time if it is not one of ours.
func (d *Directory) issued(nonce string) time.Time {
	text := nonce[:max(strings.LastIndexByte(nonce, '.'), 0)]
	stamp, _, _ := strings.Cut(text, ".")
	if seconds, err := strconv.ParseInt(stamp, 10, 64); err == nil && same(d.seal(text), nonce) {
		return time.Unix(seconds, 0)
	}
	return time.Time{}
}

var (
	digestParameter = regexp.MustCompile(`([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))`)
	escaped         = regexp.MustCompile(`\\(.)`)
	digestHashes    = map[string]func() hash.Hash{"": md5.New, "MD5": md5.New, "SHA-256": sha256.New}
)

func parseDigest(credentials string) map[string]string {
	parameters := map[string]string{}
	for _, match := range digestParameter.FindAllStringSubmatch(credentials, 32) {
		parameters[strings.ToLower(match[1])] = escaped.ReplaceAllString(match[2], "$1") + match[3]
	}
	return parameters
}

func (g *Gate) checkDigest(r *http.Request, d *Directory, source netip.Addr, credentials string) (*Account, error) {
	p := parseDigest(credentials)
	newHash := digestHashes[strings.ToUpper(p["algorithm"])]
	if newHash == nil || p["qop"] != "" && p["qop"] != "auth" {
		return nil, errors.New(`a digest must be of MD5 or SHA-256, with the qop "auth"`)
	}
	// A proxy may have taken a prefix off, and some clients leave the query out.
	if path, _, _ := strings.Cut(r.RequestURI, "?"); !strings.HasSuffix(p["uri"], r.RequestURI) && (operates(r) || !strings.HasSuffix(p["uri"], path)) {
		return nil, errors.New("the digest is for another address")
	}
	sum := func(parts ...string) string {
		h := newHash()
		h.Write([]byte(strings.Join(parts, ":")))
		return hex.EncodeToString(h.Sum(nil))
	}
	nonces, response := p["nonce"], strings.ToLower(p["response"])
	if p["qop"] != "" {
		nonces = strings.Join([]string{nonces, p["nc"], p["cnonce"], p["qop"]}, ":")
	}
	a, err := g.passwords.tryDigest(d, source, p["username"], func(password string) bool {
		return same(response, sum(sum(p["username"], realm, password), nonces, sum(r.Method, p["uri"])))
	})
	if err == nil && g.Nonces.use(response, d.issued(p["nonce"]), g.Now()) != nil {
		return nil, errStale
	}
	return a, err
}
