package mailbox

import (
	"bytes"
	"encoding/binary"
	"math"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/store"
)

// A meter runs only when its mailbox changes, so an idle one costs nothing. At the
// first change in a later hour it is filed as a Reading, which covers all the hours
// in between. Like all else here it follows from the log, so every replica has it.
const (
	// MeterStep is what the ends of a period are multiples of.
	MeterStep = int64(time.Hour / time.Millisecond)
	// Readings are forgotten at this age, or oldest first above this number.
	readingLifetime = 400 * 24 * MeterStep
	maxReadings     = 10_000_000
)

// Bill has a mailbox's storage metered from now on, unless it is, or tenant is nil.
func (c *Change) Bill(id ID, tenant *Tenant) {
	if b := c.open(id); b != nil && b.Meter == nil && tenant != nil {
		b.Meter = &Meter{At: c.now}
		c.txn.Write(tenantKey(id), tenant)
	}
}

func (c *Change) tenant(b *box) *Tenant {
	if tenant := new(Tenant); c.txn.Read(tenantKey(b.id), tenant) {
		return tenant
	}
	return nil
}

// runMeter brings the meter up to now, before the mailbox changes.
func (c *Change) runMeter(b *box) {
	if b.Meter == nil || c.now <= b.Meter.At { // a new leader's clock may be behind
		return
	}
	if hour := c.now - c.now%MeterStep; hour > b.Meter.At {
		c.fileReading(b, hour)
		b.Meter = &Meter{At: hour}
	}
	b.Meter.ByteMs += b.Bytes * (c.now - b.Meter.At)
	b.Meter.At = c.now
}

// closeMeter is for a mailbox that is empty, and about to be deleted.
func (c *Change) closeMeter(b *box) {
	if b.Meter != nil {
		c.fileReading(b, b.Meter.At-b.Meter.At%MeterStep+MeterStep)
		c.txn.Delete(tenantKey(b.id))
	}
}

func (c *Change) fileReading(b *box, until int64) {
	if b.Meter.ByteMs == 0 && b.Bytes == 0 {
		return
	}
	key, summary := readingKey(until, b.id), c.set.summary
	c.txn.Write(key, &Reading{Meter: b.Meter, Bytes: b.Bytes, Tenant: c.tenant(b)})
	if summary.Readings++; summary.Readings == 1 || bytes.Compare(key, summary.FirstReading) < 0 {
		summary.FirstReading = key
	}
}

func (c *Change) forgetReadings() {
	summary := c.set.summary
	due := func() bool {
		until, _ := readReadingKey(summary.FirstReading)
		return c.effort > 0 && (summary.Readings > maxReadings || until < c.now-readingLifetime)
	}
	if summary.Readings == 0 || !due() {
		return
	}
	for key := range c.txn.Range(summary.FirstReading, readingKey(math.MaxInt64, 0)) {
		if summary.FirstReading = bytes.Clone(key); !due() {
			return
		}
		c.txn.Delete(key)
		until, _ := readReadingKey(key)
		summary.Readings, summary.MeteredFrom, c.effort = summary.Readings-1, max(summary.MeteredFrom, until), c.effort-1
	}
}

// Usage is the storage that a mailbox and its dead letters have taken.
type Usage struct {
	*Tenant
	ByteSeconds float64
}

// Usage returns that of each mailbox that held anything between two multiples of MeterStep,
// as of now. It has the mailboxes that are gone too.
func (s *Set) Usage(from, to, now int64) map[ID]Usage {
	view, usage := s.replica.View(), map[ID]Usage{}
	add := func(id ID, tenant *Tenant, byteSeconds float64) {
		if id, _ = Origin(id); byteSeconds > 0 {
			usage[id] = Usage{tenant, usage[id].ByteSeconds + byteSeconds}
		}
	}
	running := map[ID]int64{}
	for key, value := range view.Prefixed(statePrefix) {
		id, state, tenant := binary.BigEndian.Uint64(key[len(statePrefix):]), new(State), new(Tenant)
		store.Must(proto.Unmarshal(value, state))
		if state.Meter != nil && view.Read(tenantKey(id), tenant) { // or it has just been filed
			add(id, tenant, state.Meter.within(from, to, state.Bytes, now))
			running[id] = state.Meter.At
		}
	}
	for key, value := range view.Range(readingKey(from+1, 0), readingKey(math.MaxInt64, 0)) {
		r := new(Reading)
		store.Must(proto.Unmarshal(value, r))
		until, id := readReadingKey(key)
		if at, counted := running[id]; !counted || r.Meter.At < at { // or it was filed since
			add(id, r.Tenant, r.Meter.within(from, to, r.Bytes, until))
		}
	}
	return usage
}

// within returns the byte-seconds in a period, of a mailbox that went on to hold so many bytes until a time.
func (x *Meter) within(from, to, bytes, until int64) float64 {
	byteMs := float64(bytes) * float64(max(0, min(until, to)-max(x.At, from)))
	if from <= x.At && x.At < to {
		byteMs += float64(x.ByteMs)
	}
	return byteMs / 1000
}
