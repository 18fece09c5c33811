package tenants

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/engine/api"
)

// startQueue makes a share group that starts at a topic's first record.
func (s server) startQueue(user, group, topic string) {
	s.t.Helper()
	s.run(user, "group reset "+group+" --share --to first --topic "+topic)
}

// table returns what a command prints, with single spaces.
func (s server) table(user, command string) string {
	s.t.Helper()
	return strings.Join(strings.Fields(s.run(user, command)), " ")
}

func TestEachTenantHasItsOwnQueues(t *testing.T) {
	onBothEngines(t, func(t *testing.T, s server) {
		workers := map[string]*kgo.Client{}
		for _, owner := range []string{"acme", "globex"} {
			s.write(owner, "jobs", owner+" 0", owner+" 1", owner+" 2")
			s.startQueue(owner, "workers", "jobs")
			workers[owner] = s.kafka(owner, kgo.ShareGroup("workers"), kgo.ConsumeTopics("jobs"), kgo.ClientID("of-"+owner))
		}
		equal(t, string(harness.Poll(t, workers["globex"], 1)[0].Value), "globex 0")
		job := harness.Poll(t, workers["acme"], 1)[0]
		equal(t, string(job.Value), "acme 0")
		job.Ack(kgo.AckAccept)
		check(t, workers["acme"].FlushAcks(harness.Context(t)))

		equal(t, s.table("acme", "group list"), "GROUP STATE MEMBERS LAG TYPE workers Stable 1 2 share")
		contains(t, s.table("admin", "group list"), "acme.workers Stable 1 2 share globex.workers Stable 1 3 share")
		contains(t, s.table("acme", "group describe workers"), "jobs 0 1 3 2 of-acme ", "workers is a share group")
		contains(t, s.http("acme", "GET /console/api/groups", ""), `"name":"workers","isShare":true,"state":"Stable","lag":2`)
		contains(t, s.http("acme", "GET /console/api/group/offsets?name=workers", ""), `"clientIds":["of-acme"]`, `"committed":1,"end":3,"lag":2`)
		harness.Eventually(t, "the lag is exported", func() bool {
			return strings.Contains(s.http("acme", "GET /metrics", ""), `sluice_group_lag{group="workers",topic="jobs"} 2`)
		})
		scraped := harness.ParseMetrics(t, strings.TrimPrefix(s.http("acme", "GET /metrics", ""), "200 "))
		equal(t, scraped[`sluice_share_group_members{group="workers"}`], 1)
		equal(t, scraped[`sluice_topic_fetched_bytes_total{topic="jobs"}`] > 0, true)

		s.refuses("acme", "group reset workers --to end", 1, "it has live members")
		s.refuses("acme", "group delete workers", 1, "NON_EMPTY_GROUP")
		workers["acme"].Close()
		contains(t, s.table("acme", "group reset workers --to end"), "jobs 0 1 3")
		contains(t, s.table("acme", "group list"), "workers Empty 0 0 share")
		contains(t, s.table("acme", "audit --action offsets.reset"), "0=3")
		s.run("acme", "group delete workers")
		s.refuses("acme", "group describe workers", 3, "GROUP_ID_NOT_FOUND")

		// Its worker is still a member.
		s.run("admin", "tenant delete globex --yes")
		equal(t, must(s.admin("admin").ListGroups(harness.Context(t))).Groups(), "[]")
	})
}

// shareSession is one member's, driven by hand.
type shareSession struct {
	conn   *harness.Conn
	member string
	epoch  int32
}

func (s server) shareSession(user string) *shareSession {
	conn := harness.Dial(s.t, s.Addr)
	check(s.t, harness.LogIn(conn, user, password))
	return &shareSession{conn: conn, member: "member-" + user}
}

func (s server) topicID(user, topic string) api.TopicID {
	return must(s.admin(user).ListTopics(harness.Context(s.t), topic))[topic].ID
}

// request is the session's next, which adds the first partition of those topics.
func (w *shareSession) request(topics ...api.TopicID) *kmsg.ShareFetchRequest {
	req := &kmsg.ShareFetchRequest{
		Version: 2, GroupID: new("workers"), MemberID: &w.member, ShareSessionEpoch: w.epoch,
		MaxWaitMillis: 100, MinBytes: 1, MaxBytes: 1 << 20, MaxRecords: 1, BatchSize: 1, ShareAcquireMode: 1,
	}
	for _, id := range topics {
		req.Topics = append(req.Topics, kmsg.ShareFetchRequestTopic{TopicID: id, Partitions: make([]kmsg.ShareFetchRequestTopicPartition, 1)})
	}
	w.epoch++
	return req
}

