package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// One address may guess so often at one account's password, and then once a second.
const freeGuesses = 10

// maxRemembered bounds both maps of passwords. Past it, each new entry displaces some other.
const maxRemembered = 100_000

// hashing has one password hashed at a time, so that guessers cannot take all processors.
var hashing = make(chan struct{}, 1)

const hashingPatience = 10 * time.Second

// passwords checks them. The zero value is ready.
type passwords struct {
	mu sync.Mutex
	// right has a quick hash of each password that has passed the slow one.
	right    map[string]bool
	failures map[guesser]*rate.Limiter
}

type guesser struct {
	source netip.Addr
	name   string
}

func remember[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	} else if len(*m) >= maxRemembered {
		for other := range *m {
			delete(*m, other)
			break
		}
	}
	(*m)[key] = value
}

// try returns the account of that name if proves accepts it. Even the right password is refused
// to one who has guessed too often, or the refusal would tell the wrong ones apart.
func (p *passwords) try(d *Directory, source netip.Addr, name string, proves func(*Definition) (bool, error)) (*Account, error) {
	who, a := guesser{source, name[:min(len(name), 256)]}, d.Account(Owner(name))
	p.mu.Lock()
	failures := p.failures[who]
	p.mu.Unlock()
	if failures != nil && failures.Tokens() < 1 {
		return nil, fmt.Errorf("too many passwords have been wrong: %w", ErrRate)
	}
	if ok, err := proves(&a.definition); err != nil {
		return nil, err
	} else if ok {
		return a, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failures[who] == nil {
		remember(&p.failures, who, rate.NewLimiter(1, freeGuesses))
	}
	p.failures[who].Reserve()
	if a.Role == Nobody {
		return nil, wrong{"there is no account of that name"} // which may be a password in the wrong field
	}
	return nil, wrong{"wrong password for " + name}
}

// tryDigest is try for a proof that needs the password itself.
func (p *passwords) tryDigest(d *Directory, source netip.Addr, name string, proves func(password string) bool) (*Account, error) {
	a, err := p.try(d, source, name, func(d *Definition) (bool, error) { return proves(d.Password) && d.Password != "", nil })
	if known := d.Find(Owner(name)); known != nil && known.definition.Password == "" && !errors.Is(err, ErrRate) {
		err = wrong{"a digest for " + name + ", which was made without --digest"}
	}
	return a, err
}

// decoy takes as long to check as a real one, so that the time does not tell which accounts there are.
var decoy = &passwordHash{Salt: make([]byte, 16), Iterations: iterations, Key: make([]byte, 1)}

func (p *passwords) check(ctx context.Context, d *Directory, source netip.Addr, name, password string) (*Account, error) {
	return p.try(d, source, name, func(d *Definition) (bool, error) {
		hash := cmp.Or(d.Hash, decoy)
		quick := hashToken(string(hash.Key) + password)
		if p.known(quick) {
			return true, nil
		}
		ctx, cancel := context.WithTimeout(ctx, hashingPatience)
		defer cancel()
		select {
		case hashing <- struct{}{}:
			defer func() { <-hashing }()
		case <-ctx.Done():
			return false, fmt.Errorf("too many passwords are waiting to be checked: %w", ErrRate)
		}
		if !p.known(quick) && !hash.matches(password) {
			return false, nil
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		remember(&p.right, quick, true)
		return true, nil
	})
}

func (p *passwords) known(quick string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.right[quick]
}
