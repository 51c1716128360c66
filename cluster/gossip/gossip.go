// Package gossip says which nodes of a pool seem alive, and how loaded. That is a
// hint: it owns no data and changes no Raft group.
//
// It is Belfry's own, and no part of the offered API.
package gossip

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// Config describes a node's part in a pool.
type Config struct {
	Network *peer.Network
	Pool    string
	// Expected returns the ids of the pool's nodes, and News this one's own.
	Expected func() []string
	News     func() *News
	// Heard is told each node's news. It must be quick.
	Heard func(node string, news *News)
	Log   *slog.Logger
}

// Pool is a node's view of the others.
type Pool struct {
	config  Config
	list    *memberlist.Memberlist
	stop    context.CancelFunc
	running sync.WaitGroup

	mu  sync.Mutex
	own *News
	// news has nil for a node that seems dead, and nothing for one not tried yet.
	news    map[string]*News
	joining map[string]bool
}

// round is how often a node looks for those that are missing, and updates its news.
const round = 500 * time.Millisecond

// Start joins the pool, in the background.
func Start(config Config) (*Pool, error) {
	p := &Pool{config: config, own: config.News(), news: map[string]*News{}, joining: map[string]bool{}}
	options := memberlist.DefaultLANConfig()
	options.Name, options.Transport = config.Network.ID, newTransport(config.Network, config.Pool)
	options.Delegate, options.Events = delegate{p}, delegate{p}
	options.Logger = slog.NewLogLogger(config.Log.Handler(), slog.LevelDebug)
	// A death shows within about two seconds.
	options.ProbeInterval, options.ProbeTimeout, options.SuspicionMult = 400*time.Millisecond, 200*time.Millisecond, 3
	options.TCPTimeout, options.DisableTcpPings, options.EnableCompression = 2*time.Second, true, false
	var err error
	if p.list, err = memberlist.Create(options); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	p.stop = stop
	p.running.Go(func() {
		for ok := true; ok; ok = retry.Wait(ctx, round) == nil {
			p.seek()
			p.update()
		}
	})
	return p, nil
}

// Stop leaves without a word: the others find out as they would of a crash.
func (p *Pool) Stop() {
	p.stop()
	p.running.Wait()
	_ = p.list.Shutdown() // which only the transport could make fail
}

// News returns the latest of a node, or nil. It also reports whether the node seems dead.
func (p *Pool) News(node string) (news *News, dead bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	news, tried := p.news[node]
	return news, tried && news == nil
}

// seek heals partitions and restarts, since memberlist itself joins only once.
func (p *Pool) seek() {
	expected := p.config.Expected()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, node := range expected {
		if p.news[node] != nil || p.joining[node] {
			continue
		}
		p.joining[node] = true
		p.running.Go(func() {
			_, err := p.list.Join([]string{addressOf(node).String()})
			p.mu.Lock()
			defer p.mu.Unlock()
			if delete(p.joining, node); err != nil && p.news[node] == nil {
				p.news[node] = nil
			}
		})
	}
}

func (p *Pool) update() {
	news := p.config.News()
	p.mu.Lock()
	same := proto.Equal(news, p.own)
	p.own = news
	p.mu.Unlock()
	if !same {
		_ = p.list.UpdateNode(time.Millisecond) // it goes on spreading after that
	}
}

// delegate keeps the methods that only memberlist calls out of Pool's own.
type delegate struct{ *Pool }

func (d delegate) NodeMeta(limit int) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	if data, err := proto.Marshal(d.own); err == nil && len(data) <= limit {
		return data
	}
	return nil
}

func (d delegate) NotifyJoin(node *memberlist.Node) { d.NotifyUpdate(node) }

func (d delegate) NotifyUpdate(node *memberlist.Node) {
	news := new(News)
	_ = proto.Unmarshal(node.Meta, news) // it is alive in any case
	d.set(node.Name, news)
	d.config.Heard(node.Name, news)
}

func (d delegate) NotifyLeave(node *memberlist.Node) { d.set(node.Name, nil) }

func (d delegate) set(node string, news *News) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.news[node] = news
}

func (delegate) NotifyMsg([]byte)                {}
func (delegate) GetBroadcasts(int, int) [][]byte { return nil }
func (delegate) LocalState(bool) []byte          { return nil }
func (delegate) MergeRemoteState([]byte, bool)   {}
