package mailbox

// A shard that goes on from a backup does not know which numbers its former self
// gave out last. So each incarnation has a range of its own, for mailboxes and
// for messages. An old receipt or cursor then never means a new message.
const numberBits = 40

// Base returns the number above which an incarnation gives out its own.
func Base(incarnation uint32) uint64 { return uint64(incarnation) << numberBits }

// IncarnationOf returns the one that has given out a number.
func IncarnationOf(number uint64) uint64 { return number >> numberBits }

// Incarnate has the mailboxes number what comes as that incarnation's.
func (c *Change) Incarnate(incarnation uint32) {
	for s := c.set.summary; len(s.LastIds) < int(incarnation); {
		c.leaveAll()
		s.LastIds = append(s.LastIds, s.LastId)
		s.LastId = Base(uint32(len(s.LastIds)))
	}
}

// incarnate is put off until a lane is next used, since there may be millions.
func (x *Lane) incarnate(incarnation int) {
	for len(x.Ends) < incarnation {
		x.Ends = append(x.Ends, x.Next)
		x.Next = Base(uint32(len(x.Ends))) + 1
	}
}

// upTo returns the limit in the incarnation that a number is of.
func upTo(number uint64, earlier []uint64, current uint64) uint64 {
	if incarnation := IncarnationOf(number); incarnation < uint64(len(earlier)) {
		return earlier[incarnation]
	}
	return current
}

// HasHad reports whether the shard has ever had a mailbox that an earlier incarnation made.
func (x *Summary) HasHad(id ID) bool { return id <= upTo(id, x.LastIds, x.LastId) }

// HasHad reports whether the mailbox has ever had a message that an earlier incarnation numbered.
func (x *State) HasHad(at Position) bool {
	lane := x.lane(at.Priority)
	return lane != nil && at.Number < upTo(at.Number, lane.Ends, lane.Next)
}
