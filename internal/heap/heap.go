// Package heap keeps garbage from doubling a process's memory once that is large.
package heap

import (
	"context"
	"math"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// floor is the memory up to which the collector works at its usual pace.
	floor = 352 << 20
	// target is what the collector works harder to stay under. With the program
	// itself and some overshoot, it keeps a process within 512 MiB.
	target = 432 << 20
)

// limitFor leaves room for garbage: a quarter of what is live, or as little as
// a tenth around the target.
func limitFor(live int64) int64 {
	if live > 512<<20 {
		return live + live/4
	}
	return max(floor, live+live/10+16<<20, min(live+live/4+32<<20, target))
}

// ManageLimit sets Go's soft memory limit until ctx ends, unless GOMEMLIMIT has. The
// limit stays above what is live: a fixed one would have the collector run
// without pause in a server that is configured to hold more.
func ManageLimit(ctx context.Context) {
	if debug.SetMemoryLimit(-1) != math.MaxInt64 {
		return
	}
	defer debug.SetMemoryLimit(math.MaxInt64)
	tick := time.NewTicker(200 * time.Millisecond)
	defer tick.Stop()
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	limit := int64(0)
	for {
		metrics.Read(samples)
		live := int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
		if next := limitFor(live); next != limit {
			limit = next
			debug.SetMemoryLimit(limit)
		}
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
	}
}
