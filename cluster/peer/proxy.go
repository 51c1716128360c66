package peer

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// Dialer opens connections, as net.Dialer's DialContext does.
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// ParseProxy reads the address of an HTTP proxy. Its errors never show a password.
func ParseProxy(text string) (*url.URL, error) {
	if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" {
		return nil, errors.New("--peer-proxy is not of the form http[s]://[USER:PASSWORD@]HOST[:PORT]")
	}
	u.Host = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
	return u, nil
}

// Through returns a Dialer that has a proxy CONNECT. The standard library does that only for its own HTTP.
func (dial Dialer) Through(proxy *url.URL) Dialer {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		raw, err := dial(ctx, network, proxy.Host)
		if err != nil {
			return nil, fmt.Errorf("reach the proxy: %w", err)
		}
		conn := raw
		if proxy.Scheme == "https" {
			conn = tls.Client(raw, &tls.Config{ServerName: proxy.Hostname()})
		}
		stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
		if err = tunnel(conn, proxy.User, address); !stop() {
			err = ctx.Err()
		}
		if err != nil {
			_ = raw.Close()
			return nil, fmt.Errorf("the proxy %s has not connected to %s: %w", proxy.Host, address, err)
		}
		return conn, nil
	}
}

func tunnel(conn net.Conn, user *url.Userinfo, address string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if password, _ := user.Password(); user != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	// Nothing can be read ahead, since the peer waits for this end to speak.
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err == nil && response.StatusCode/100 != 2 {
		err = errors.New(response.Status)
	}
	return err
}

// Either returns a Dialer that tries two at once, and takes the first to connect. The error is dial's.
func (dial Dialer) Either(other Dialer) Dialer {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var second net.Conn
		done := make(chan struct{})
		go func() {
			defer close(done)
			if conn, err := other(ctx, network, address); err == nil {
				second = conn
				cancel()
			}
		}()
		first, err := dial(ctx, network, address)
		if err == nil {
			cancel()
		}
		switch <-done; {
		case second == nil:
			return first, err
		case err == nil:
			_ = first.Close()
		}
		return second, nil
	}
}
