//go:build interop

package differential

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestShareSessions(t *testing.T) {
	compareVersions(t, kmsg.ShareFetch, func(c *Conversation, version int16) {
		jobs, group := filled(c, "jobs", 2), shareGroup(c, "group")
		startQueue(c, group, jobs, 0, 1)
		// This session keeps Kafka from unloading the partitions.
		keeper := readyWorker(c, version, group, "keeper", jobs)
		keeper.open(jobs.partitions(0, 1))
		w := newWorker(c, group, "w", jobs)
		w.version = version
		w.join()
		tryEpochs := func(epochs ...int32) {
			for _, epoch := range epochs {
				fetch, ack := w.fetchRequest(1), w.ackRequest()
				fetch.ShareSessionEpoch, ack.ShareSessionEpoch = epoch, epoch
				w.send(fetch)
				w.sendAck(ack)
			}
		}
		tryEpochs(1, -1, -2)
		w.sendAck(w.ackRequest())
		w.send(alsoShareFetch(w.fetchRequest(1), jobs, 0, span(0, 0, accept)))
		w.send(alsoShareFetch(w.fetchRequest(1), jobs, 0))
		tryEpochs(2, 100, -2)
		w.ack(span(0, 0, accept))
		tryEpochs(1)

		// Partitions stay in the session until they are forgotten.
		w.fetch(1)
		swap := alsoShareFetch(w.fetchRequest(1), jobs, 1)
		swap.ForgottenTopicsData = []kmsg.ShareFetchRequestForgottenTopicsData{{TopicID: jobs.id, Partitions: []int32{0, 7}}}
		w.send(swap)
		w.fetch(500)
		w.fetch(500)
		w.ack(span(1, 2, accept))

		// A new session takes over the old one's records.
		w.session = 0
		w.send(alsoShareFetch(w.fetchRequest(500), jobs, 0))
		w.ack(span(3, 3, accept))

		// A session answers on another connection too.
		own := w.conn
		w.conn = c.Dial()
		w.ack(span(4, 4, accept))
		w.conn = own
		describeLag(c, group)
	})
}

func TestEndsOfShareSessions(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*worker){
		"acknowledge": func(w *worker) { w.closeSession(span(0, 1, accept)) },
		"fetch": func(w *worker) {
			req := alsoShareFetch(w.fetchRequest(500), w.topics[0], 0, span(0, 1, accept))
			req.ShareSessionEpoch = -1
			w.send(req)
		},
		"disconnect": func(w *worker) { w.conn.Redial() },
	} {
		t.Run(name, func(t *testing.T) {
			compareVersions(t, kmsg.ShareAcknowledge, func(c *Conversation, version int16) {
				jobs, group := filled(c, "jobs", 1), shareGroup(c, "group")
				a, b := readyWorker(c, version, group, "a", jobs), readyWorker(c, version, group, "b", jobs)
				a.fetch(500)
				b.fetch(500)
				end(a)
				b.awaitRecords(500)
				a.session = 2
				a.fetch(500)
				a.ack(span(2, 2, accept))
				b.ack(span(2, 8, accept))
				describeLag(c, group)
			})
		})
	}
}

// Clients leave the group and close their sessions in either order.
func TestShareSessionsOutliveMembership(t *testing.T) {
	compare(t, func(c *Conversation) {
		jobs, group := filled(c, "jobs", 1), shareGroup(c, "group")
		a, b := readyWorker(c, 2, group, "a", jobs), readyWorker(c, 2, group, "b", jobs)
		a.fetch(500)
		a.leave()
		b.fetch(500)
		a.closeSession(span(0, 8, accept))
		describeLag(c, group)
	})
}

