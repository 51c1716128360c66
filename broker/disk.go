package broker

import (
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn/units"
)

// measureEvery is how stale the free space may be.
const measureEvery = 50 * time.Millisecond

// disk refuses messages while there is still room to acknowledge and delete
// them: Pebble cannot go on once a write has failed.
type disk struct {
	store    *store.Store
	keepFree int64
	log      *slog.Logger
	promised atomic.Int64

	mu          sync.Mutex
	measured    time.Time
	free, total int64
	full        bool
}

// volume returns the disk's free and total bytes. One that cannot be measured is never full.
func (d *disk) volume() (free, total int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.measured) < measureEvery {
		return d.free, d.total
	}
	var err error
	if d.free, d.total, err = d.store.Volume(); err != nil {
		d.free, d.total = math.MaxInt64, 0
	}
	d.measured = time.Now()
	switch full := d.free < d.keepFree; {
	case full && !d.full:
		d.log.Error("the disk is nearly full: refusing messages while deliveries go on", "free_bytes", d.free)
	case !full && d.full:
		d.log.Info("the disk has room again", "free_bytes", d.free)
	}
	d.full = d.free < d.keepFree
	return d.free, d.total
}

func (d *disk) isFull() bool {
	free, _ := d.volume()
	return free < d.keepFree
}

// pressure is that of gossip.Load.
func (d *disk) pressure() float32 {
	const steps = 16
	free, _ := d.volume()
	if pressure := float64(d.keepFree) / float64(max(free, d.keepFree)); pressure > sched.LeastTolerance {
		return float32(math.Ceil(pressure*steps) / steps)
	}
	return 0
}

// isAllButFull is for what leaders send that have not heard of the watermark, or need not heed it.
func (d *disk) isAllButFull() bool {
	free, _ := d.volume()
	return free < min(d.keepFree/2, 128<<20)
}

// room sets aside disk for messages until done is called. They are written
// twice: to the write-ahead log, and then to a table.
func (d *disk) room(bytes int64, tolerance float64) (done func(), err error) {
	done = func() { d.promised.Add(-2 * bytes) }
	keep := d.keepFree
	if tolerance < 1 {
		keep = int64(min(float64(keep)/tolerance, 1<<62))
	}
	if free, _ := d.volume(); free-d.promised.Add(2*bytes) < keep {
		done()
		return nil, fmt.Errorf("the broker's disk has less than %s free: %w", units.Bytes(keep), home.ErrBusy)
	}
	return done, nil
}
