package access

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// Directory has an overlay's accounts. It never changes, and nil has none.
type Directory struct {
	accounts map[Owner]*Account
	// These go by a token's hash, and by a name in a certificate.
	byToken, byCertificate map[string]*Account
	byRange                map[netip.Prefix]*Account
	// rangeBits has the lengths of those ranges, the longest first.
	rangeBits []int
	// digests says that some account can sign in by one.
	digests bool
	// key is a secret that all nodes share, since it is made of the accounts' salts.
	key []byte
}

// NewDirectory reads the accounts among the manager's definitions. It leaves out those that are
// wrong, and is nil only if there are none at all. Expand replaces aggregates with their members.
func NewDirectory(definitions map[string]string, expand func(topics.Expression) topics.Expression) (*Directory, error) {
	d := &Directory{accounts: map[Owner]*Account{}, byToken: map[string]*Account{}, byCertificate: map[string]*Account{}, byRange: map[netip.Prefix]*Account{}}
	var problems []error
	secret := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(definitions)) {
		if name, ok := strings.CutPrefix(key, Prefix); ok {
			secret.Write([]byte(definitions[key]))
			if err := d.add(name, definitions[key], expand); err != nil {
				problems = append(problems, fmt.Errorf("the account %.80q: %w", name, err))
			}
		}
	}
	if len(d.accounts)+len(problems) == 0 {
		return nil, nil
	}
	slices.SortFunc(d.rangeBits, func(a, b int) int { return b - a })
	d.key, d.rangeBits = secret.Sum(nil), slices.Compact(d.rangeBits)
	return d, errors.Join(problems...)
}

// A count in the pattern would copy the tables of all letters that often.
var accountName = regexp.MustCompile(`^[\pL\pN][\pL\pN._@-]*$`)

func (d *Directory) add(name, text string, expand func(topics.Expression) topics.Expression) error {
	a := &Account{Name: Owner(name)}
	if err := json.Unmarshal([]byte(text), &a.definition); err != nil {
		return errors.New("it is unreadable") // the cause may quote a secret
	}
	r := &a.definition.Rights
	switch a.Role = Role(slices.Index(roleNames, r.Role)); {
	case !accountName.MatchString(name) || utf8.RuneCountInString(name) > 64 || a.Name == System.Name:
		return fmt.Errorf("a name is up to 64 letters, digits and the signs . _ @ -, and not %q", System.Name)
	case a.Role <= Nobody:
		return fmt.Errorf("the role is client, read-only or admin, and not %.40q", r.Role)
	case a.Role == Admin && len(r.Addresses) > 0:
		return errors.New("an admin must sign in, and cannot be known by an address")
	case r.MessagesPerSecond < 0 || min(r.MaxSubscriptions, r.MaxPullPoints, r.MaxRegistrations, r.MailboxQuotaBytes) < 0:
		return errors.New("a rate or a quota is negative")
	}
	for _, source := range r.Control {
		if err := resource.CheckSourceName(source); err != nil && source != AnyService {
			return err
		}
	}
	if err := cmp.Or(a.publish.parse(r.Publish, expand), a.subscribe.parse(r.Subscribe, expand),
		a.subscribe.addServices(r.Call, Replies), a.subscribe.addServices(r.Serve, Calls), d.index(a)); err != nil {
		return err
	}
	d.accounts[a.Name], d.digests = a, d.digests || a.definition.Password != ""
	return nil
}

func (r *rights) parse(patterns []string, expand func(topics.Expression) topics.Expression) error {
	for _, text := range patterns {
		e, err := topics.ParseText(text)
		if err != nil {
			return fmt.Errorf("the topics %.200q: %w", text, err)
		}
		r.add(expand(e))
	}
	return nil
}

var subjectOrFile = regexp.MustCompile(`(?i)^(subject=)?/?[a-z]{1,2} ?=|^[^:@]*\.(pem|crt|cer)$`)

// index files the ways in which an account is known. No two may share one.
func (d *Directory) index(a *Account) (err error) {
	for _, hash := range a.definition.Tokens {
		err = cmp.Or(err, claim(d.byToken, hash, a, "one of its tokens"))
	}
	for _, name := range a.definition.Certificates {
		if strings.TrimSpace(name) == "" {
			return errors.New("the name of a certificate is empty")
		} else if subjectOrFile.MatchString(name) {
			return fmt.Errorf("a certificate goes by one name in it, such as billing for CN=billing, and %.80q is a subject or a file", name)
		}
		err = cmp.Or(err, claim(d.byCertificate, name, a, fmt.Sprintf("the certificate %.80q", name)))
	}
	ranges, parseErr := ParseRanges(a.definition.Addresses)
	for _, r := range ranges {
		err, d.rangeBits = cmp.Or(err, claim(d.byRange, r, a, "the range "+r.String())), append(d.rangeBits, r.Bits())
	}
	return cmp.Or(parseErr, err)
}

func claim[K comparable](index map[K]*Account, key K, a *Account, what string) error {
	if other := index[key]; other != nil && other != a {
		return fmt.Errorf("%s cannot belong to both %s and %s", what, other.Name, a.Name)
	}
	index[key] = a
	return nil
}

// Account returns the one of that name, or else one that is Nobody. While there are none, anybody may do anything.
func (d *Directory) Account(name Owner) *Account {
	if name == System.Name {
		return System
	} else if d == nil {
		return unrestricted(name)
	} else if a := d.accounts[name]; a != nil {
		return a
	}
	return &Account{Name: name}
}

// Find returns the account of that name, or nil.
func (d *Directory) Find(name Owner) *Account {
	if d == nil {
		return nil
	}
	return d.accounts[name]
}

// All returns the accounts, by name.
func (d *Directory) All() []*Account {
	if d == nil {
		return nil
	}
	return slices.SortedFunc(maps.Values(d.accounts), func(a, b *Account) int { return cmp.Compare(a.Name, b.Name) })
}

// HasAdmin reports whether one has the means to sign in.
func (d *Directory) HasAdmin() bool {
	return slices.ContainsFunc(d.All(), func(a *Account) bool {
		return a.Role == Admin && (a.definition.Hash != nil || len(a.definition.Tokens)+len(a.definition.Certificates) > 0)
	})
}

// at returns the account with the narrowest range that has an address, or nil.
func (d *Directory) at(address netip.Addr) *Account {
	for _, bits := range d.rangeBits {
		if r, err := address.Prefix(bits); err == nil && d.byRange[r] != nil {
			return d.byRange[r]
		}
	}
	return nil
}
