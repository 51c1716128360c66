package mailbox

// tally adds n to one field of both the mailbox's tally and the total.
func (c *Change) tally(b *box, n int, field func(*Tally) *int64) {
	if n == 0 || b.Policy.GetKeyed() {
		return
	}
	if b.Tally == nil {
		b.Tally = new(Tally)
	}
	if *field(b.Tally) += int64(n); !b.Policy.GetArchive() {
		*field(c.set.summary.Tally) += int64(n)
	}
}

func (c *Change) score(priority Priority) *Score {
	summary := c.set.summary
	for len(summary.Scores) <= int(priority) {
		summary.Scores = append(summary.Scores, new(Score))
	}
	return summary.Scores[priority]
}

// awaited reports whether some consumer is still to get the mailbox's items.
func (x *State) awaited() bool {
	return !x.Policy.GetKeyed() && !x.Policy.GetDead() && !x.Policy.GetArchive()
}

func (c *Change) countDelivered(b *box, priority Priority, items []*Item) {
	deadline, late := c.set.summary.Limits.class(priority).GetDeadlineMs(), 0
	for _, item := range items {
		if deadline > 0 && c.now-item.PublishedAt > deadline {
			late++
		}
	}
	c.tally(b, len(items), func(t *Tally) *int64 { return &t.Delivered })
	c.tally(b, late, func(t *Tally) *int64 { return &t.Late })
	if len(items) > 0 && b.awaited() {
		score := c.score(priority)
		score.OnTime, score.Late = score.OnTime+int64(len(items)-late), score.Late+int64(late)
	}
}

func (c *Change) countLost(b *box, priority Priority, n int, field func(*Tally) *int64) {
	if c.tally(b, n, field); n > 0 && b.awaited() {
		c.score(priority).Lost += int64(n)
	}
}

// Miss counts messages as evicted that were meant for a mailbox, and have never got there.
func (c *Change) Miss(id ID, priority Priority, count uint64) {
	if b := c.open(id); b != nil {
		c.countLost(b, priority, int(count), func(t *Tally) *int64 { return &t.Evicted })
		b.evicted += int64(count)
	}
}

// Waiting counts the items that are in no archive.
func (x *Summary) Waiting() int64 { return x.Count - x.Archived }

// WaitingBytes is their size.
func (x *Summary) WaitingBytes() int64 { return x.Bytes - x.ArchivedBytes }
