//go:build interop

package proxy

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice/sluice/e2e/harness"
)

// spreadTopic makes a topic with three partitions, each with its own leader.
func (k kafka) spreadTopic(t *testing.T) string {
	topic := unique("topic")
	_, err := k.admin.CreateTopic(harness.Context(t), 3, 3, nil, topic)
	check(t, err)
	harness.Eventually(t, "three leaders", func() bool {
		leaders := map[int32]bool{}
		for _, p := range k.describe(t, topic) {
			leaders[p.Leader] = true
		}
		return len(leaders) == 3 && !leaders[-1]
	})
	return topic
}

func TestQuickShareGroupsOnKafka(t *testing.T) {
	k := sharedKafka(t)
	b := k.backend(t)
	equal(t, "what is offered", offeredForShareGroups(t, b.Addr), 8)
	testShareGroups(t, b, k.spreadTopic)

	t.Run("an expired lock reaches a waiting worker", func(t *testing.T) {
		t.Parallel()
		q := newQueue(t, b, k.spreadTopic(t))
		q.configure("share.record.lock.duration.ms", "2000")
		w := q.join()
		q.add(2)
		equal(t, "the job", w.take(1), []job{{2, 0, 1}})
		equal(t, "the job again", w.fetch(w.request(forever)), []job{{2, 0, 2}})
	})
}

func TestShareGroupsThroughARestart(t *testing.T) {
	k := sharedKafka(t)
	q := newQueue(t, k.backend(t), k.spreadTopic(t))
	q.configure("share.record.lock.duration.ms", "15000")
	c := startCrew(q, bothAcquireModes...)
	c.feed(300)
	check(t, k.Brokers[1].Stop(harness.Context(t)))
	c.feed(300)
	check(t, k.Brokers[1].Start(t.Context()))
	harness.Eventually(t, "the broker to lead again", func() bool {
		_, err := k.admin.ElectLeaders(harness.Context(t), kadm.ElectPreferredReplica, nil)
		topics, listErr := k.admin.ListTopicsWithInternal(harness.Context(t))
		settled := err == nil && listErr == nil
		topics.EachPartition(func(p kadm.PartitionDetail) { settled = settled && p.Leader == p.Replicas[0] })
		return settled
	})
	c.feed(300)
	harness.Eventually(t, "every record to be acknowledged", func() bool {
		lags := q.lags()
		return len(lags) == 3 && lags[0] == 0 && lags[1] == 0 && lags[2] == 0
	})
}
