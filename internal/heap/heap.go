// Package heap paces the garbage collector. It keeps that from running all the time while
// a process is small, and garbage from doubling the process's memory once it is large.
package heap

import (
	"context"
	"math"
	"os"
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
	// extraGarbage is allowed between two collections, beyond as much as is live.
	extraGarbage = 16 << 20
	// leastHeap is Go's smallest heap, which it scales by the percentage too.
	leastHeap = 4 << 20
)

// limitFor leaves room for garbage: a quarter of what is live, or as little as
// a tenth around the target.
func limitFor(live int64) int64 {
	if live > 512<<20 {
		return live + live/4
	}
	return max(floor, live+live/10+16<<20, min(live+live/4+32<<20, target))
}

// percentFor returns how much the heap may grow between collections. It moves in steps,
// because each change stops the world.
func percentFor(live int64) int {
	const step = 25
	extra := 100 * extraGarbage / max(live, leastHeap)
	return int(100 + extra/step*step)
}

// Manage sets Go's soft memory limit and its collector's pace until ctx ends, unless GOMEMLIMIT
// has set a limit. A pace that GOGC has set is kept. The limit stays above what is live: a fixed
// one would have the collector run without pause in a server that is configured to hold more.
func Manage(ctx context.Context) {
	if debug.SetMemoryLimit(-1) != math.MaxInt64 {
		return
	}
	defer debug.SetMemoryLimit(math.MaxInt64)
	setsPace := os.Getenv("GOGC") == ""
	if setsPace {
		defer debug.SetGCPercent(100)
	}
	tick := time.NewTicker(200 * time.Millisecond)
	defer tick.Stop()
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	limit, percent := int64(0), 0
	for {
		metrics.Read(samples)
		live := int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
		if next := limitFor(live); next != limit {
			limit = next
			debug.SetMemoryLimit(limit)
		}
		if next := percentFor(live); setsPace && next != percent {
			percent = next
			debug.SetGCPercent(percent)
		}
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
	}
}
