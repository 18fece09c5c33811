package upstream

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/lane"
)

// While any ShareFetch waits for a broker's partitions, the gateway asks that broker where they
// end, which acquires nothing and costs the same for one worker as for a thousand. When a
// partition has grown, one waiting fetch of each group is woken. If that gets records, or is
// answered before it has looked, it wakes the next.

// The time between two looks at the ends grows with the number of partitions.
const (
	lookInterval     = 20 * time.Millisecond
	lookPerPartition = 50 * time.Microsecond
)

// shareWaiter is one ShareFetch at one broker. It is added before its first poll, so
// that it misses no record which that poll was too early for.
type shareWaiter struct {
	share      *shareSession
	partitions map[partitionKey]bool
	// woken is cleared by the fetch, just before it polls.
	woken atomic.Bool
}

// shareWaiters are those of one broker.
type shareWaiters struct {
	mu sync.Mutex
	// byGroup has the longest waiting first.
	byGroup  map[string][]*shareWaiter
	watching bool
}

func (b *broker) addShareWaiter(s *shareSession, partitions map[partitionKey]bool) *shareWaiter {
	ws, w := &b.shareWaiters, &shareWaiter{share: s, partitions: partitions}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if !ws.watching {
		ws.watching, ws.byGroup = true, map[string][]*shareWaiter{}
		go b.watchEnds()
	}
	ws.byGroup[s.group] = append(ws.byGroup[s.group], w)
	return w
}

func (ws *shareWaiters) remove(w *shareWaiter) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	group := w.share.group
	ws.byGroup[group] = slices.DeleteFunc(ws.byGroup[group], func(other *shareWaiter) bool { return other == w })
	if len(ws.byGroup[group]) == 0 {
		delete(ws.byGroup, group)
	} else if w.woken.Load() {
		ws.wakeOneLocked(group, w.partitions)
	}
}

// wakeOne wakes, for each of the partitions, the group's first fetch that waits for it.
func (ws *shareWaiters) wakeOne(group string, partitions map[partitionKey]bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.wakeOneLocked(group, partitions)
}

func (ws *shareWaiters) wakeOneLocked(group string, partitions map[partitionKey]bool) {
	waiters := ws.byGroup[group]
	for key := range partitions {
		if i := slices.IndexFunc(waiters, func(w *shareWaiter) bool { return w.partitions[key] }); i >= 0 {
			waiters[i].woken.Store(true)
			signal(waiters[i].share.wake)
		}
	}
}

func (ws *shareWaiters) wakeOneOfEachGroup(partitions map[partitionKey]bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for group := range ws.byGroup {
		ws.wakeOneLocked(group, partitions)
	}
}

// awaited returns the partitions that fetches wait for. If there are none, the watch must end.
func (ws *shareWaiters) awaited() map[partitionKey]bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	partitions := map[partitionKey]bool{}
	for _, waiters := range ws.byGroup {
		for _, w := range waiters {
			maps.Copy(partitions, w.partitions)
		}
	}
	ws.watching = len(partitions) > 0
	return partitions
}

// watchEnds runs for as long as fetches wait.
func (b *broker) watchEnds() {
	var seen map[partitionKey]int64
	for pause := lookInterval; sleep(b.ctx, pause); {
		partitions := b.shareWaiters.awaited()
		if len(partitions) == 0 {
			return
		}
		var ends map[partitionKey]int64
		pause = maxPollPause
		lane.Do(b.engine.opts.Logger, func() { ends, pause = b.lookAtEnds(partitions) }, nil)
		// A partition that was not seen before may have grown too.
		maps.DeleteFunc(partitions, func(key partitionKey, _ bool) bool {
			before, wasKnown := seen[key]
			end, known := ends[key]
			return known == wasKnown && end == before
		})
		b.shareWaiters.wakeOneOfEachGroup(partitions)
		seen = ends
	}
}

// lookAtEnds returns the high watermarks that the broker gives, and when to ask again.
func (b *broker) lookAtEnds(partitions map[partitionKey]bool) (ends map[partitionKey]int64, pause time.Duration) {
	byName := make(map[partitionKey]partitionKey, len(partitions))
	for key := range partitions {
		if known, _ := b.engine.routes.find(key.topicKey); known != nil {
			byName[partitionKey{topicKey{name: known.name}, key.partition}] = key
		}
	}
	ctx, cancel := context.WithTimeout(b.ctx, answerTimeout)
	defer cancel()
	ends = make(map[partitionKey]int64, len(byName))
	pause = lookInterval + time.Duration(len(byName))*lookPerPartition
	err := b.with(ctx, nil, func(c *conn) error {
		found, err := c.listEnds(ownClientID, readUncommitted, maps.Keys(byName))
		for named, end := range found {
			ends[byName[named]] = end
		}
		pause = max(pause, time.Until(c.mutedUntil))
		return err
	})
	if err != nil {
		return nil, maxPollPause
	}
	return ends, pause
}
