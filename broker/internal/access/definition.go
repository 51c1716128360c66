package access

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/broker/account"
)

// Prefix begins the key of an account among the manager's definitions, before its name.
const Prefix = "account "

// Definition is an account as the manager keeps it, in JSON.
type Definition struct {
	account.Rights
	// Version rises with each change, so that one which was made of an older version can be refused.
	Version uint64        `json:"version"`
	Hash    *passwordHash `json:"hash,omitempty"`
	// Password is kept only for digests, which cannot be checked against a hash.
	Password string `json:"password,omitempty"`
	// Tokens has the hash of each, by its id.
	Tokens map[string]string `json:"tokens,omitempty"`
}

// Definition returns a copy of the account's.
func (a *Account) Definition() (d Definition) {
	_ = json.Unmarshal([]byte(a.definition.Encode()), &d) // it has just been written
	return d
}

// Encode returns what the manager keeps.
func (d *Definition) Encode() string {
	text, _ := json.Marshal(d) // it has nothing that JSON lacks
	return string(text)
}

// CheckSuccession says why a stored definition, which may be empty, cannot be replaced with another.
func CheckSuccession(stored, next string) error {
	var was, is Definition
	_, _ = json.Unmarshal([]byte(stored), &was), json.Unmarshal([]byte(next), &is) // or it has no version
	if next == "" || next == stored || is.Version == was.Version+1 {
		return nil
	}
	return errors.New("the account has just been changed at another node: try again")
}

// Describe returns all of an account but its secrets.
func (a *Account) Describe() account.Account { return a.definition.Describe(string(a.Name)) }

// Describe is that of an Account.
func (d *Definition) Describe(name string) account.Account {
	return account.Account{Name: name, Rights: d.Rights, HasPassword: d.Hash != nil, Digest: d.Password != "", Tokens: slices.Sorted(maps.Keys(d.Tokens))}
}

// The bounds of a secret, in bytes. A token is hashed only once, so it must be too long to guess.
const leastPassword, leastToken, mostSecret = 8, 20, 1024

// Apply makes a change, whose Rights are whole.
func (d *Definition) Apply(c account.Change, random func(n int) []byte) error {
	d.Rights = c.Rights
	d.Version++
	for _, id := range c.RemoveTokens {
		if d.Tokens[id] == "" {
			return fmt.Errorf("the account has no token with that id; it has %q", slices.Sorted(maps.Keys(d.Tokens)))
		}
		delete(d.Tokens, id)
	}
	if c.AddToken != "" {
		if err := d.SetToken(hashToken(c.AddToken)[:8], c.AddToken); err != nil {
			return err
		}
	}
	digest := d.Password != ""
	if c.Digest != nil {
		digest = *c.Digest
	}
	if c.Password != nil {
		if err := d.setPassword(*c.Password, random); err != nil {
			return err
		}
	}
	if !digest {
		d.Password = ""
	} else if d.Password == "" && c.Digest != nil {
		return errors.New("digests need the password itself: give it too")
	}
	return nil
}

func (d *Definition) setPassword(password string, random func(n int) []byte) error {
	switch {
	case password == "":
		d.Hash, d.Password = nil, ""
	case len(password) < leastPassword || len(password) > mostSecret:
		return fmt.Errorf("a password must have from %d to %d bytes", leastPassword, mostSecret)
	case strings.TrimSpace(password) != password:
		return errors.New("a password cannot begin or end with white space, which XML and files would lose")
	default:
		d.Hash, d.Password = hashPassword(password, random(16), iterations), password
	}
	return nil
}

// SetToken adds a bearer token, or replaces the one with that id.
func (d *Definition) SetToken(id, token string) error {
	if len(token) < leastToken || len(token) > mostSecret || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fmt.Errorf("a token must be from %d to %d random characters of ASCII, without spaces", leastToken, mostSecret)
	}
	if d.Tokens == nil {
		d.Tokens = map[string]string{}
	}
	d.Tokens[id] = hashToken(token)
	return nil
}
