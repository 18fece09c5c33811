//go:build interop

package differential

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/internal/offsetstopic"
	"github.com/sluice/sluice/kafkawire"
)

// The quorum's epoch, offsets and addresses are each server's own.
func TestDescribeQuorum(t *testing.T) {
	compareVersions(t, kmsg.DescribeQuorum, func(c *Conversation, version int16) {
		request := func(topic string, partitions ...int32) *kmsg.DescribeQuorumRequest {
			req := &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{Topic: topic}}}
			for _, p := range partitions {
				req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.DescribeQuorumRequestTopicPartition{Partition: p})
			}
			return req
		}
		Ask(c.Conn, version, request(kafkawire.MetadataTopic, 0))
		Ask(c.Conn, version, request(kafkawire.MetadataTopic, 1))
		Ask(c.Conn, version, request(kafkawire.MetadataTopic, 0, 0))
		Ask(c.Conn, version, request("other", 0))
		Ask(c.Conn, version, new(kmsg.DescribeQuorumRequest))
	})
}

// noteShown notes what compaction would leave in the offsets topic of the conversation's groups.
func noteShown(c *Conversation) {
	found := Peek(c.Conn, 12, metadataRequest(offsetstopic.Name)).Topics[0]
	t, last := topic{*found.Topic, found.TopicID}, map[string]string{}
	for offset, end := int64(0), int64(1); offset < end; {
		p := &Peek(c.Conn, 12, fetchRequest(t, 0, offset)).Topics[0].Partitions[0]
		next, err := kafkawire.Visible(p, offset, kafkawire.MaxWholeBytes, func(r kafkawire.Record) bool {
			last[string(r.Key)] = harness.DescribeShown(r.Key, r.Value)
			if r.Value == nil {
				delete(last, string(r.Key))
			}
			return true
		})
		if err != nil || p.ErrorCode != 0 {
			c.Fatalf("read the offsets topic: %v, code %d", err, p.ErrorCode)
		}
		offset, end = next, p.HighWatermark
	}
	var ours []string
	for _, shown := range last {
		if strings.HasPrefix(shown, c.Name("")) {
			ours = append(ours, shown)
		}
	}
	slices.Sort(ours)
	c.Note("%s", strings.Join(ours, "\n"))
}

func TestTheOffsetsTopicShowsGroups(t *testing.T) {
	compare(t, func(c *Conversation) {
		events := createTopic(c, "events", 3)
		configureGroup(c, "new")
		a, b, n := newGroupMember(c, "classic", events), newGroupMember(c, "classic", events), newGroupMember(c, "new", events)
		formClassicGroup(a, b)
		n.consumerJoin("n")
		tool := outsider(c, "bare")
		for _, m := range []*groupMember{a, n, tool} {
			m.commit(9, events.partitions(0, 2))
		}
		noteShown(c)
		tool.deleteOffsets(events.partitions(0))
		a.leave(5)
		b.leave(5)
		n.consumerLeave(-1)
		noteShown(c)
		Ask(c.Conn, 2, &kmsg.DeleteGroupsRequest{Groups: []string{a.group, n.group}})
		noteShown(c)
	})
}

func TestANewTopicReachesAllRegexSubscribersAtOnce(t *testing.T) {
	compare(t, func(c *Conversation) {
		configureGroup(c, "group")
		var members []*groupMember
		beat := func(m *groupMember, req *kmsg.ConsumerGroupHeartbeatRequest) (partitions int) {
			req.SubscribedTopicRegex = new("^" + regexp.QuoteMeta(c.Name("p-")) + ".*")
			m.absorb(Peek(c.Conn, 1, req))
			for _, t := range m.assigned {
				partitions += len(t.Partitions)
			}
			return partitions
		}
		for _, id := range []string{"a", "b", "c", "d"} {
			m := newGroupMember(c, "group")
			beat(m, m.consumerJoinRequest(id))
			members = append(members, m)
		}
		createTopic(c, "p-a", 12)
		most, deadline := make([]int, len(members)), time.Now().Add(harness.Patience)
		for slices.Contains(most, 0) && time.Now().Before(deadline) {
			for i, m := range members {
				most[i] = max(most[i], beat(m, m.fullRequest()))
			}
			time.Sleep(50 * time.Millisecond)
		}
		c.Note("the most that each member had: %v", most)
	})
}
