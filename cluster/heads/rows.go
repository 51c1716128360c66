package heads

import (
	"context"

	"github.com/belfry-mq/belfry/cluster/peer"
)

// Rows spread with the probes. Each echo has the sum of its sender's versions, and
// whoever has a lower one asks for what is newer. So a quiet map costs nothing more.
const rowsService = "rows"

// sum is called with m.mu held.
func (m *Map) sum() (sum uint64) {
	for _, row := range m.rows {
		sum += row.Version
	}
	return sum
}

func (m *Map) newerRows(_ context.Context, _ *peer.Stream, versions *Versions) (*Rows, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	rows := &Rows{Of: map[string]*Row{}}
	for cluster, row := range m.rows {
		if row.Version > versions.Of[cluster] {
			rows.Of[cluster] = row
		}
	}
	return rows, nil
}

// behind returns this node's versions if a head may have newer ones, and else nil.
func (m *Map) behind(head answer) *Versions {
	m.mu.Lock()
	defer m.mu.Unlock()
	// Another head that is behind will ask this one. A node's own head never asks it.
	if sum := m.sum(); head.Sum == sum || head.Sum < sum && m.world.outside[head.node] != nil {
		return nil
	}
	versions := &Versions{Of: map[string]uint64{}}
	for cluster, row := range m.rows {
		versions.Of[cluster] = row.Version
	}
	return versions
}

func (m *Map) fetch(ctx context.Context, head answer) {
	if !m.fetching.TryLock() { // the next probe shows whether that has brought it
		return
	}
	defer m.fetching.Unlock()
	versions, rows := m.behind(head), new(Rows)
	if versions == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*m.config.Round)
	defer cancel()
	if s, err := m.config.Network.OpenDirect(ctx, head.node, peer.Control, rowsService); err != nil || peer.Ask(ctx, s, versions, rows) != nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for cluster, row := range rows.Of {
		if row.Version > m.rows[cluster].GetVersion() {
			m.rows[cluster], m.stale = row, true
		}
	}
}
