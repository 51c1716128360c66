// Package account has what the admin API says about accounts, for the broker and
// Belfry's own tools. It is no part of the offered API.
package account

// Rights is what an operator says of an account, but for its secrets. A limit of 0 is none.
type Rights struct {
	// Role is client, read-only or admin.
	Role string `json:"role"`
	// Publish and Subscribe are topic expressions.
	Publish   []string `json:"publish,omitempty"`
	Subscribe []string `json:"subscribe,omitempty"`
	// Call and Serve are names of services, or "*".
	Call  []string `json:"call,omitempty"`
	Serve []string `json:"serve,omitempty"`
	// Control has the names of the sources whose devices it may call through the broker, or "*".
	Control []string `json:"control,omitempty"`
	// A client that does not sign in is this account if it comes from one of Addresses, or
	// has a certificate for one of the names in Certificates.
	Addresses    []string `json:"addresses,omitempty"`
	Certificates []string `json:"certificates,omitempty"`

	// These hold in each home.
	MessagesPerSecond float64 `json:"messages_per_second,omitempty"`
	MaxSubscriptions  int64   `json:"max_subscriptions,omitempty"`
	MaxPullPoints     int64   `json:"max_pullpoints,omitempty"`
	MaxRegistrations  int64   `json:"max_registrations,omitempty"`
	// MailboxQuotaBytes replaces the setting mailbox-quota.
	MailboxQuotaBytes int64 `json:"mailbox_quota_bytes,omitempty"`
}

// Account is the reply at /api/v1/accounts/NAME.
type Account struct {
	Name string `json:"name"`
	Rights
	HasPassword bool `json:"has_password"`
	// Digest says that the password itself is kept, as a digest needs.
	Digest bool `json:"digest"`
	// Tokens has the id of each.
	Tokens []string `json:"tokens,omitempty"`
}

// Change makes or changes an account. What it leaves out stays as it is.
type Change struct {
	// Name is only for a new one.
	Name string `json:"name,omitempty"`
	Rights
	// Password is removed if it is empty.
	Password     *string  `json:"password,omitempty"`
	Digest       *bool    `json:"digest,omitempty"`
	AddToken     string   `json:"add_token,omitempty"`
	RemoveTokens []string `json:"remove_tokens,omitempty"`
}

// Caller is the reply at /api/v1/whoami.
type Caller struct {
	Name string `json:"name"`
	Role string `json:"role"`
	// Accounts is false while there are none, and anybody may do anything.
	Accounts bool `json:"accounts"`
}
