//go:build interop

package differential

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestShareVerdicts(t *testing.T) {
	compareVersions(t, kmsg.ShareAcknowledge, func(c *Conversation, version int16) {
		jobs, group := filled(c, "jobs", 1), shareGroup(c, "group")
		a, b := readyWorker(c, version, group, "a", jobs), readyWorker(c, version, group, "b", jobs)
		a.fetch(500)
		a.ack(span(0, 4, accept, release, reject, gap, release), span(6, 7, release))
		describeLag(c, group)
		b.fetch(500)
		a.ack(span(5, 5, renew), span(8, 8, accept))
		b.send(alsoShareFetch(b.fetchRequest(500), jobs, 0, span(1, 1, accept), span(4, 4, reject)))
		b.send(alsoShareFetch(b.fetchRequest(0), jobs, 0, span(6, 7, release, accept)))
		a.drain(accept)
		describeLag(c, group)
	})
}

func TestShareDeliveryLimit(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{2, 3, 5, 10} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			compare(t, func(c *Conversation) {
				jobs, group := filled(c, "jobs", 1), shareGroup(c, "group", fmt.Sprint("share.delivery.count.limit=", limit))
				readyWorker(c, 2, group, "w", jobs).drain(release)
				describeLag(c, group)
			})
		})
	}
}

func TestShareAcquireModes(t *testing.T) {
	compare(t, func(c *Conversation) {
		jobs, group := filled(c, "jobs", 1), shareGroup(c, "group")
		for _, codec := range codecs {
			produce(c, jobs, 0, compressed(c, plainBatch(c, 4), codec))
		}
		a, b := readyWorker(c, 2, group, "a", jobs), readyWorker(c, 2, group, "b", jobs)
		a.fetch(1)
		a.fetch(4)
		b.fetchExactly(1)
		a.fetchExactly(2)
		b.fetchExactly(3)
		a.fetch(1)
		a.ack(span(0, 8, release))
		b.fetchExactly(2)
		b.fetch(2)
		b.fetchExactly(500)
		describeLag(c, group)
	})
}

func TestShareBatchSizes(t *testing.T) {
	compareVersions(t, kmsg.ShareFetch, func(c *Conversation, version int16) {
		jobs := filled(c, "jobs", 1)
		produce(c, jobs, 0, plainBatch(c, 10))
		produce(c, jobs, 0, plainBatch(c, 1))
		for _, size := range []int32{1, 3, 4, 7, 19, 20} {
			w := readyWorker(c, version, shareGroup(c, fmt.Sprint("group", size)), "w", jobs)
			req := w.fetchRequest(500)
			req.BatchSize = size
			w.send(req)
			w.ack(span(0, 19, release))
			w.fetch(2)
			w.fetch(500)
		}
	})
}

func TestShareFetchByteLimits(t *testing.T) {
	compare(t, func(c *Conversation) {
		jobs := createTopic(c, "jobs", 1)
		for range 8 {
			produce(c, jobs, 0, sized(c, 1000))
		}
		w := readyWorker(c, 2, shareGroup(c, "group"), "w", jobs)
		for _, limit := range []int32{1, 1500, 2500, 1 << 20} {
			req := w.fetchRequest(500)
			req.MaxBytes = limit
			w.send(req)
		}
	})
}

func TestShareFetchOfSeveralPartitions(t *testing.T) {
	compare(t, func(c *Conversation) {
		jobs, chores := filled(c, "jobs", 3), filled(c, "chores", 1)
		introduce(c, jobs, chores)
		w := newWorker(c, shareGroup(c, "group"), "w", jobs, chores)
		startQueue(c, w.group, jobs, 0, 1, 2)
		w.join()
		w.open(jobs.partitions(0, 1, 2), chores.partitions(0))
		w.fetch(500)
		req := w.ackRequest(span(0, 8, accept))
		alsoAcknowledge(req, jobs, 1, span(0, 9, accept))
		alsoAcknowledge(req, jobs, 2, span(3, 8, release))
		alsoAcknowledge(req, chores, 0, span(0, 8, release))
		w.sendAck(req)
		w.fetch(500)
		describeLag(c, w.group)
	})
}

func TestShareRecordLocksAreLimited(t *testing.T) {
	compare(t, func(c *Conversation) {
		jobs, group := createTopic(c, "jobs", 1), shareGroup(c, "group", "share.partition.max.record.locks=100")
		for range 8 {
			produce(c, jobs, 0, plainBatch(c, 30))
		}
		w := readyWorker(c, 2, group, "w", jobs)
		w.fetch(500)
		w.fetch(500)
		// The limit is on the distance from the oldest unfinished record.
		w.ack(span(1, 118, accept), span(119, 119, release))
		w.fetch(500)
		w.fetch(500)
		w.ack(span(0, 0, accept))
		w.fetch(500)
		describeLag(c, group)
	})
}

func TestWaitingShareFetches(t *testing.T) {
	compareVersions(t, kmsg.ShareFetch, func(c *Conversation, version int16) {
		jobs, group := createTopic(c, "jobs", 1), shareGroup(c, "group")
		a, b := readyWorker(c, version, group, "a", jobs), readyWorker(c, version, group, "b", jobs)
		wait := func(w *worker, millis int32, meanwhile func()) {
			req, began := w.fetchRequest(500), time.Now()
			req.MaxWaitMillis, req.MinBytes = millis, 1
			pending := Start(w.conn, version, req)
			meanwhile()
			pending.Wait()
			w.session++
			c.Note("waited it out: %t", time.Since(began).Milliseconds() >= int64(millis)-5)
		}
		wait(a, 300, func() {})
		wait(a, 50_000, func() { produce(c, jobs, 0, plainBatch(c, 3)) })
		wait(b, 300, func() {})
		wait(b, 50_000, func() { produce(c, jobs, 0, plainBatch(c, 1)) })
	})
}

// A lock lasts 15 seconds at least.
func TestShareLocksExpire(t *testing.T) {
	compare(t, func(c *Conversation) {
		jobs, group := createTopic(c, "jobs", 1), shareGroup(c, "group", "share.record.lock.duration.ms=15000")
		produce(c, jobs, 0, plainBatch(c, 4))
		a, b := readyWorker(c, 2, group, "a", jobs), readyWorker(c, 2, group, "b", jobs)
		began := time.Now()
		a.fetch(500)
		// A renewal takes the duration that holds at its time.
		shareGroup(c, "group")
		a.ack(span(0, 0, renew))
		renewal := alsoShareFetch(a.fetchRequest(0), jobs, 0, span(1, 2, renew, accept))
		renewal.IsRenewAck, renewal.MaxBytes = true, 0
		a.send(renewal)
		b.awaitRecords(500)
		c.Note("locked for long enough: %t", time.Since(began) > 14900*time.Millisecond)
		a.ack(span(3, 3, accept))
		a.ack(span(3, 3, renew))
		a.ack(span(0, 1, accept))
		b.ack(span(3, 3, accept))
		describeLag(c, group)
	})
}

func TestShareRenewalsCanBeForbidden(t *testing.T) {
	compare(t, func(c *Conversation) {
		jobs, group := filled(c, "jobs", 1), shareGroup(c, "group", "share.renew.acknowledge.enable=false")
		w := readyWorker(c, 2, group, "w", jobs)
		w.fetch(500)
		w.ack(span(0, 8, renew))
		w.ack(span(0, 1, accept, renew))
		w.ack(span(0, 8, accept))
	})
}
