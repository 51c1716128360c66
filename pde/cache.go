package pde

import (
	"hash/maphash"
	"math/bits"
	"sync/atomic"

	"github.com/belfry-mq/belfry/pde/sched"
)

const cacheSlots, maxCachedFields = 4096, 8

// cache has the lanes of recent signatures. Each has one slot, and takes it from
// whichever was there. The whole key is compared, so a collision is only a miss.
type cache struct {
	seed  maphash.Seed
	slots [cacheSlots]atomic.Pointer[cached]
}

type cached struct {
	key  cacheKey
	lane sched.Lane
}

// cacheKey is a signature without what follows from the rest, or was not read.
type cacheKey struct {
	groups           groupSet
	topic, publisher code
	values           [maxCachedFields]code
}

// keyOf fails for a signature with too many fields.
func keyOf(s *signature) (key cacheKey, ok bool) {
	if bits.OnesCount64(s.fields) > maxCachedFields {
		return key, false
	}
	key = cacheKey{groups: s.groups, topic: s.deepest, publisher: s.codes[publisher]}
	for i, fields := 0, s.fields; fields != 0; i, fields = i+1, fields&(fields-1) {
		key.values[i] = s.codes[firstField+dimension(bits.TrailingZeros64(fields))]
	}
	return key, true
}

func (c *cache) slot(key cacheKey) *atomic.Pointer[cached] {
	return &c.slots[maphash.Comparable(c.seed, key)%cacheSlots]
}
