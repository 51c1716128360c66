package producer

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/icholy/digest"

	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// Credentials are empty for a producer that needs none.
type Credentials struct {
	User, Password string
	// Method is one of resource.SignIns. By default it is a token, and a digest too once that is asked for.
	Method string
}

func (p *Producer) sign(envelope *soap.Envelope, header http.Header, address string) {
	switch {
	case p.User == "":
		return
	case p.Method == resource.ByBasic:
		(&http.Request{Header: header}).SetBasicAuth(p.User, p.Password)
		return
	case p.Method != resource.ByDigest:
		envelope.Header.Token = soap.NewToken(p.User, p.Password, p.Random(16), p.Clock())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if u, err := url.Parse(address); err == nil && p.challenge != nil {
		p.answered++
		answer, err := digest.Digest(p.challenge, digest.Options{
			Method: http.MethodPost, URI: u.RequestURI(), Count: p.answered, Username: p.User, Password: p.Password,
			GetBody: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(envelope.Bytes())), nil },
		})
		if err == nil { // or the producer refuses the request
			header.Set("Authorization", answer.String())
		}
	}
}

// learn takes a challenge and the time from a reply, and reports whether either is news.
func (p *Producer) learn(response *http.Response) (news bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if response.StatusCode == http.StatusUnauthorized && p.Method != resource.ByToken && p.Method != resource.ByBasic {
		if challenge, err := digest.FindChallenge(response.Header); err == nil {
			// A second try with a challenge that was fresh would only be one more wrong password.
			news = p.challenge == nil || challenge.Stale || p.proven
			p.challenge, p.answered, p.proven = challenge, 0, false
		}
	} else if response.StatusCode != http.StatusUnauthorized && p.answered > 0 {
		p.proven = true
	}
	const precision = 2 * time.Second
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil && response.StatusCode/100 != 2 && !p.told {
		if ahead := date.Sub(p.Now()); (ahead - p.ahead).Abs() > precision {
			p.ahead, news = ahead, true
		}
	}
	return news
}

// Doubt forgets the challenge, and lets the Date of a reply set the clock again.
func (p *Producer) Doubt() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.challenge, p.answered, p.proven, p.told = nil, 0, false, false
}

// SetClock takes the time that a device has told, to the second.
func (p *Producer) SetClock(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ahead, p.told = now.Add(time.Second/2).Sub(p.Now()), true; p.ahead.Abs() < time.Second {
		p.ahead = 0
	}
}

// Ahead returns by how much the producer's clock is.
func (p *Producer) Ahead() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ahead
}

// Clock returns the producer's time.
func (p *Producer) Clock() time.Time { return p.Now().Add(p.Ahead()) }
