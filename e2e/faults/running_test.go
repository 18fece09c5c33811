package faults

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/internal/fault"
)

func TestAWaitingConsumerMeetsANewFault(t *testing.T) {
	const longWait = 20 * time.Second
	polling := func(s scene, opts ...kgo.Opt) func() string {
		kafka := s.kafka(append(opts, kgo.ConsumeTopics(s.name), kgo.FetchMaxWait(longWait))...)
		return func() string { return valuesOf(harness.Poll(s, kafka, 1))[0] }
	}
	// meets has the consumer wait in a fetch while the fault is added.
	meets := func(s scene, f fault.Fault, next func() string) {
		s.write("before")
		equal(s, "the first record", next(), "before")
		read := make(chan string, 1)
		go func() {
			defer close(read)
			read <- next()
		}()
		time.Sleep(pause) // If the fetch is late, the test only proves less.
		f.Topic = s.name
		s.survives(f, func() {
			s.write("after")
			equal(s, "the second record", <-read, "after")
		})
	}
	scenes := map[string]func(scene){}
	for _, kind := range []string{"error", "delay"} {
		f := kinds[kind]
		f.Request = "Fetch"
		scenes["franz-go "+kind] = func(s scene) { meets(s, f, polling(s)) }
		scenes["sdk "+kind] = func(s scene) {
			ctx := harness.Context(s)
			consumer := must(s.sdk().NewConsumer(ctx, client.ConsumerConfig{Topics: []string{s.name}, Start: client.StartFirst()}))
			defer consumer.Close()
			meets(s, f, func() string { return string(must(consumer.Next(ctx)).Value) })
		}
	}
	scenes["a share group"] = func(s scene) {
		s.check(s.sdk().AlterGroupConfig(harness.Context(s), s.name, map[string]string{"share.auto.offset.reset": "earliest"}))
		meets(s, fault.Fault{Request: "ShareFetch", Delay: pause, Times: 1}, polling(s, kgo.ShareGroup(s.name)))
	}
	onBothEngines(t, scenes)
}

func TestAForcedRebalanceLetsAMemberCommit(t *testing.T) {
	// commitsOnRevoke commits nowhere else.
	commitsOnRevoke := func(s scene, protocol kgo.Opt) {
		var assigned atomic.Int32
		kafka := s.kafka(protocol, kgo.ConsumerGroup(s.name), kgo.ConsumeTopics(s.name), kgo.HeartbeatInterval(50*time.Millisecond), kgo.DisableAutoCommit(),
			kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, gained map[string][]int32) { assigned.Add(int32(len(gained))) }),
			kgo.OnPartitionsLost(func(context.Context, *kgo.Client, map[string][]int32) {}),
			kgo.OnPartitionsRevoked(func(ctx context.Context, kafka *kgo.Client, _ map[string][]int32) {
				time.Sleep(pause)                       // Some heartbeats pass.
				_ = kafka.CommitUncommittedOffsets(ctx) // The committed offset shows a failure.
			}))
		s.write("x")
		harness.Poll(s, kafka, 1)
		time.Sleep(pause)
		s.add(fault.Fault{Rebalance: true, Group: s.name})
		harness.Eventually(s, "the partition's return", func() bool { return assigned.Load() == 2 })
		equal(s, "the committed offset", s.committed(), 1)
	}
	onBothEngines(t, map[string]func(scene){
		"classic":               func(s scene) { commitsOnRevoke(s, kgo.Balancers(kgo.RangeBalancer())) },
		"the consumer protocol": func(s scene) { commitsOnRevoke(s, kgo.ServerSideBalancer()) },
		"a member with no partitions": func(s scene) {
			beat := &kmsg.ConsumerGroupHeartbeatRequest{
				Group: s.name, RebalanceTimeoutMillis: 30_000, SubscribedTopicNames: []string{"missing"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
			}
			w := s.dial()
			var joined *kmsg.ConsumerGroupHeartbeatResponse
			harness.Eventually(s, "the join", func() bool {
				joined = w.kafka(beat).(*kmsg.ConsumerGroupHeartbeatResponse)
				return joined.ErrorCode == 0
			})
			s.add(fault.Fault{Rebalance: true, Group: s.name})
			beat = &kmsg.ConsumerGroupHeartbeatRequest{Group: s.name, MemberID: *joined.MemberID, MemberEpoch: joined.MemberEpoch, RebalanceTimeoutMillis: -1}
			equal(s, "the answer", w.kafka(beat).(*kmsg.ConsumerGroupHeartbeatResponse).ErrorCode, kerr.FencedMemberEpoch.Code)
		},
	})
}
