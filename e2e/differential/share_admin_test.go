//go:build interop

package differential

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestShareGroupsInOtherGroupAPIs(t *testing.T) {
	compare(t, func(c *Conversation) {
		jobs := createTopic(c, "jobs", 1)
		w := newWorker(c, shareGroup(c, "group"), "w", jobs)
		w.join()
		outsider(c, "classic").commit(8, jobs.partitions(0))
		x := newTransactor(c, "txn")
		tryAll := func() {
			for version := range newest(kmsg.ListGroups) + 1 {
				Ask(c.Conn, version, &kmsg.ListGroupsRequest{})
			}
			for _, filter := range []string{"share", "SHARE", "consumer", "classic"} {
				Ask(c.Conn, 5, &kmsg.ListGroupsRequest{TypesFilter: []string{filter}})
			}
			for _, filter := range []string{"Stable", "empty"} {
				Ask(c.Conn, 5, &kmsg.ListGroupsRequest{StatesFilter: []string{filter}})
			}
			m := outsider(c, "group")
			m.topics = w.topics
			m.describe()
			Ask(c.Conn, 5, &kmsg.DescribeGroupsRequest{Groups: []string{w.group}})
			for _, version := range []int16{8, 9, 10} {
				m.commit(version, jobs.partitions(0))
			}
			for _, version := range []int16{1, 7, 9, 10} {
				m.fetchOffsets(version, jobs.partitions(0))
			}
			m.fetchOffsets(9)
			m.deleteOffsets(jobs.partitions(0))
			x.commitOffsets(5, w.group, 1, jobs.at(0))
			Ask(c.Conn, 9, m.joinRequest())
			m.id, m.epoch = "w", 1
			m.heartbeat(4)
			m.sync()
			m.leave(5)
			m.consumerHeartbeat()
			m.consumerJoin("m")
			m.consumerLeave(-1)
			describeShareGroup(c, w.group)
		}
		tryAll()
		deletion := &kmsg.DeleteGroupsRequest{Groups: []string{w.group}}
		Ask(c.Conn, 2, deletion)
		w.leave()
		tryAll()
		Ask(c.Conn, 2, deletion)
		Ask(c.Conn, 2, deletion)
		describeShareGroup(c, w.group)
		describeQueue(c, w.group)
		outsider(c, "group").commit(8, jobs.partitions(0))
	})
}

func TestOtherGroupsInShareAPIs(t *testing.T) {
	compare(t, func(c *Conversation) {
		jobs := createTopic(c, "jobs", 1)
		outsider(c, "offsets").commit(8, jobs.partitions(0))
		formClassicGroup(newGroupMember(c, "classic", jobs))
		newGroupMember(c, "consumer", jobs).consumerJoin("m")
		for _, name := range []string{"offsets", "classic", "consumer"} {
			w := newWorker(c, c.Name(name), "w", jobs)
			w.heartbeat(w.fullRequest())
			w.leave()
			describeShareGroup(c, w.group)
			describeQueue(c, w.group)
			Ask(c.Conn, 1, shareOffsetsRequest(w.group, jobs, 0))
			Ask(c.Conn, 0, moveRequest(w.group, jobs, 0, 0))
			Ask(c.Conn, 0, deleteShareOffsetsRequest(w.group, jobs))
		}
	})
}

// Type 2, with which brokers look for a share partition's coordinator, does not take a group's name.
func TestFindShareCoordinator(t *testing.T) {
	compareVersions(t, kmsg.FindCoordinator, func(c *Conversation, version int16) {
		w := newWorker(c, shareGroup(c, "group"), "w", createTopic(c, "jobs", 1))
		w.join()
		Ask(c.Conn, version, &kmsg.FindCoordinatorRequest{CoordinatorKey: w.group, CoordinatorKeys: []string{w.group}})
		for _, key := range unlessInTenant(w.group) {
			Ask(c.Conn, version, &kmsg.FindCoordinatorRequest{CoordinatorType: 2, CoordinatorKey: key, CoordinatorKeys: []string{key}})
		}
	})
}

func TestShareGroupConfigs(t *testing.T) {
	compare(t, func(c *Conversation) {
		group := groupResource(c.Name("group"))
		for _, config := range [][]string{
			{"share.session.timeout.ms", "44999", "45000", "60000", "60001", "soon"},
			{"share.heartbeat.interval.ms", "4999", "5000", "15000", "15001"},
			{"share.assignment.interval.ms", "-1", "0", "15000", "15001"},
			{"share.record.lock.duration.ms", "999", "14999", "15000", "60000", "60001"},
			{"share.delivery.count.limit", "1", "2", "10", "11"},
			{"share.partition.max.record.locks", "99", "100", "4000", "4001"},
			{"share.isolation.level", "read_committed", "read_uncommitted", "READ_COMMITTED", ""},
			{"share.renew.acknowledge.enable", "false", "TRUE", "no"},
			{
				"share.auto.offset.reset", "earliest", "latest", "none", "EARLIEST", " earliest ", "", "by_duration", "by_duration:",
				"by_duration:PT1H", "by_duration:P2DT3H4M5.5S", "by_duration:pt5m", "by_duration:PT0S", "by_duration:-PT1H", "by_duration:PT-1H",
				"by_duration:P1M", "by_duration:P1W", "by_duration:1h", "by_duration:P", "by_duration:PT", "by_duration:PT1H-5M", "by_duration:PT1,5S",
			},
			{"errors.deadletterqueue.topic.name", "dlq.jobs", "", "__jobs"},
			{"errors.deadletterqueue.copy.record.enable", "true", "1"},
		} {
			name := config[0]
			describeConfigs(c, group, name)
			for _, value := range config[1:] {
				editConfigs(c, group, opSet, name+"="+value)
				describeConfigs(c, group, name)
			}
			editConfigs(c, group, opDelete, name)
		}
	})
}

