//go:build interop

package differential

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// worker is a member of a share group. It remembers its epoch in the group and
// in its session, which ends with its connection.
type worker struct {
	c         *Conversation
	conn      *Conn
	group, id string
	topics    []topic
	epoch     int32
	// assigned counts the partitions that it was last given.
	assigned int

	// version is that of its fetches and acknowledgements.
	version int16
	// session is the epoch of its next one.
	session int32
}

// shareGroup configures a group as name=value. Unless told otherwise, it starts at
// the earliest record and keeps its locks for as long as it may. It makes no pause
// between assignments, which would make answers depend on timing.
func shareGroup(c *Conversation, name string, configs ...string) string {
	usual := []string{"share.assignment.interval.ms=0", "share.auto.offset.reset=earliest", "share.record.lock.duration.ms=60000"}
	for _, config := range configs {
		given, _ := splitConfig(config)
		usual = slices.DeleteFunc(usual, func(other string) bool {
			name, _ := splitConfig(other)
			return name == given
		})
	}
	req := editConfigsRequest(groupResource(c.Name(name)), opSet, append(usual, configs...)...)
	expect(c, Peek(c.Conn, 1, req).Resources[0].ErrorCode, 0)
	return c.Name(name)
}

// startQueue has a group start at offset 0. Otherwise Kafka knows no start or lag until the first acknowledgement.
func startQueue(c *Conversation, group string, t topic, partitions ...int32) {
	expect(c, Peek(c.Conn, 0, moveRequest(group, t, 0, partitions...)).ErrorCode, 0)
}

func newWorker(c *Conversation, group, id string, topics ...topic) *worker {
	return &worker{c: c, conn: c.Dial(), group: group, id: id, topics: topics, version: newest(kmsg.ShareFetch)}
}

// readyWorker has joined, and has a session with partition 0 of a topic.
func readyWorker(c *Conversation, version int16, group, id string, t topic) *worker {
	w := newWorker(c, group, id, t)
	w.version = version
	w.join()
	w.open(t.partitions(0))
	return w
}

// heartbeatRequest says nothing new.
func (w *worker) heartbeatRequest() *kmsg.ShareGroupHeartbeatRequest {
	return &kmsg.ShareGroupHeartbeatRequest{GroupID: w.group, MemberID: w.id, MemberEpoch: w.epoch}
}

// fullRequest is a heartbeat that names the topics, which asks for the assignment.
func (w *worker) fullRequest() *kmsg.ShareGroupHeartbeatRequest {
	req := w.heartbeatRequest()
	req.SubscribedTopicNames = []string{}
	for _, t := range w.topics {
		req.SubscribedTopicNames = append(req.SubscribedTopicNames, t.name)
	}
	return req
}

func (w *worker) absorb(resp *kmsg.ShareGroupHeartbeatResponse) {
	if resp.ErrorCode == 0 {
		w.epoch = max(resp.MemberEpoch, 0)
	}
	if resp.Assignment != nil {
		w.assigned = 0
		for _, t := range resp.Assignment.TopicPartitions {
			w.assigned += len(t.Partitions)
		}
	}
}

func (w *worker) heartbeat(req *kmsg.ShareGroupHeartbeatRequest) { w.absorb(Ask(w.c.Conn, 1, req)) }

// join also serves to catch up with a change of topics. Kafka assigns a partition
// only once it has made its state, which a heartbeat sets off.
func (w *worker) join() {
	resp := Peek(w.c.Conn, 1, w.fullRequest())
	expect(w.c, resp.ErrorCode, 0)
	w.absorb(resp)
	for _, t := range w.topics {
		count := len(Peek(w.c.Conn, 12, metadataRequest(t.name)).Topics[0].Partitions)
		PeekUntil(w.c.Conn, 0, allShareOffsetsRequest(w.group), func(resp *kmsg.DescribeShareGroupOffsetsResponse) bool {
			return count == 0 || slices.ContainsFunc(resp.Groups[0].Topics, func(known kmsg.DescribeShareGroupOffsetsResponseGroupTopic) bool {
				return known.TopicID == t.id && len(known.Partitions) == count
			})
		})
	}
	w.absorb(Peek(w.c.Conn, 1, w.fullRequest()))
}

func (w *worker) leave() {
	req := w.heartbeatRequest()
	req.MemberEpoch = -1
	w.heartbeat(req)
}

// open starts a session, and acquires nothing. Kafka loads a partition after
// the first fetch of it, and leaves it out of its answers until then.
func (w *worker) open(topics ...partitionsOf) {
	req, wanted := shareFetchRequest(w.group, w.id), 0
	req.MaxRecords = -1 // With 0, Kafka does not look at the partitions.
	for _, t := range topics {
		for _, index := range t.indexes {
			alsoShareFetch(req, t.topic, index)
			wanted++
		}
	}
	PeekUntil(w.conn, w.version, req, func(resp *kmsg.ShareFetchResponse) bool {
		expect(w.c, resp.ErrorCode, 0)
		loaded := 0
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				expect(w.c, p.ErrorCode, 0)
				loaded++
			}
		}
		return loaded == wanted || !w.c.server.Kafka
	})
	w.session = 1
}

