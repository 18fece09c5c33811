// Package buffers recycles byte slices in power-of-two sizes.
package buffers

import (
	"math/bits"
	"sync"
	"unsafe"
)

const (
	minShift = 8
	maxShift = 25
)

// Pools hold the address of a buffer's first byte: unlike a slice, a pointer
// goes into an interface without being allocated.
var pools [maxShift + 1]sync.Pool

func shiftFor(n int) int { return max(minShift, bits.Len(uint(max(n, 1)-1))) }

// Capacity returns the capacity of the slice that Get(n) gives.
func Capacity(n int) int {
	if shift := shiftFor(n); shift <= maxShift {
		return 1 << shift
	}
	return n
}

// Get returns an empty slice with room for n bytes. The room is not zeroed.
func Get(n int) []byte {
	if shift := shiftFor(n); shift <= maxShift {
		if first, ok := pools[shift].Get().(*byte); ok {
			return unsafe.Slice(first, 1<<shift)[:0]
		}
	}
	return make([]byte, 0, Capacity(n))
}

// Put takes over b, which nobody may use afterwards.
func Put(b []byte) {
	if shift := shiftFor(cap(b)); shift <= maxShift && cap(b) == 1<<shift {
		pools[shift].Put(unsafe.SliceData(b))
	}
}

// Grow returns b with room for n more bytes. If it has to move b, it takes
// over the old slice.
func Grow(b []byte, n int) []byte {
	if cap(b)-len(b) >= n {
		return b
	}
	grown := append(Get(len(b)+n), b...)
	Put(b)
	return grown
}
