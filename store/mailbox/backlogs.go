package mailbox

// Backlog is what waits in one mailbox.
type Backlog struct {
	Mailbox ID
	Count   int64
}

// Backlogs returns those of the mailboxes that hold items for somebody, in no order. It reads no disk.
func (s *Set) Backlogs() []Backlog {
	s.mu.RLock()
	defer s.mu.RUnlock()
	backlogs := make([]Backlog, 0, len(s.filled))
	for id, state := range s.filled {
		if !state.Dropped && !state.Policy.GetKeyed() && !state.Policy.GetArchive() {
			backlogs = append(backlogs, Backlog{id, state.Count()})
		}
	}
	return backlogs
}
