package outbound

import (
	"slices"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/wsn/http1"
)

// Busy connections are not limited, or one consumer that hangs would hold up its neighbours.
const (
	maxIdle, maxIdlePerLine = 4096, 256
	idleLifetime            = 30 * time.Second
	sweepEvery              = idleLifetime / 6
)

// idle has the connections that wait for another request.
type idle struct {
	mu      sync.Mutex
	lines   map[line][]kept // the oldest first
	count   int
	sweeper *time.Timer // while there are lines
	// closed lasts until the next request, so that those under way leave nothing behind.
	closed bool
}

type kept struct {
	*http1.Conn
	since time.Time
}

// take returns a connection that seems to be open, and has not been idle for so long, or nil.
func (p *idle) take(l line, mostIdle time.Duration) *http1.Conn {
	for {
		k := p.pop(l)
		if k.Conn == nil || time.Since(k.since) < mostIdle && k.Quiet() {
			return k.Conn
		}
		_ = k.Close()
	}
}

func (p *idle) pop(l line) (k kept) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = false
	if list := p.lines[l]; len(list) > 0 {
		last := len(list) - 1
		k = list[last]
		p.lines[l] = slices.Delete(list, last, last+1)
		p.count--
	}
	return k
}

func (p *idle) keep(l line, conn *http1.Conn) {
	if excess := p.push(l, conn); excess != nil {
		_ = excess.Close()
	}
}

func (p *idle) push(l line, conn *http1.Conn) (excess *http1.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.lines[l]) == maxIdlePerLine {
		return conn
	}
	if p.lines == nil {
		p.lines = map[line][]kept{}
		p.sweeper = time.AfterFunc(sweepEvery, func() { p.sweep(time.Now().Add(-idleLifetime)) })
	}
	if p.count == maxIdle {
		excess = p.evict()
	}
	p.lines[l] = append(p.lines[l], kept{conn, time.Now()})
	p.count++
	return excess
}

// evict takes the oldest of any line, so that a busy line is not shut out by many quiet ones.
func (p *idle) evict() (oldest *http1.Conn) {
	for l, list := range p.lines {
		if len(list) > 0 {
			oldest = list[0].Conn
			p.lines[l] = slices.Delete(list, 0, 1)
			p.count--
			break
		}
	}
	return oldest
}

// sweep closes those that have been idle since a time, or longer.
func (p *idle) sweep(since time.Time) {
	for _, k := range p.remove(since) {
		_ = k.Close()
	}
}

func (p *idle) remove(since time.Time) (old []kept) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l, list := range p.lines {
		n := 0
		for n < len(list) && !list[n].since.After(since) {
			n++
		}
		old = append(old, list[:n]...)
		if p.lines[l] = slices.Delete(list, 0, n); n == len(list) {
			delete(p.lines, l)
		}
	}
	if p.count -= len(old); p.count > 0 {
		p.sweeper.Reset(sweepEvery)
	} else if p.lines != nil {
		p.sweeper.Stop()
		p.lines = nil
	}
	return old
}

func (p *idle) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.sweep(time.Now())
}
