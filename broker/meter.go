package broker

import (
	"sync"
	"sync/atomic"
	"time"
)

// meterOver is long enough that gossip is not kept busy with every wobble.
const meterOver = 5 * time.Second

// meter measures a rate.
type meter struct {
	count atomic.Int64

	mu    sync.Mutex
	since time.Time
	last  uint32
}

func (m *meter) add() { m.count.Add(1) }

// perSecond returns the rate of the last period that has ended.
func (m *meter) perSecond() uint32 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if passed := time.Since(m.since); passed > meterOver {
		m.last, m.since = uint32(float64(m.count.Swap(0))/passed.Seconds()), time.Now()
	}
	return m.last
}