func TestDescribeShareGroupOffsets(t *testing.T) {
	compareVersions(t, kmsg.DescribeShareGroupOffsets, func(c *Conversation, version int16) {
		jobs, unread, group := filled(c, "jobs", 2), createTopic(c, "unread", 1), shareGroup(c, "group")
		introduce(c, jobs, unread)
		look := func() { Ask(c.Conn, version, shareOffsetsRequest(group, jobs, 0, 1)) }
		look()
		w := newWorker(c, group, "w", jobs)
		w.join()
		look()
		w.open(jobs.partitions(0))
		produce(c, jobs, 0, plainBatch(c, 6))
		w.fetch(500)
		for i, v := range []verdict{span(4, 5, accept), span(7, 7, reject), span(8, 8, release), span(0, 1, accept), span(2, 3, accept), span(6, 6, accept)} {
			w.ack(v)
			// Kafka stores its start with the next change after the one that moved it.
			w.ack(span(int64(9+i), int64(9+i), release))
			look()
		}
		produce(c, jobs, 0, plainBatch(c, 2))
		none := allShareOffsetsRequest(group)
		none.Groups[0].Topics = []kmsg.DescribeShareGroupOffsetsRequestGroupTopic{}
		for _, req := range []*kmsg.DescribeShareGroupOffsetsRequest{
			allShareOffsetsRequest(group, c.Name("missing")), allShareOffsetsRequest(), allShareOffsetsRequest(""), none,
			shareOffsetsRequest(group, unread, 0), shareOffsetsRequest(group, missingTopic(c), 0),
		} {
			Ask(c.Conn, version, req)
		}
	})
}

func TestAlterShareGroupOffsets(t *testing.T) {
	compareVersions(t, kmsg.AlterShareGroupOffsets, func(c *Conversation, version int16) {
		jobs, group := filled(c, "jobs", 2), shareGroup(c, "group")
		move := func(req *kmsg.AlterShareGroupOffsetsRequest) {
			Ask(c.Conn, version, req)
			describeQueue(c, group)
		}
		move(moveRequest(group, jobs, 4, 0))
		describeShareGroup(c, group)
		w := readyWorker(c, 2, group, "w", jobs)
		w.fetch(500)
		w.ack(span(4, 5, release), span(6, 8, accept))
		move(moveRequest(group, jobs, 0, 0))
		w.closeSession()
		w.leave()

		move(moveRequest(group, jobs, 1, 0, 1, 2))
		move(moveRequest(group, missingTopic(c), 0, 0))
		move(&kmsg.AlterShareGroupOffsetsRequest{GroupID: group})
		move(moveRequest("", jobs, 0, 0))
		move(moveRequest(group, jobs, 9, 1))
		move(moveRequest(group, jobs, -1, 1))
	})
}

func TestDeleteShareGroupOffsets(t *testing.T) {
	compareVersions(t, kmsg.DeleteShareGroupOffsets, func(c *Conversation, version int16) {
		jobs, chores, unread := filled(c, "jobs", 2), filled(c, "chores", 1), createTopic(c, "unread", 1)
		introduce(c, jobs, chores, unread)
		group := shareGroup(c, "group")
		forget := func(group string, topics ...topic) {
			Ask(c.Conn, version, deleteShareOffsetsRequest(group, topics...))
			describeQueue(c, group)
		}
		forget(group, jobs)
		Peek(c.Conn, 0, moveRequest(group, jobs, 4, 0, 1))
		Peek(c.Conn, 0, moveRequest(group, chores, 2, 0))
		w := newWorker(c, group, "w", jobs)
		w.join()
		forget(group, chores)
		w.leave()
		forget(group)
		forget("", jobs)
		forget(group, jobs, unread, missingTopic(c))
		forget(group, jobs)
		forget(group, chores)
		describeShareGroup(c, group)
		readyWorker(c, 2, group, "w", jobs).fetch(500)
	})
}

func TestDeletedShareGroupsStartAfresh(t *testing.T) {
	compare(t, func(c *Conversation) {
		jobs, group := filled(c, "jobs", 1), shareGroup(c, "group")
		Peek(c.Conn, 0, moveRequest(group, jobs, 4, 0))
		Ask(c.Conn, 2, &kmsg.DeleteGroupsRequest{Groups: []string{group}})
		Ask(c.Conn, 1, shareOffsetsRequest(group, jobs, 0))
		describeConfigs(c, groupResource(group), "share.auto.offset.reset")
		readyWorker(c, 2, group, "w", jobs).fetch(500)
	})
}
