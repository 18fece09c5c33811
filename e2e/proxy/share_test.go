package proxy

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
)

// forever is a wait that outlasts a test's patience, and so does a lock in these tests.
const forever = 10 * time.Minute

var allAcknowledged = map[int32]error{0: nil, 1: nil, 2: nil}

// testShareGroups is what holds on any cluster. spread makes a topic for a queue.
func testShareGroups(t *testing.T, b backend, spread func(*testing.T) string) {
	for name, test := range map[string]func(*testing.T, *queue){
		"a record on any leader wakes a fetch":      anyLeaderWakesAWorker,
		"a burst reaches every waiting worker":      burstReachesAll,
		"acknowledgements are split and merged":     acknowledgementsAreMerged,
		"limits hold for the whole reply":           shareLimits,
		"nothing is acquired in vain":               nothingIsAcquiredInVain,
		"the end of a session releases its records": sessionEndReleases,
		"session errors":                            shareSessionErrors,
		"leaders move under a session":              leadersMoveUnderASession,
		"franz-go works through leader moves":       workersThroughMoves,
		"administration":                            shareAdministration,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newQueue(t, b, spread(t)))
		})
	}
}

func anyLeaderWakesAWorker(t *testing.T, q *queue) {
	w := q.join()
	for _, p := range []int32{2, 0, 1} {
		req := w.request(forever)
		w.conn.Send(harness.KafkaFrame(req, 1))
		time.Sleep(50 * time.Millisecond)
		q.add(p)
		equal(t, "the jobs", jobsIn(w.conn.ReadKafka(req, 1).(*kmsg.ShareFetchResponse)), []job{{p, 0, 1}})
	}
}

func burstReachesAll(t *testing.T, q *queue) {
	workers := []*worker{q.join(), q.join(), q.join()}
	var req *kmsg.ShareFetchRequest
	for _, w := range workers {
		req = w.request(forever)
		req.MaxRecords = 1
		w.conn.Send(harness.KafkaFrame(req, 1))
	}
	q.add(1, 1, 1)
	var jobs []job
	for _, w := range workers {
		jobs = append(jobs, jobsIn(w.conn.ReadKafka(req, 1).(*kmsg.ShareFetchResponse))...)
	}
	slices.SortFunc(jobs, func(a, b job) int { return int(a.offset - b.offset) })
	equal(t, "the jobs", jobs, []job{{1, 0, 1}, {1, 1, 1}, {1, 2, 1}})
}

func acknowledgementsAreMerged(t *testing.T, q *queue) {
	w := q.join()
	q.add(0, 1, 2)
	jobs := w.take(3)
	equal(t, "renewals", w.acknowledge(w.acknowledgement(renew, jobs...)), allAcknowledged)
	renewal := w.carrying(w.request(0), renew, jobs...)
	renewal.IsRenewAck, renewal.MinBytes, renewal.MaxBytes, renewal.MaxRecords = true, 0, 0, 0
	equal(t, "renewals in a fetch", acknowledgedIn(w.send(renewal)), allAcknowledged)

	equal(t, "releases", w.acknowledge(w.acknowledgement(release, jobs...)), allAcknowledged)
	equal(t, "the released jobs", w.take(3), []job{{0, 0, 2}, {1, 0, 2}, {2, 0, 2}})
	equal(t, "a release", w.acknowledge(w.acknowledgement(release, jobs[1])), map[int32]error{1: nil})
	resp := w.send(w.carrying(w.request(forever), accept, jobs...))
	equal(t, "accepting what is not held", acknowledgedIn(resp), map[int32]error{0: nil, 1: kerr.InvalidRecordState, 2: nil})
	equal(t, "the jobs beside that", jobsIn(resp), []job{{1, 0, 3}})
	equal(t, "the time of the locks is given", resp.AcquisitionLockTimeoutMillis > 60_000, true)
}

func shareLimits(t *testing.T, q *queue) {
	w := q.join()
	q.add(0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2)
	var order []int32
	for taken := 0; taken < 12; {
		req, most := w.request(time.Second), 2
		req.MaxRecords = 2
		if taken >= 6 && !q.fake { // kfake does not heed MaxBytes.
			req.MaxRecords, req.MaxBytes, most = 100, 1, 1
		}
		jobs := w.fetch(req)
		for _, j := range jobs {
			equal(t, "deliveries", j.deliveries, 1)
			order = append(order, j.partition)
		}
		equal(t, "the reply is within its limit", len(jobs) <= most, true)
		taken += len(jobs)
	}
	if q.fake { // Kafka's leaders begin to serve a group at different times.
		equal(t, "the leaders take turns", order, []int32{1, 1, 2, 2, 0, 0, 1, 1, 2, 2, 0, 0})
	}
}

