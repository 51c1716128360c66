package exchange

// Hold has the shard take nothing from its peers until release is called, which must be soon.
// Its own clients are served as ever, and what the peers send waits for it.
func (e *Exchange) Hold() (release func()) {
	e.holding.Lock()
	e.meeting.Lock()
	peers := e.Peers()
	for _, p := range peers {
		p.hearing.Lock()
	}
	return func() {
		for _, p := range peers {
			p.hearing.Unlock()
		}
		e.meeting.Unlock()
		e.holding.Unlock()
	}
}

// Unheld has a feature commit what it has had from another shard, by other means than a link.
func (e *Exchange) Unheld(commit func() error) error {
	e.holding.RLock()
	defer e.holding.RUnlock()
	return commit()
}
