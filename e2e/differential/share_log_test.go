//go:build interop

package differential

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestShareStartPositions(t *testing.T) {
	compare(t, func(c *Conversation) {
		jobs, hour := createTopic(c, "jobs", 1), time.Hour.Milliseconds()
		produce(c, jobs, 0, timed(c.Past-9*hour, c.Past-8*hour))
		produce(c, jobs, 0, timed(c.Past-4*hour, c.Past-2*hour, c.Past))
		Ask(c.Conn, 2, deleteRecordsRequest(jobs, 0, 1))
		var workers []*worker
		for i, start := range []string{"earliest", "latest", "by_duration:P2D", "by_duration:PT4H", "by_duration:PT90M"} {
			group := shareGroup(c, fmt.Sprint("group", i), "share.auto.offset.reset="+start)
			workers = append(workers, readyWorker(c, 2, group, "w", jobs))
		}
		produce(c, jobs, 0, plainBatch(c, 1))
		for _, w := range workers {
			w.drain(accept)
			describeLag(c, w.group)
		}
	})
}

// A group that starts at the latest record must not miss the first ones of a new partition.
func TestShareGroupsReadNewPartitionsWhole(t *testing.T) {
	compare(t, func(c *Conversation) {
		jobs := filled(c, "jobs", 1)
		w := readyWorker(c, 2, shareGroup(c, "group", "share.auto.offset.reset=latest"), "w", jobs)
		Peek(c.Conn, 3, growRequest(grow(jobs, 2)))
		produce(c, jobs, 1, plainBatch(c, 2))
		w.join()
		w.open(jobs.partitions(0, 1))
		w.fetch(500)
	})
}

func TestShareGroupsFollowRetention(t *testing.T) {
	compare(t, func(c *Conversation) {
		jobs, group := filled(c, "jobs", 1), shareGroup(c, "group")
		produce(c, jobs, 0, plainBatch(c, 6))
		w := readyWorker(c, 2, group, "w", jobs)
		// Kafka learns of a deletion from a fetch that then returns nothing.
		trim := func(offset int64) {
			Ask(c.Conn, 2, deleteRecordsRequest(jobs, 0, offset))
			w.awaitRecords(1)
		}
		trim(3)
		w.ack(span(3, 3, accept), span(4, 4, release))
		trim(6)
		w.ack(span(5, 5, release))
		w.ack(span(6, 8, release))
		trim(9)
		w.ack(span(9, 14, accept))
		w.fetch(500)
		describeLag(c, group)
	})
}

func TestShareIsolationLevels(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"read_committed", "read_uncommitted"} {
		t.Run(level, func(t *testing.T) {
			compare(t, func(c *Conversation) {
				jobs, group := createTopic(c, "jobs", 1), shareGroup(c, "group", "share.isolation.level="+level)
				w := readyWorker(c, 2, group, "w", jobs)
				x, y := newTransactor(c, "x"), newTransactor(c, "y")
				write := func(x *transactor) { x.produce(newest(kmsg.Produce), jobs.at(0)) }
				end := func(x *transactor, commit bool) { x.end(newest(kmsg.EndTxn), commit) }
				produce(c, jobs, 0, plainBatch(c, 1))
				write(x)
				write(y)
				write(x)
				w.drain(accept)
				end(x, false)
				w.drain(accept)
				end(y, true)
				w.drain(accept)
				write(x)
				end(x, false)
				write(x)
				end(x, true)
				produce(c, jobs, 0, plainBatch(c, 1))
				w.drain(accept)
				describeLag(c, group)
			})
		})
	}
}
