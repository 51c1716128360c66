package resource

import "time"

// Message waits in a mailbox, or among its dead letters.
type Message struct {
	ID          string    `json:"id"`
	Topic       string    `json:"topic,omitempty"`
	Class       string    `json:"class"`
	PublishedAt time.Time `json:"published_at"`
	Bytes       int       `json:"bytes"`
	// A message that waits has StoredAt, and a dead letter the other two.
	StoredAt   time.Time `json:"stored_at,omitzero"`
	RejectedAt time.Time `json:"rejected_at,omitzero"`
	Reason     string    `json:"reason,omitempty"`
	// Payload is XML. It is absent, and Hidden is set, for a caller who may not read the topic.
	Payload    string         `json:"payload,omitempty"`
	Properties map[string]any `json:"properties,omitempty"`
	Hidden     bool           `json:"hidden,omitempty"`
}

// Review says how many dead letters were resent or purged, and how many there are now.
type Review struct {
	Count int   `json:"count"`
	Left  int64 `json:"left"`
}

// Question describes a message that a consumer misses. Any part may be left out.
type Question struct {
	Topic string `json:"topic,omitempty"`
	// Payload is XML if it begins with "<", and else text.
	Payload   string `json:"payload,omitempty"`
	MessageID string `json:"message_id,omitempty"`
}

// Explanation answers a Question.
type Explanation struct {
	// Verdict is the cause of the first reason, or "none".
	Verdict string `json:"verdict"`
	// Reasons has the surest first.
	Reasons []Reason `json:"reasons"`
	// Notes has what else is worth knowing.
	Notes        []string     `json:"notes"`
	Subscription Subscription `json:"subscription"`
}

// Reason is one for a missing message: a word for scripts, and sentences for people.
type Reason struct {
	Cause  string `json:"cause"`
	Detail string `json:"detail"`
	Advice string `json:"advice,omitempty"`
}
