package resource

import (
	"cmp"
	"slices"
)

// Trouble is what is wrong with a subscription or a PullPoint.
type Trouble string

// The troubles.
const (
	Failing     Trouble = "consumer failing"
	Unread      Trouble = "unread"
	Unconfirmed Trouble = "unconfirmed"
	DeadLetters Trouble = "dead letters"
	Withheld    Trouble = "messages withheld"
	Behind      Trouble = "behind"
	Paused      Trouble = "paused"
)

var worstFirst = []Trouble{Failing, Unread, Unconfirmed, DeadLetters, Withheld, Behind, Paused, ""}

// WorstFirst orders mailboxes by their trouble, and then by what waits in them.
func WorstFirst(a, b Mailbox) int {
	return cmp.Or(
		slices.Index(worstFirst, a.Trouble)-slices.Index(worstFirst, b.Trouble),
		cmp.Compare(b.Backlog+b.DeadLetters, a.Backlog+a.DeadLetters), cmp.Compare(a.ID, b.ID))
}

// Common returns the mailbox, also of a document that has more.
func (m Mailbox) Common() Mailbox { return m }

// Holder is a Subscription or a PullPoint.
type Holder interface{ Common() Mailbox }
