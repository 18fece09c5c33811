//go:build interop

package differential

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// shareWalk is a random conversation of a few workers about one partition.
// Most verdicts are on records that the worker holds.
type shareWalk struct {
	*Conversation
	jobs    topic
	workers []*worker
	holders map[int64]*worker
	end     int64
}

func TestRandomShareConversations(t *testing.T) {
	t.Parallel()
	for i := range 12 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			compare(t, func(c *Conversation) {
				s := &shareWalk{Conversation: c, jobs: createTopic(c, "jobs", 1), holders: map[int64]*worker{}}
				group := shareGroup(c, "group",
					fmt.Sprint("share.delivery.count.limit=", oneOf(c, 2, 3, 5, 10)),
					fmt.Sprint("share.partition.max.record.locks=", oneOf(c, 100, 2000)))
				startQueue(c, group, s.jobs, 0)
				for _, id := range []string{"a", "b", "c"} {
					s.workers = append(s.workers, readyWorker(c, anyVersion(c, kmsg.ShareFetch, 0), group, id, s.jobs))
				}
				for range 200 {
					s.step()
				}
			})
		})
	}
}

func (s *shareWalk) step() {
	c := s.Conversation
	w := oneOf(c, s.workers...)
	switch n := c.Rand.IntN(100); {
	case n < 17:
		count := 1 + c.Rand.IntN(oneOf(c, 3, 8, 20))
		produce(c, s.jobs, 0, compressed(c, plainBatch(c, count), oneOf(c, codecs...)))
		s.end += int64(count)
	case n < 50:
		req := w.fetchRequest(oneOf[int32](c, 1, 2, 5, 10, 500))
		req.BatchSize, req.ShareAcquireMode = oneOf[int32](c, 1, 5, 500), oneOf[int8](c, 0, 1)
		for _, r := range w.send(req) {
			for offset := r.FirstOffset; offset <= r.LastOffset; offset++ {
				s.holders[offset] = w
			}
		}
	case n < 75:
		w.ack(s.verdicts(w)...)
	case n < 85:
		// In Kafka, a fetch races with its own verdicts, so this one acquires nothing.
		req := alsoShareFetch(w.fetchRequest(0), s.jobs, 0, s.verdicts(w)...)
		req.IsRenewAck, req.MaxBytes = true, 0
		w.send(req)
	case n < 90:
		// Kafka fails on a range that spans the start while nothing is in flight, so this is one offset.
		offset := c.Rand.Int64N(s.end + 2)
		w.ack(span(offset, offset, accept))
	case n < 92:
		req := w.fetchRequest(1)
		req.ShareSessionEpoch += oneOf[int32](c, 1, 7)
		w.send(req)
	case n < 94:
		w.session = 0
		w.send(alsoShareFetch(w.fetchRequest(0), s.jobs, 0))
	default:
		describeLag(c, w.group)
	}
}

// verdicts draws some for runs of the records that a worker holds.
func (s *shareWalk) verdicts(w *worker) (verdicts []verdict) {
	c := s.Conversation
	types := []int8{accept, accept, accept, release, release, release, reject, gap}
	if w.version >= 2 {
		types = append(types, renew)
	}
	for _, first := range slices.Sorted(maps.Keys(s.holders)) {
		if s.holders[first] != w || len(verdicts) > 0 && first <= verdicts[len(verdicts)-1].last || c.Rand.IntN(6) == 0 {
			continue
		}
		v, each := span(first, first, oneOf(c, types...)), c.Rand.IntN(3) == 0
		for s.holders[v.last+1] == w && c.Rand.IntN(12) > 0 {
			v.last++
			if each {
				v.types = append(v.types, oneOf(c, types...))
			}
		}
		for i := range v.last - first + 1 {
			if v.types[int(i)%len(v.types)] != renew {
				delete(s.holders, first+i)
			}
		}
		verdicts = append(verdicts, v)
	}
	return verdicts
}