// Each of the first four workers has had a session with every leader, and no longer asks for records.
func nothingIsAcquiredInVain(t *testing.T, q *queue) {
	idle, gone, closed, forgetful, last := q.join(), q.join(), q.join(), q.join(), q.join()
	for _, w := range []*worker{gone, closed, forgetful} {
		equal(t, "jobs of an empty topic", w.fetch(w.request(0)), nil)
	}
	q.add(0)
	equal(t, "the first job", idle.fetch(idle.request(forever)), []job{{0, 0, 1}})

	waiting := gone.request(forever)
	gone.conn.Send(harness.KafkaFrame(waiting, 1))
	time.Sleep(50 * time.Millisecond)
	check(t, gone.conn.CloseWrite()) // To the gateway that is the same as a close.
	equal(t, "jobs of a client that has hung up", jobsIn(gone.conn.ReadKafka(waiting, 1).(*kmsg.ShareFetchResponse)), nil)
	closed.epoch = -1
	closed.fetch(closed.request(0))
	forgetting := forgetful.request(forever)
	forgetting.ForgottenTopicsData = []kmsg.ShareFetchRequestForgottenTopicsData{{TopicID: q.topicID, Partitions: []int32{1, 2}}}
	forgetful.conn.Send(harness.KafkaFrame(forgetting, 1))

	q.add(1, 2)
	equal(t, "the later jobs", last.take(2), []job{{1, 0, 1}, {2, 0, 1}})
}

func sessionEndReleases(t *testing.T, q *queue) {
	first, second, third := q.join(), q.join(), q.join()
	q.add(0, 1, 2)
	jobs := first.take(3)
	first.epoch = -1
	equal(t, "the last acknowledgement", first.acknowledge(first.acknowledgement(accept, jobs[0])), map[int32]error{0: nil})
	equal(t, "jobs after a close", second.take(2), []job{{1, 0, 2}, {2, 0, 2}})
	second.conn.Close()
	jobs = third.take(2)
	equal(t, "jobs after a disconnection", jobs, []job{{1, 0, 3}, {2, 0, 3}})

	// A session that is opened again keeps its records, and so does its old connection's end.
	old := third.conn
	third.conn, third.epoch = harness.Dial(t, q.Addr), 0
	equal(t, "jobs of a new session", third.fetch(third.request(0)), nil)
	old.Close()
	equal(t, "jobs a little later", third.fetch(third.request(100*time.Millisecond)), nil)
	equal(t, "accepting the old session's", third.acknowledge(third.acknowledgement(accept, jobs...)), map[int32]error{1: nil, 2: nil})
}

func shareSessionErrors(t *testing.T, q *queue) {
	w := q.join()
	fetchAt := func(epoch int32, change func(*kmsg.ShareFetchRequest)) error {
		w.epoch = epoch
		req := w.request(0)
		change(req)
		return kerr.ErrorForCode(w.send(req).ErrorCode)
	}
	acknowledgeAt := func(epoch int32) error {
		w.epoch = epoch
		return kerr.ErrorForCode(w.conn.Kafka(w.acknowledgement(accept)).(*kmsg.ShareAcknowledgeResponse).ErrorCode)
	}
	asItIs := func(*kmsg.ShareFetchRequest) {}
	equal[error](t, "a fetch before a session", fetchAt(1, asItIs), kerr.ShareSessionNotFound)
	equal[error](t, "a close before a session", acknowledgeAt(-1), kerr.ShareSessionNotFound)
	equal[error](t, "opening by acknowledging", acknowledgeAt(0), kerr.InvalidShareSessionEpoch)
	equal[error](t, "opening with an acknowledgement", fetchAt(0, func(r *kmsg.ShareFetchRequest) { w.carrying(r, accept, job{}) }), kerr.InvalidRequest)
	equal[error](t, "no member", fetchAt(0, func(r *kmsg.ShareFetchRequest) { r.MemberID = nil }), kerr.InvalidRequest)
	check(t, fetchAt(0, asItIs))
	equal[error](t, "a renewal that asks for records", fetchAt(1, func(r *kmsg.ShareFetchRequest) { r.IsRenewAck = true }), kerr.InvalidRequest)
	equal[error](t, "an epoch ahead", fetchAt(2, asItIs), kerr.InvalidShareSessionEpoch)
	check(t, acknowledgeAt(1))
	equal[error](t, "an epoch behind", acknowledgeAt(1), kerr.InvalidShareSessionEpoch)
	check(t, fetchAt(2, asItIs))
	check(t, acknowledgeAt(-1))
	equal[error](t, "a fetch after the close", fetchAt(3, asItIs), kerr.ShareSessionNotFound)

	w.epoch = 0
	unknown := w.request(forever)
	unknown.Topics[0].TopicID = [16]byte{1, 2, 3}
	equal[error](t, "an unknown topic", kerr.ErrorForCode(w.send(unknown).Topics[0].Partitions[0].ErrorCode), kerr.UnknownTopicID)
}

