package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/store"
)

// Config describes a node. A zero field means its default.
type Config struct {
	// Listen is the HOST:PORT of SOAP, the admin API and the metrics. The default
	// is 127.0.0.1:8470, and port 0 picks a free one.
	Listen string
	// DataDir is the folder that holds all that the node knows. The default is belfry-data.
	DataDir string
	// Settings are stored with the manager when the node starts, by name. Those
	// that are left out keep their stored values. See [Settings].
	Settings map[string]string
	// TopicFiles names topic namespace documents, or folders of them. Aggregates
	// has a topic expression under each name. Both are stored as Settings are.
	TopicFiles []string
	Aggregates map[string]string
	// PriorityFile names the priority rules, in YAML. They are stored too.
	PriorityFile string

	// Sources are stored as well. One that is left out stays.
	Sources []Source
	// AdvertiseURL begins every address that is handed out, and may have a path.
	// The default is the scheme and host that the client used.
	AdvertiseURL string
	// BrokerPaths and PullPointPaths are further paths of the NotificationBroker
	// and CreatePullPoint endpoints.
	BrokerPaths, PullPointPaths []string
	// Strict refuses the departures from the standards that are otherwise tolerated.
	Strict bool

	// Overlay is left empty by a node that runs alone.
	Overlay  Overlay
	Access   Access
	Outbound Outbound
	Limits   Limits
	// Log defaults to slog's own default.
	Log *slog.Logger
}

// Limits bounds what one node takes on. A zero field means its value in [DefaultLimits].
type Limits struct {
	// RequestBytes and Messages bound one request.
	RequestBytes int64
	Messages     int
	// Depth, Attributes and Namespaces bound the nesting of XML, the attributes
	// of one element, and the declarations in scope at once.
	Depth, Attributes, Namespaces int
	// ExpressionBytes bounds a topic expression.
	ExpressionBytes int

	// Past BytesInFlight or Connections, requests get 503.
	BytesInFlight int64
	Connections   int
	// With fewer than FreeDiskBytes left, publishers get 503.
	FreeDiskBytes int64

	// HeaderTimeout and BodyTimeout bound the arrival of a request.
	HeaderTimeout, BodyTimeout time.Duration
	// PushTimeout is how long a consumer has to answer.
	PushTimeout time.Duration
	// RetryMax is the longest pause between tries, unless the consumer asks for more.
	RetryMax time.Duration
}

// DefaultLimits returns the limits of a node that is given none.
func DefaultLimits() Limits {
	var l Limits
	_ = l.complete() // zero is never wrong
	return l
}

func (l *Limits) complete() error {
	return errors.Join(
		fill("request size", &l.RequestBytes, 16<<20),
		fill("messages", &l.Messages, 10_000),
		fill("depth", &l.Depth, 256),
		fill("attributes", &l.Attributes, 256),
		fill("namespaces", &l.Namespaces, 1024),
		fill("expression length", &l.ExpressionBytes, 4096),
		fill("bytes in flight", &l.BytesInFlight, 256<<20),
		fill("connections", &l.Connections, 10_000),
		fill("free disk", &l.FreeDiskBytes, 256<<20),
		fill("the header time-out", &l.HeaderTimeout, 10*time.Second),
		fill("the body time-out", &l.BodyTimeout, time.Minute),
		fill("the push time-out", &l.PushTimeout, 30*time.Second),
		fill("the pause between tries", &l.RetryMax, 15*time.Second),
	)
}

func fill[T ~int | ~int64](what string, limit *T, usual T) error {
	if *limit = cmp.Or(*limit, usual); *limit < 0 {
		return fmt.Errorf("the limit on %s is negative: %v", what, *limit)
	}
	return nil
}

func (c *Config) complete() error {
	c.Listen, c.DataDir = cmp.Or(c.Listen, "127.0.0.1:8470"), cmp.Or(c.DataDir, "belfry-data")
	c.Log = cmp.Or(c.Log, slog.Default())
	_, err := settings.Parse(c.Settings)
	return errors.Join(err, checkListen("--listen", c.Listen), checkListen("--peer-listen", c.Overlay.PeerListen),
		c.Overlay.complete(), c.Access.complete(), c.Limits.complete(), checkSources(c.Sources))
}

// Setting describes one of the settings that all nodes share. Operators can
// change them while the broker runs.
type Setting struct {
	Name, Default, Help string
}

// Settings lists the settings.
func Settings() (list []Setting) {
	for _, s := range settings.All {
		list = append(list, Setting{s.Name, s.Default, s.Help})
	}
	return list
}

// Env is the world around a node, for tests to replace. A zero field means the real one.
type Env struct {
	// Disk is the server's own, so that no storage library is part of this API. Package brokertest has one in memory.
	Disk   store.Disk
	Listen func(network, address string) (net.Listener, error)
	// Dial opens every connection that the node makes.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// LookupHost resolves the names in Overlay.Join, and in the addresses that clients give.
	LookupHost func(ctx context.Context, host string) ([]string, error)
	// Now decides when subscriptions end and messages expire. Time-outs,
	// pauses and certificates run on the real clock.
	Now func() time.Time
	// Rand is read by many goroutines at once.
	Rand io.Reader
	// Damaged is told when a running node finds its data damaged. If it returns,
	// the program panics. At its next start, a node that has peers is refilled.
	Damaged func(error)
}

func (e *Env) complete() {
	e.Disk.FS, e.Rand = cmp.Or(e.Disk.FS, vfs.Default), cmp.Or(e.Rand, rand.Reader)
	if e.Listen == nil {
		e.Listen = net.Listen
	}
	if e.Dial == nil {
		e.Dial = new(net.Dialer).DialContext
	}
	if e.LookupHost == nil {
		e.LookupHost = net.DefaultResolver.LookupHost
	}
	if e.Damaged == nil {
		e.Damaged = func(error) {}
	}
	if e.Now == nil {
		e.Now = time.Now
	}
}