// send sums a reply up: its errors, and each record as its offset and delivery count.
func (w *shareSession) send(req *kmsg.ShareFetchRequest) string {
	resp := w.conn.Kafka(req).(*kmsg.ShareFetchResponse)
	var said []string
	sayCode := func(of string, code int16) {
		if code != 0 {
			said = append(said, of+kerr.TypedErrorForCode(code).Message)
		}
	}
	sayCode("all ", resp.ErrorCode)
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			sayCode("", p.ErrorCode)
			sayCode("ack ", p.AcknowledgeErrorCode)
			for _, a := range p.AcquiredRecords {
				said = append(said, fmt.Sprintf("%d#%d", a.FirstOffset, a.DeliveryCount))
			}
		}
	}
	if resp.ThrottleMillis > 0 {
		said = append(said, "throttled")
	}
	return strings.Join(said, ", ")
}

// await fetches until a reply says something.
func (w *shareSession) await(t *testing.T, topics ...api.TopicID) (said string) {
	t.Helper()
	harness.Eventually(t, "a reply with records or an error", func() bool {
		said, topics = w.send(w.request(topics...)), nil
		return said != ""
	})
	return said
}

// join is for a cluster that serves only the members of a group.
func (w *shareSession) join(t *testing.T) {
	t.Helper()
	req := &kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: "workers", MemberID: w.member, SubscribedTopicNames: []string{"jobs"}}
	equal(t, w.conn.Kafka(req).(*kmsg.ShareGroupHeartbeatResponse).ErrorCode, 0)
}

func TestAShareSessionFollowsItsUsersRights(t *testing.T) {
	onBothEngines(t, func(t *testing.T, s server) {
		s.write("acme", "jobs", "a", "b")
		s.write("globex", "jobs", "theirs")
		s.startQueue("acme", "workers", "jobs")
		s.run("acme", "user set bob")
		jobs := s.topicID("acme", "jobs")
		equal(t, s.shareSession("bob").await(t, jobs), "all GROUP_AUTHORIZATION_FAILED")

		s.run("acme", "acl add bob --operation read --group workers")
		s.run("acme", "acl add bob --operation describe --topic jobs")
		bob := s.shareSession("bob")
		bob.join(t)
		equal(t, bob.await(t, jobs), "TOPIC_AUTHORIZATION_FAILED")
		equal(t, bob.await(t), "TOPIC_AUTHORIZATION_FAILED")
		s.run("acme", "acl add bob --operation read --topic jobs")
		equal(t, bob.await(t), "0#1")

		s.run("acme", "acl delete bob --operation read --topic jobs")
		equal(t, bob.await(t), "TOPIC_AUTHORIZATION_FAILED")
		accept := bob.request(jobs)
		accept.Topics[0].Partitions[0].AcknowledgementBatches = []kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch{{AcknowledgeTypes: []int8{1}}}
		equal(t, bob.send(accept), "TOPIC_AUTHORIZATION_FAILED, ack TOPIC_AUTHORIZATION_FAILED")
		contains(t, s.table("acme", "group describe workers"), "jobs 0 0 2 2")

		// Nothing was acquired meanwhile.
		s.run("acme", "acl add bob --operation read --topic jobs")
		equal(t, bob.await(t), "1#1")
		equal(t, bob.await(t, s.topicID("globex", "jobs")), "UNKNOWN_TOPIC_ID")
		equal(t, bob.send(bob.request()), "")
	})
}

func TestAThrottledWorkerAcquiresNothing(t *testing.T) {
	for _, entity := range []string{"user=acme", "consumer-group=workers"} {
		t.Run(entity, func(t *testing.T) {
			onBothEngines(t, func(t *testing.T, s server) {
				// The debt stays below quota.MaxWait, beyond which a request is held and not answered.
				s.write("acme", "jobs", strings.Repeat("x", 28_000), "b")
				s.startQueue("acme", "workers", "jobs")
				s.run("acme", "user set bob --owner")
				s.run("acme", "quota set "+entity+" consumer_byte_rate=1000")
				jobs, first, second := s.topicID("acme", "jobs"), s.shareSession("acme"), s.shareSession("acme")
				second.member = "second"
				first.join(t)
				second.join(t)
				equal(t, first.await(t, jobs), "0#1")
				equal(t, second.await(t, jobs), "throttled")

				s.run("acme", "quota delete "+entity+" consumer_byte_rate")
				bob := s.shareSession("bob")
				bob.join(t)
				equal(t, bob.await(t, jobs), "1#1")
			})
		})
	}
}

func TestShareGroupsCountTowardTheLimit(t *testing.T) {
	onBothEngines(t, func(t *testing.T, s server) {
		s.run("admin", "tenant set acme --max-groups 1")
		s.write("acme", "jobs")
		s.startQueue("acme", "first", "jobs")
		s.refuses("acme", "group reset second --share --to first --topic jobs", 1, "POLICY_VIOLATION")
		join := &kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: "second", MemberID: "m", SubscribedTopicNames: []string{"jobs"}}
		equal(t, s.shareSession("acme").conn.Kafka(join).(*kmsg.ShareGroupHeartbeatResponse).ErrorCode, kerr.PolicyViolation.Code)
	})
}
