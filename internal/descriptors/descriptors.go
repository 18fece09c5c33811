// Package descriptors tells how many files and sockets the process may have open,
// and the store's share of them.
package descriptors

import "golang.org/x/sys/unix"

// Limit is the hard limit, to which Go raises the soft one.
func Limit() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return 1024
	}
	return int(min(limit.Cur, 1<<24))
}

// ForSegments is how many segment files stay open while idle. A commit may hold as many again.
func ForSegments() int { return min(max(Limit()/8, 4), 2048) }
