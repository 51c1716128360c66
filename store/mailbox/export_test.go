package mailbox

// InMemory counts the mailboxes that are.
func (s *Set) InMemory() int { return len(s.boxes) }
