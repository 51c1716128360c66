// Package camera simulates an ONVIF device on loopback. It shares no code with the
// broker, so that a mistake of one does not hide the same in the other.
package camera

import (
	"context"
	"fmt"
	"html"
	"maps"
	"net"
	"net/http"
	"sync"
	"time"
)

// Config describes one. Without a User it lets anybody in.
type Config struct {
	Habits         Habit
	User, Password string
}

// Camera is a device with some properties, each of which is a rule of its motion detector.
type Camera struct {
	Config
	// URL has no path.
	URL       string
	listeners []net.Listener
	server    *http.Server
	pushing   sync.WaitGroup

	mu sync.Mutex
	// off is true between PowerOff and PowerOn, and boots counts how often it has lost its memory.
	off           bool
	boots         int
	connections   map[net.Conn]bool
	state         map[string]string
	subscriptions map[string]*subscription
	nonces        map[string]bool
	calls         map[string]int
	tally         Tally
}

// Tally is what a camera has seen.
type Tally struct {
	// Live subscriptions are there now, and MostLive were at once. Made counts all.
	Live, MostLive, Made int
	// Denied counts the requests with wrong credentials.
	Denied int
}

// Start returns a camera that is switched on.
func Start(config Config) (*Camera, error) {
	c := &Camera{
		Config: config, connections: map[net.Conn]bool{}, state: map[string]string{},
		subscriptions: map[string]*subscription{}, nonces: map[string]bool{}, calls: map[string]int{},
	}
	c.server = &http.Server{Handler: http.HandlerFunc(c.serve), ReadHeaderTimeout: time.Minute, ConnState: c.track}
	for len(c.listeners) == 0 || len(c.listeners) == 1 && c.has(OtherPort|InsideAddress) {
		l, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
		if err != nil {
			c.Close()
			return nil, err
		}
		c.listeners = append(c.listeners, l)
		go func() { _ = c.server.Serve(l) }() // until it is closed
	}
	c.URL = "http://" + c.listeners[0].Addr().String()
	return c, nil
}

// Close ends it.
func (c *Camera) Close() {
	c.PowerOff()
	_ = c.server.Close()
	c.pushing.Wait()
}

func (c *Camera) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case state == http.StateNew && c.off:
		_ = conn.Close()
	case state == http.StateNew:
		c.connections[conn] = true
	case state == http.StateClosed:
		delete(c.connections, conn)
	}
}

// PowerOff has it forget its subscriptions, and close every connection until PowerOn. It keeps its port, which nobody else must get.
func (c *Camera) PowerOff() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.off = true
	c.crash()
}

func (c *Camera) crash() {
	for conn := range c.connections {
		_ = conn.Close()
	}
	for _, s := range c.subscriptions {
		c.end(s)
	}
	c.boots++
}

// PowerOn is the opposite.
func (c *Camera) PowerOn() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.off = false
}

// SetPassword changes it.
func (c *Camera) SetPassword(password string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Password = password
}

// Set gives a property a value, or with "" deletes it, and tells the subscribers.
func (c *Camera) Set(rule, value string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	operation := "Changed"
	if _, known := c.state[rule]; !known {
		operation = "Initialized"
	}
	if c.state[rule] = value; value == "" {
		operation = "Deleted"
		delete(c.state, rule)
	}
	c.lapse()
	for _, s := range c.subscriptions {
		s.add(c.event(operation, rule, value))
	}
}

// State returns the values of its properties.
func (c *Camera) State() map[string]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.state)
}

// Tally returns it as it is now.
func (c *Camera) Tally() Tally {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lapse()
	c.tally.Live = len(c.subscriptions)
	return c.tally
}

// Calls returns how often it has been sent an operation, by somebody who may.
func (c *Camera) Calls(operation string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.calls[operation]
}

func (c *Camera) now() time.Time {
	if c.has(WrongClock) {
		return time.Now().Add(-time.Duration(3+c.boots) * time.Hour).UTC()
	}
	return time.Now().UTC()
}

// Topic is that of all its events, below ONVIF's namespace.
const Topic = "RuleEngine/CellMotionDetector/Motion"

func (c *Camera) event(operation, rule, value string) string {
	at, name := c.now().Format(time.RFC3339), "Front"
	if c.has(BadEventTimes) {
		at = [...]string{"2026-03-04T05:61:07Z", "0000-00-00T00:00:00Z", "1970-01-01T00:00:00Z"}[len(rule+value)%3]
	}
	if c.has(BadBytes) {
		name = "\xc7\xb0\xc3\xc5\xff"
	}
	return fmt.Sprintf(`<wsnt:NotificationMessage><wsnt:Topic Dialect="http://www.onvif.org/ver10/tev/topicExpression/ConcreteSet">tns1:`+Topic+`</wsnt:Topic>`+
		`<wsnt:Message><tt:Message UtcTime=%q PropertyOperation=%q><tt:Source><tt:SimpleItem Name="VideoSourceConfigurationToken" Value="%s"/>`+
		`<tt:SimpleItem Name="Rule" Value="%s"/></tt:Source><tt:Data><tt:SimpleItem Name="IsMotion" Value="%s"/></tt:Data></tt:Message></wsnt:Message></wsnt:NotificationMessage>`,
		at, operation, name, html.EscapeString(rule), html.EscapeString(value))
}
