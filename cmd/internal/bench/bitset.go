package bench

import "math/bits"

// bitset is a set of message numbers.
type bitset []uint64

func (b *bitset) set(n uint64) {
	for uint64(len(*b)) <= n/64 {
		*b = append(*b, 0)
	}
	(*b)[n/64] |= 1 << (n % 64)
}

func (b *bitset) has(n uint64) bool { return n/64 < uint64(len(*b)) && (*b)[n/64]&(1<<(n%64)) != 0 }

// countWithout counts the members that other lacks.
func (b *bitset) countWithout(other bitset) (count int64) {
	for i, word := range *b {
		if i < len(other) {
			word &^= other[i]
		}
		count += int64(bits.OnesCount64(word))
	}
	return count
}