func TestInvalidShareFetches(t *testing.T) {
	type request = kmsg.ShareFetchRequest
	compareVersions(t, kmsg.ShareFetch, func(c *Conversation, version int16) {
		jobs := filled(c, "jobs", 1)
		w := readyWorker(c, version, shareGroup(c, "group"), "w", jobs)
		unknown := withoutLogins(
			func(r *request) { alsoShareFetch(r, missingTopic(c), 0) },
			func(r *request) { alsoShareFetch(r, topic{}, 0) },
			func(r *request) { alsoShareFetch(r, missingTopic(c), 0, span(0, 0, accept)) },
		)
		for _, spoil := range append([]func(*request){
			func(r *request) { r.GroupID = nil },
			func(r *request) { r.GroupID = new("") },
			func(r *request) { r.GroupID = new(c.Name("missing")) },
			func(r *request) { r.MemberID = nil },
			func(r *request) { r.MemberID = new("") },
			func(r *request) { r.MemberID = new("stranger") },
			func(r *request) { r.MemberID = new(strings.Repeat("m", 37)) },
			func(r *request) { r.MaxRecords = -1 },
			func(r *request) { r.MaxRecords = 0 },
			func(r *request) { r.IsRenewAck = true },
			func(r *request) { r.IsRenewAck, r.MaxBytes = true, 0 },
			func(r *request) { r.IsRenewAck, r.MaxRecords = true, 0 },
			func(r *request) { r.IsRenewAck, r.MaxBytes, r.MaxRecords, r.MinBytes = true, 0, 0, 1 },
			func(r *request) { r.IsRenewAck, r.MaxBytes, r.MaxRecords, r.MaxWaitMillis = true, 0, 0, 1 },
			func(r *request) { r.IsRenewAck, r.MaxBytes, r.MaxRecords = true, 0, 0 },
			func(r *request) { alsoShareFetch(r, jobs, 1) },
			func(r *request) { alsoShareFetch(r, jobs, -1) },
			func(r *request) { alsoShareFetch(r, jobs, 1, span(0, 0, accept)) },
		}, unknown...) {
			req := w.fetchRequest(1)
			spoil(req)
			w.send(req)
		}
	})
}

func TestInvalidShareAcknowledgements(t *testing.T) {
	type request = kmsg.ShareAcknowledgeRequest
	compareVersions(t, kmsg.ShareAcknowledge, func(c *Conversation, version int16) {
		jobs, group := filled(c, "jobs", 2), shareGroup(c, "group")
		a, b := readyWorker(c, version, group, "a", jobs), readyWorker(c, version, group, "b", jobs)
		a.ack(span(0, 0, accept))
		a.fetch(3)
		b.fetch(3)
		unknown := withoutLogins(func(r *request) { alsoAcknowledge(r, missingTopic(c), 0, span(0, 0, accept)) })
		for _, spoil := range append([]func(*request){
			func(r *request) { r.GroupID = nil },
			func(r *request) { r.GroupID = new(c.Name("missing")) },
			func(r *request) { r.MemberID = nil },
			func(r *request) { r.MemberID = new("") },
			func(r *request) { r.MemberID = new(strings.Repeat("m", 37)) },
			func(r *request) { alsoAcknowledge(alsoAcknowledge(r, jobs, 1), jobs, 0, span(3, 3, accept)) },
			func(r *request) { alsoAcknowledge(r, jobs, 0, span(0, 0, renew)) },
			func(r *request) { alsoAcknowledge(r, jobs, 2, span(0, 0, accept)) },
			func(r *request) { alsoAcknowledge(r, jobs, -1, span(0, 0, accept)) },
		}, unknown...) {
			req := a.ackRequest()
			spoil(req)
			a.sendAck(req)
		}
		// None of these may take effect, even in part.
		for _, verdicts := range [][]verdict{
			{span(0, 0)}, {span(1, 0, accept)}, {span(0, 0, 5)}, {span(0, 0, -1)}, {span(0, 2, accept, accept)}, {span(0, 0, accept, accept)},
			{span(2, 2, accept), span(0, 0, accept)}, {span(0, 1, accept), span(1, 2, accept)},
			{span(3, 3, accept)}, {span(0, 5, accept)}, {span(0, 0, accept), span(3, 5, release)},
			{span(6, 6, accept)}, {span(0, 6, accept)}, {span(0, 0, accept), span(100, 100, accept)}, {span(0, 1<<40, accept)},
		} {
			a.ack(verdicts...)
			req := alsoShareFetch(a.fetchRequest(0), jobs, 0, verdicts...)
			a.send(req)
		}
		a.ack(span(1, 1, accept))
		a.ack(span(1, 1, accept))
		a.ack(span(2, 2, release))
		a.ack(span(2, 2, accept))
		a.ack(span(0, 0, accept))
		a.ack(span(0, 0, accept))
		describeLag(c, group)
	})
}

func TestShareFetchesOfDeletedTopics(t *testing.T) {
	compare(t, func(c *Conversation) {
		jobs := filled(c, "jobs", 1)
		w := readyWorker(c, 2, shareGroup(c, "group"), "w", jobs)
		w.fetch(3)
		deleteTopic(c, jobs)
		for _, gone := range withoutLogins(jobs) {
			w.ack(span(0, 2, accept))
			w.send(alsoShareFetch(w.fetchRequest(3), gone, 0))
		}
		w.topics[0] = filled(c, "jobs", 1)
		w.join()
		w.open(w.topics[0].partitions(0))
		w.fetch(3)
	})
}
