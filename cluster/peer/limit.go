package peer

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/belfry-mq/belfry/pde/sched"
)

// Limit is so many bytes a second, which the classes share by their weights. A
// rate.Limiter alone would serve them in the order in which they came.
type Limit struct {
	BytesPerSecond int64
	network        *Network

	mu sync.Mutex
	// A piece goes at once and leaves the bucket in debt. Its writer is thus back
	// in the queue before the next is chosen, and can have two turns in a row.
	bucket *rate.Limiter
	// queue has one piece for each stream that is writing.
	queue  sched.Queue[piece]
	timing bool
}

type piece struct {
	bytes int
	turn  chan struct{}
}

// SetWeights gives the classes their shares of every Limit.
func (n *Network) SetWeights(w *sched.Weights) { n.weights.Store(w) }

// NewLimit returns one for the network's own use.
func (n *Network) NewLimit(bytesPerSecond int64) *Limit {
	return &Limit{BytesPerSecond: bytesPerSecond, network: n, bucket: rate.NewLimiter(rate.Limit(bytesPerSecond), int(min(bytesPerSecond/20, 1<<20)))}
}

// piece is the most that is written at once, and so what a more urgent class may wait for.
func (l *Limit) piece() int { return l.bucket.Burst() }

func (l *Limit) count(bytes int) { l.bucket.ReserveN(time.Now(), bytes) }

// ask returns a channel that is closed when a piece may go.
func (l *Limit) ask(class sched.Lane, bytes int) chan struct{} {
	p := piece{bytes, make(chan struct{})}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue.Push(class, int64(bytes), p)
	l.release()
	return p.turn
}

func (l *Limit) wait(ctx context.Context, class sched.Lane, bytes int) error {
	select {
	case <-l.ask(class, bytes):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// release lets pieces go for as long as the bucket is not in debt. The caller holds l.mu.
func (l *Limit) release() {
	for l.queue.Len() > 0 && !l.timing {
		if debt := -l.bucket.Tokens(); debt > 0 {
			l.timing = true
			time.AfterFunc(time.Duration(debt/float64(l.BytesPerSecond)*float64(time.Second)), l.resume)
			return
		}
		next := l.queue.Pop(l.network.weights.Load())
		l.count(next.bytes)
		close(next.turn)
	}
}

func (l *Limit) resume() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timing = false
	l.release()
}