func leadersMoveUnderASession(t *testing.T, q *queue) {
	w := q.join()
	q.add(0, 1, 2)
	equal(t, "acknowledgements", w.acknowledge(w.acknowledgement(accept, w.take(3)...)), allAcknowledged)
	q.moveLeaders(t, q.topic)
	for jobs, added := 0, false; jobs < 3; added = true {
		resp := w.send(w.request(time.Second))
		check(t, kerr.ErrorForCode(resp.ErrorCode))
		for _, node := range resp.NodeEndpoints {
			equal(t, "a broker in the reply", fmt.Sprintf("%d at %s:%d", node.NodeID, node.Host, node.Port), "1 at "+q.Addr)
		}
		for _, topic := range resp.Topics {
			for _, p := range topic.Partitions {
				err := kerr.ErrorForCode(p.ErrorCode)
				equal(t, "clients recover from the error", err == nil || kerr.IsRetriable(err), true)
				if p.ErrorCode == kerr.NotLeaderForPartition.Code && p.CurrentLeader.LeaderID != -1 {
					equal(t, "the new leader", p.CurrentLeader.LeaderID, 1)
					equal(t, "brokers in the reply", len(resp.NodeEndpoints), 1)
				}
			}
		}
		for _, j := range jobsIn(resp) {
			equal(t, "a job after the move", j, job{j.partition, 1, 1})
			jobs++
		}
		if !added {
			q.add(0, 1, 2)
		}
	}
}

func shareAdministration(t *testing.T, q *queue) {
	w := q.join()
	q.add(0, 1, 2)
	equal(t, "acknowledgements", w.acknowledge(w.acknowledgement(accept, w.take(3)...)), allAcknowledged)
	described := w.conn.Kafka(&kmsg.ShareGroupDescribeRequest{Version: 1, GroupIDs: []string{"none-a", q.group, "none-b"}}).(*kmsg.ShareGroupDescribeResponse)
	equal(t, "the member", described.Groups[1].Members[0].MemberID, w.member)
	equal[error](t, "another group", kerr.ErrorForCode(described.Groups[2].ErrorCode), kerr.GroupIDNotFound)
	isListed := func() bool {
		listed := w.conn.Kafka(&kmsg.ListGroupsRequest{Version: 5, TypesFilter: []string{"share"}}).(*kmsg.ListGroupsResponse)
		return slices.ContainsFunc(listed.Groups, func(g kmsg.ListGroupsResponseGroup) bool { return g.Group == q.group })
	}
	equal(t, "the group is listed", isListed(), true)

	w.epoch, w.memberEpoch = -1, -1
	w.acknowledge(w.acknowledgement(accept))
	check(t, kerr.ErrorForCode(w.heartbeat().ErrorCode))
	altered := w.conn.Kafka(&kmsg.AlterShareGroupOffsetsRequest{GroupID: q.group, Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{{
		Topic: q.topic, Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{Partition: 1, StartOffset: 0}},
	}}}).(*kmsg.AlterShareGroupOffsetsResponse)
	check(t, kerr.ErrorForCode(altered.ErrorCode))
	equal(t, "the lag", q.lags(), map[int32]int64{0: 0, 1: 1, 2: 0})

	deleted := w.conn.Kafka(&kmsg.DeleteShareGroupOffsetsRequest{
		GroupID: q.group, Topics: []kmsg.DeleteShareGroupOffsetsRequestTopic{{Topic: q.topic}},
	}).(*kmsg.DeleteShareGroupOffsetsResponse)
	check(t, kerr.ErrorForCode(deleted.ErrorCode))
	check(t, kerr.ErrorForCode(deleted.Topics[0].ErrorCode))
	if !q.fake { // kfake drops a group with its last offsets.
		removed := w.conn.Kafka(&kmsg.DeleteGroupsRequest{Version: 2, Groups: []string{q.group}}).(*kmsg.DeleteGroupsResponse)
		check(t, kerr.ErrorForCode(removed.Groups[0].ErrorCode))
	}
	equal(t, "the deleted group is listed", isListed(), false)
}
