//go:build interop

package differential

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/kafkawire"
)

func deadLetterTopic(c *Conversation, name string, partitions int32, configs ...string) topic {
	created := Peek(c.Conn, 7, createRequest(newTopic(name, partitions, 1, configs...))).Topics[0]
	expect(c, created.ErrorCode, 0)
	return topic{created.Topic, created.TopicID}
}

const takesDeadLetters = "errors.deadletterqueue.group.enable=true"

// noteDeadLetters waits for a partition to have so many. Their order and batches depend on timing.
func noteDeadLetters(c *Conversation, t topic, partition int32, count int) {
	var letters []string
	PeekUntil(c.Conn, 12, fetchRequest(t, partition, 0), func(resp *kmsg.FetchResponse) bool {
		letters = nil
		for b, rest, _ := kafkawire.NextBatch(resp.Topics[0].Partitions[0].RecordBatches); b != nil; b, rest, _ = kafkawire.NextBatch(rest) {
			for r, err := range b.Records(1 << 20) {
				expect(c, err, nil)
				r.Offset, r.Timestamp = 0, min(r.Timestamp, c.began.UnixMilli()-1000)-c.began.UnixMilli()
				letters = append(letters, c.renderer.render(r))
			}
		}
		return len(letters) >= count
	})
	slices.Sort(letters)
	c.Note("%s", strings.Join(letters, "\n"))
}

func TestDeadLetters(t *testing.T) {
	t.Parallel()
	for _, copied := range []bool{false, true} {
		t.Run(fmt.Sprint("copied=", copied), func(t *testing.T) {
			compare(t, func(c *Conversation) {
				jobs, dead := createTopic(c, "jobs", 4), deadLetterTopic(c, deadLetterPrefix+c.Name("jobs"), 2, takesDeadLetters)
				group := shareGroup(c, "group", "share.delivery.count.limit=2",
					"errors.deadletterqueue.topic.name="+dead.name, fmt.Sprint("errors.deadletterqueue.copy.record.enable=", copied))
				produce(c, jobs, 0, compressed(c, plainBatch(c, 4), kafkawire.Zstd))
				produce(c, jobs, 0, kafkawire.BuildBatch(nil, kafkawire.NoProducer,
					kafkawire.Record{Timestamp: c.Past, Value: []byte{}, Headers: []kafkawire.RecordHeader{{Key: "own", Value: []byte("header")}}},
					kafkawire.Record{Timestamp: c.Past, Key: []byte("tombstone")}))
				produce(c, jobs, 3, plainBatch(c, 1))
				w := readyWorker(c, 2, group, "w", jobs)
				w.fetch(500)
				w.ack(span(0, 5, accept, reject, gap, release, reject, release))
				noteDeadLetters(c, dead, 0, 2)
				w.fetch(500)
				w.ack(span(3, 3, release))
				noteDeadLetters(c, dead, 0, 3)

				// The last delivery may also end with its session.
				other := readyWorker(c, 2, group, "other", jobs)
				w.closeSession()
				noteDeadLetters(c, dead, 0, 4)
				other.open(jobs.partitions(0, 3))
				other.fetch(500)
				other.sendAck(alsoAcknowledge(other.ackRequest(), jobs, 3, span(0, 0, reject)))
				noteDeadLetters(c, dead, 1, 1)
				noteLag(c, PeekUntil(c.Conn, 1, shareOffsetsRequest(group, jobs, 0, 3), func(resp *kmsg.DescribeShareGroupOffsetsResponse) bool {
					partitions := resp.Groups[0].Topics[0].Partitions
					return partitions[0].Lag == 0 && partitions[1].Lag == 0
				}))
			})
		})
	}
}
