package main

import (
	"os"

	"golang.org/x/sys/unix"
)

// warmMemory prepares the page cache for a write of that many GiB.
//
// In a virtual machine the first use of a page costs several times a write to it,
// and the host takes back any 2 MiB that lie free for a second or two, so that cost
// would fall on the servers at random. This uses the memory, and frees all of it
// but one page in each 2 MiB.
func (r *run) warmMemory(gibibytes float64) (err error) {
	const piece = 2 << 20
	if r.warmed != nil {
		if err := unix.Munmap(r.warmed); err != nil {
			return err
		}
	}
	r.warmed, err = unix.Mmap(-1, 0, int(r.gibibytes(1.25*gibibytes+3)), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	page := os.Getpagesize()
	for i := 0; i < len(r.warmed); i += page {
		r.warmed[i] = 1
	}
	for rest := r.warmed; len(rest) >= piece && err == nil; rest = rest[piece:] {
		err = unix.Madvise(rest[page:piece], unix.MADV_DONTNEED)
	}
	return err
}
