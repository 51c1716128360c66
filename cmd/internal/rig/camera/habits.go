package camera

// Habit is a way in which devices are known to misbehave. Several can be joined with |.
type Habit uint64

// The habits.
const (
	// OneSlot has room for one subscription.
	OneSlot Habit = 1 << iota
	// NeedsTermination answers 500 to a request for a subscription that has no time.
	NeedsTermination
	// RefusesDurations takes only absolute times, and MisreadsDurations takes any duration for none at all.
	RefusesDurations
	MisreadsDurations
	// IgnoresLease gives two seconds, whatever is asked.
	IgnoresLease
	// NeedsZ refuses a time with an offset, and writes its own with one.
	NeedsZ
	// EndsAtOnce says so of each subscription, and keeps it all the same.
	EndsAtOnce
	// PullDoesNotExtend needs Renew, and NoRenew lacks it.
	PullDoesNotExtend
	NoRenew
	// WrongClock is hours behind, and by another amount after each reboot.
	WrongClock
	// OneCreated refuses a header whose Created times differ.
	OneCreated
	// BadEventTimes sends such as minute 61.
	BadEventTimes
	// NeedsAddressing wants Action, To and MessageID, and the action in the Content-Type.
	NeedsAddressing
	// ReferenceParameter names a subscription only so.
	ReferenceParameter
	// UndeclaredPrefixes leaves out the declarations of the well-known ones, and BadBytes has a name that is not UTF-8.
	UndeclaredPrefixes
	BadBytes
	// InsideHost hands out a host that cannot be reached, and InsideAddress such a port too. OtherPort has its events at a second port.
	InsideHost
	InsideAddress
	OtherPort
	// These are the addresses of its subscriptions.
	EmptyAddress
	URNAddress
	PortTwice
	// CutsPolls closes the connection of a pull after a second.
	CutsPolls
	// ShortPolls refuses one that asks for more than two seconds, or ten messages.
	ShortPolls
	// HangsUp does not wait for the reply to a Notify, and SendsChunks sends one in chunks, after Expect.
	HangsUp
	SendsChunks
	// NoChunks takes neither.
	NoChunks
	// Digest wants HTTP Digest with MD5, and DigestSHA256 with that hash.
	Digest
	DigestSHA256
	// EmptyReplies answers every third request at its event service with an empty 200, and does nothing.
	EmptyReplies
	// CannotPush refuses Subscribe, and CrashesWhenPolled reboots at a pull.
	CannotPush
	CrashesWhenPolled
	// UnsubscribeEndsAll ends everybody's subscription.
	UnsubscribeEndsAll
	// TellsOnlyIfAsked gives its state only after SetSynchronizationPoint.
	TellsOnlyIfAsked
	// NoSync lacks that, and CutsSync closes its connection. TellsNothing never gives its state.
	NoSync
	CutsSync
	TellsNothing
	// LosesSubscriptions answers 404 at their addresses.
	LosesSubscriptions
	// NoGetServices has only GetCapabilities.
	NoGetServices
)

func (c *Camera) has(habits Habit) bool { return c.Habits&habits != 0 }
