package pde

import "github.com/bits-and-blooms/bloom/v3"

// filter is the Bloom filter of a group. A key's bits lie together in blocks of one
// cache line, as a rule in a single one. Spread over a filter of megabytes, they
// made labelling spend half its time in waiting for memory.
type filter struct {
	bits *bloom.BloomFilter
	// blocksPerKey is more than 1 only at the low rates that one block cannot reach.
	blocksPerKey int
}

// Seven places of nine bits each can be cut from one hash.
const blockBits, probes = 512, 7

// layout is how all filters of a file are filled.
type layout struct{ keysPerBlock, blocksPerKey int }

// blockRates has the chance that a block holds a key by accident, for a Poisson number of
// keys in it with this mean. It is a table so that every processor comes to the same sizes.
var blockRates = [...]struct {
	keys int
	rate float64
}{{64, 0.026}, {48, 0.0073}, {40, 0.0031}, {32, 0.0011}, {28, 0.00051}, {24, 0.00023}, {21, 0.00012}, {18, 0.00005}}

// layoutFor returns the fullest that keeps a rate with the fewest blocks per key.
func layoutFor(rate float64) layout {
	for blocks := 1; ; blocks++ {
		for _, b := range blockRates {
			reached := 1.0
			for range blocks {
				reached *= b.rate
			}
			if reached <= rate {
				return layout{b.keys, blocks}
			}
		}
	}
}

// words returns the size of a filter. The spare blocks make a tiny one all but exact.
func (l layout) words(keys int) int {
	const spare = 16
	return (keys*l.blocksPerKey/l.keysPerBlock + spare) * blockBits / 64
}

func (l layout) filter(words []uint64) filter {
	return filter{bloom.From(words, uint(probes*l.blocksPerKey)), l.blocksPerKey}
}

// key is a hash of the codes that a group looks at.
type key uint64

// with is a step of SplitMix64.
func (k key) with(c code) key {
	k += 0x9E3779B97F4A7C15 + key(c)
	k = (k ^ k>>30) * 0xBF58476D1CE4E5B9
	k = (k ^ k>>27) * 0x94D049BB133111EB
	return k ^ k>>31
}

// locate finds a key's bits in the first of its blocks, and returns the key for the next.
func (f filter) locate(k key, locations *[probes]uint64) (next key) {
	block, places := (uint64(k)>>32)*uint64(f.bits.Cap()/blockBits)>>32, uint64(k.with(0))
	for i := range locations {
		locations[i] = block*blockBits + places%blockBits
		places /= blockBits
	}
	return k.with(1)
}

func (f filter) add(k key) {
	var locations [probes]uint64
	for range f.blocksPerKey {
		k = f.locate(k, &locations)
		for _, at := range locations {
			f.bits.BitSet().Set(uint(at))
		}
	}
}

func (f filter) mayHave(k key) bool {
	var locations [probes]uint64
	for range f.blocksPerKey {
		if k = f.locate(k, &locations); !f.bits.TestLocations(locations[:]) {
			return false
		}
	}
	return true
}