// fetchRequest asks for about so many records of the session's partitions.
func (w *worker) fetchRequest(records int32) *kmsg.ShareFetchRequest {
	req := shareFetchRequest(w.group, w.id)
	req.ShareSessionEpoch, req.MaxRecords = w.session, records
	return req
}

// advance moves on to the session's next epoch, if a request with this one was taken.
func (w *worker) advance(epoch int32, code int16) {
	if code == 0 {
		w.session = epoch + 1
	}
}

// send returns what the fetch acquired.
func (w *worker) send(req *kmsg.ShareFetchRequest) []kmsg.ShareFetchResponseTopicPartitionAcquiredRecord {
	resp := Ask(w.conn, w.version, req)
	w.advance(req.ShareSessionEpoch, resp.ErrorCode)
	return acquired(resp)
}

func acquired(resp *kmsg.ShareFetchResponse) (all []kmsg.ShareFetchResponseTopicPartitionAcquiredRecord) {
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			all = append(all, p.AcquiredRecords...)
		}
	}
	return all
}

func (w *worker) fetch(records int32) []kmsg.ShareFetchResponseTopicPartitionAcquiredRecord {
	return w.send(w.fetchRequest(records))
}

// fetchExactly uses the mode in which the number of records is a limit.
func (w *worker) fetchExactly(records int32) {
	req := w.fetchRequest(records)
	req.ShareAcquireMode = 1
	w.send(req)
}

// awaitRecords records the first fetch that acquires something.
func (w *worker) awaitRecords(records int32) {
	req := w.fetchRequest(records)
	req.MaxWaitMillis, req.MinBytes = 100, 1
	Until(w.conn, w.version, req, func(resp *kmsg.ShareFetchResponse) bool {
		expect(w.c, resp.ErrorCode, 0)
		w.session++
		done := acquired(resp) != nil
		if !done {
			req.ShareSessionEpoch = w.session
		}
		return done
	})
}

// ackRequest is about partition 0 of the first topic, if it is given verdicts.
func (w *worker) ackRequest(verdicts ...verdict) *kmsg.ShareAcknowledgeRequest {
	req := &kmsg.ShareAcknowledgeRequest{GroupID: new(w.group), MemberID: new(w.id), ShareSessionEpoch: w.session}
	if verdicts == nil {
		return req
	}
	req.IsRenewAck = slices.ContainsFunc(verdicts, func(v verdict) bool { return slices.Contains(v.types, renew) })
	return alsoAcknowledge(req, w.topics[0], 0, verdicts...)
}

func (w *worker) sendAck(req *kmsg.ShareAcknowledgeRequest) *kmsg.ShareAcknowledgeResponse {
	resp := Ask(w.conn, w.version, req)
	w.advance(req.ShareSessionEpoch, resp.ErrorCode)
	return resp
}

func (w *worker) ack(verdicts ...verdict) { w.sendAck(w.ackRequest(verdicts...)) }

// closeSession says some last verdicts.
func (w *worker) closeSession(verdicts ...verdict) {
	req := w.ackRequest(verdicts...)
	req.ShareSessionEpoch = -1
	w.sendAck(req)
}

// drain accepts or releases, as told, all that partition 0 has to give.
func (w *worker) drain(answer int8) {
	for got := w.fetch(500); got != nil; got = w.fetch(500) {
		var verdicts []verdict
		for _, r := range got {
			verdicts = append(verdicts, span(r.FirstOffset, r.LastOffset, answer))
		}
		w.ack(verdicts...)
	}
}

// withoutLogins returns cases that name an unknown topic id, or none with -logins,
// since Kafka's authorizer fails the whole request for one.
func withoutLogins[T any](cases ...T) []T {
	if *logins {
		return nil
	}
	return cases
}

// describeLag records the group's lag in all of its partitions, but not its start,
// which Kafka reports as it was before the latest acknowledgement.
func describeLag(c *Conversation, group string) {
	noteLag(c, Peek(c.Conn, 1, allShareOffsetsRequest(group)))
}

func noteLag(c *Conversation, resp *kmsg.DescribeShareGroupOffsetsResponse) {
	for _, t := range resp.Groups[0].Topics {
		for i := range t.Partitions {
			t.Partitions[i].StartOffset = min(t.Partitions[i].StartOffset, 0)
		}
	}
	c.Note("%s", c.render(resp))
}

// describeQueue records the group's start and lag in all of its partitions.
func describeQueue(c *Conversation, group string) {
	Ask(c.Conn, newest(kmsg.DescribeShareGroupOffsets), allShareOffsetsRequest(group))
}

func describeShareGroup(c *Conversation, groups ...string) {
	Ask(c.Conn, 1, &kmsg.ShareGroupDescribeRequest{GroupIDs: groups})
}
