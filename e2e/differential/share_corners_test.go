//go:build interop

package differential

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestOddShareFetches(t *testing.T) {
	type request = kmsg.ShareFetchRequest
	t.Parallel()
	for i, change := range []func(*worker, *request){
		func(_ *worker, r *request) { r.MaxBytes = 0 },
		func(_ *worker, r *request) { r.MinBytes, r.MaxWaitMillis = 1<<20, 100 },
		func(_ *worker, r *request) { r.MinBytes, r.MaxWaitMillis = -1, -1 },
		func(_ *worker, r *request) { r.MaxRecords = 1<<31 - 1 },
		func(w *worker, r *request) { alsoShareFetch(alsoShareFetch(r, w.topics[0], 0), w.topics[0], 0) },
		func(w *worker, r *request) {
			alsoShareFetch(r, w.topics[0], 0)
			r.ForgottenTopicsData = []kmsg.ShareFetchRequestForgottenTopicsData{{TopicID: w.topics[0].id, Partitions: []int32{0}}}
		},
		func(w *worker, r *request) {
			r.MemberID, r.ShareSessionEpoch = new("stranger"), 0
			alsoShareFetch(r, w.topics[0], 0)
		},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			compare(t, func(c *Conversation) {
				w := readyWorker(c, 2, shareGroup(c, "group"), "w", filled(c, "jobs", 1))
				req := w.fetchRequest(500)
				change(w, req)
				w.send(req)
			})
		})
	}
}

func TestShareGroupsStartWhereTheyWereMoved(t *testing.T) {
	t.Parallel()
	for _, start := range []int64{-1, 0, 3, 4, 9, 11} {
		t.Run(fmt.Sprint(start), func(t *testing.T) {
			compare(t, func(c *Conversation) {
				jobs, group := filled(c, "jobs", 1), shareGroup(c, "group")
				Ask(c.Conn, 2, deleteRecordsRequest(jobs, 0, 3))
				Ask(c.Conn, 0, moveRequest(group, jobs, start, 0))
				w := readyWorker(c, 2, group, "w", jobs)
				for range 3 {
					produce(c, jobs, 0, plainBatch(c, 1))
				}
				w.awaitRecords(500)
			})
		})
	}
}

func TestShareConfigsChangeUnderWorkers(t *testing.T) {
	compare(t, func(c *Conversation) {
		jobs, group := createTopic(c, "jobs", 1), shareGroup(c, "group", "share.delivery.count.limit=10")
		produce(c, jobs, 0, plainBatch(c, 2))
		w := readyWorker(c, 2, group, "w", jobs)
		for range 2 {
			w.fetch(500)
			w.ack(span(0, 1, release))
		}
		w.fetch(500)
		shareGroup(c, "group", "share.delivery.count.limit=2", "share.record.lock.duration.ms=50000", "share.heartbeat.interval.ms=9000")
		w.ack(span(0, 0, release))
		w.fetch(500)
		w.heartbeat(w.heartbeatRequest())
		describeLag(c, group)
	})
}

func TestShareGroupsAreIndependent(t *testing.T) {
	compare(t, func(c *Conversation) {
		jobs := filled(c, "jobs", 1)
		a, b := readyWorker(c, 2, shareGroup(c, "a"), "w", jobs), readyWorker(c, 2, shareGroup(c, "b"), "w", jobs)
		a.fetch(500)
		b.fetch(3)
		a.ack(span(0, 8, accept))
		b.ack(span(0, 2, release))
		a.closeSession()
		b.drain(accept)
		describeLag(c, a.group)
		describeLag(c, b.group)
	})
}

func TestUnusableDeadLetterTopics(t *testing.T) {
	t.Parallel()
	for name, makeTopic := range map[string]func(*Conversation) topic{
		"missing":   func(c *Conversation) topic { return topic{name: deadLetterPrefix + c.Name("dead")} },
		"unwilling": func(c *Conversation) topic { return deadLetterTopic(c, deadLetterPrefix+c.Name("dead"), 1) },
		"misnamed":  func(c *Conversation) topic { return createTopic(c, "dead", 1, takesDeadLetters) },
	} {
		t.Run(name, func(t *testing.T) {
			compare(t, func(c *Conversation) {
				jobs, dead := filled(c, "jobs", 1), makeTopic(c)
				w := readyWorker(c, 2, shareGroup(c, "group", "errors.deadletterqueue.topic.name="+dead.name), "w", jobs)
				w.fetch(500)
				w.ack(span(0, 0, reject), span(1, 8, accept))
				PeekUntil(c.Conn, 1, allShareOffsetsRequest(w.group), func(resp *kmsg.DescribeShareGroupOffsetsResponse) bool {
					return resp.Groups[0].Topics[0].Partitions[0].Lag == 0
				})
				Ask(c.Conn, 7, listOffsetsRequest(dead, 0, -1))
			})
		})
	}
}
