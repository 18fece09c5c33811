package faults

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/internal/fault"
)

const pause = 300 * time.Millisecond

// kinds are the faults that a client must get past by itself.
var kinds = map[string]fault.Fault{
	"error":      {Error: "NOT_LEADER_OR_FOLLOWER", Times: 3},
	"delay":      {Delay: pause, Times: 1},
	"disconnect": {Disconnect: true, Times: 2},
	"lost reply": {LoseReply: true, Times: 2},
	"throttle":   {Throttle: pause, Times: 1},
}

// survives runs work under a fault, which must have had all its hits, and have cost any wait that it asks for.
func (s scene) survives(f fault.Fault, work func()) {
	s.Helper()
	id, start := s.add(f), time.Now()
	work()
	equal(s, "hits", s.hits(id), f.Times)
	if took := time.Since(start); took < f.Delay+f.Throttle {
		s.Fatalf("the work took only %v", took)
	}
}

// The records fill many batches, so that some are pipelined behind the one that is hit.
var payload = []byte(strings.Repeat("x", 400))

func (s scene) produceWithKafka(values []string) {
	kafka := s.kafka(kgo.ProducerBatchMaxBytes(1024), kgo.ProducerBatchCompression(kgo.NoCompression()))
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Key: payload, Value: []byte(value)})
	}
	s.check(kafka.ProduceSync(harness.Context(s), records...).FirstErr())
}

func (s scene) produceWithSDK(values []string) {
	ctx := harness.Context(s)
	producer := must(s.sdk().NewProducer(ctx, client.ProducerConfig{MaxBatchBytes: 1024}))
	for _, value := range values {
		s.check(producer.SendAsync(ctx, client.Message{Topic: s.name, Key: payload, Value: []byte(value)}, nil))
	}
	s.check(producer.Flush(ctx))
	s.check(producer.Close())
}

func (s scene) consumeWithKafka(n int) []string {
	return valuesOf(harness.Poll(s, s.kafka(kgo.ConsumeTopics(s.name)), n))
}

func (s scene) consumeWithSDK(n int) (values []string) {
	ctx := harness.Context(s)
	consumer := must(s.sdk().NewConsumer(ctx, client.ConsumerConfig{Topics: []string{s.name}, Start: client.StartFirst()}))
	defer consumer.Close()
	for range n {
		values = append(values, string(must(consumer.Next(ctx)).Value))
	}
	return values
}

func TestProducersStoreEachRecordOnceAndInOrder(t *testing.T) {
	scenes := map[string]func(scene){}
	for kind, f := range kinds {
		for name, produce := range map[string]func(scene, []string){"franz-go": scene.produceWithKafka, "sdk": scene.produceWithSDK} {
			scenes[name+" "+kind] = func(s scene) {
				f := f
				f.Request, f.Topic = "Produce", s.name
				s.survives(f, func() { produce(s, counting(20)) })
				equal(s, "the topic", s.stored(), counting(20))
			}
		}
	}
	onBothEngines(t, scenes)
}

func TestConsumersReadEachRecordOnce(t *testing.T) {
	scenes := map[string]func(scene){}
	for kind, f := range kinds {
		if f.LoseReply {
			continue
		}
		for name, consume := range map[string]func(scene, int) []string{"franz-go": scene.consumeWithKafka, "sdk": scene.consumeWithSDK} {
			scenes[name+" "+kind] = func(s scene) {
				s.write(counting(3)...)
				f := f
				f.Request, f.Topic = "Fetch", s.name
				s.survives(f, func() { equal(s, "the records", consume(s, 3), counting(3)) })
			}
		}
	}
	scenes["a fetch session under way"] = func(s scene) {
		kafka := s.kafka(kgo.ConsumeTopics(s.name), kgo.FetchMaxWait(20*time.Millisecond))
		s.write("before")
		harness.Poll(s, kafka, 1)
		s.awaitHits(s.add(fault.Fault{Request: "Fetch", Topic: s.name, Error: "LEADER_NOT_AVAILABLE", Times: 2}), 2)
		s.write("after")
		equal(s, "the records", valuesOf(harness.Poll(s, kafka, 1)), "[after]")
	}
	onBothEngines(t, scenes)
}

// member joins the scene's group with franz-go, and polls until the test ends. It counts the records that it has committed.
func (s scene) member(opts ...kgo.Opt) (*kgo.Client, *atomic.Int64) {
	kafka := s.kafka(append(opts, kgo.ConsumerGroup(s.name), kgo.ConsumeTopics(s.name), kgo.HeartbeatInterval(50*time.Millisecond))...)
	committed := new(atomic.Int64)
	go func() {
		for s.Context().Err() == nil {
			records := kafka.PollFetches(s.Context()).Records()
			if len(records) > 0 && kafka.CommitRecords(s.Context(), records...) == nil {
				committed.Add(int64(len(records)))
			}
		}
	}()
	return kafka, committed
}

func (s scene) groupEpoch() int32 {
	return must(kadm.NewClient(s.manager).DescribeConsumerGroups(harness.Context(s), s.name))[s.name].Epoch
}

func (s scene) awaitCommitOf(value string) {
	s.Helper()
	s.write(value)
	end := s.end(s.name)
	harness.Eventually(s, "the commit", func() bool { return s.committed() == end })
}

// rebalances forces a rebalance of a group with the consumer protocol, which must then go on.
func (s scene) rebalances() {
	s.awaitCommitOf("before")
	before := s.groupEpoch()
	s.awaitHits(s.add(fault.Fault{Rebalance: true, Group: s.name}), 1)
	harness.Eventually(s, "a new epoch", func() bool { return s.groupEpoch() > before })
	s.awaitCommitOf("after")
}

func TestRebalances(t *testing.T) {
	onBothEngines(t, map[string]func(scene){
		"a classic follower": func(s scene) {
			// The leader has another client id, so the follower is the one that is hit.
			leader := s.server.Kafka(s, kgo.ConsumerGroup(s.name), kgo.ConsumeTopics(s.name), kgo.HeartbeatInterval(50*time.Millisecond), kgo.Balancers(kgo.RangeBalancer()))
			generation := func(c *kgo.Client) int32 {
				_, generation := c.GroupMetadata()
				return generation
			}
			harness.Eventually(s, "the leader", func() bool { return generation(leader) > 0 })
			follower, _ := s.member(kgo.Balancers(kgo.RangeBalancer()))
			for range 2 {
				harness.Eventually(s, "both members", func() bool { return generation(follower) > 0 && generation(follower) == generation(leader) })
				before := generation(leader)
				s.add(fault.Fault{Rebalance: true, Group: s.name})
				harness.Eventually(s, "the next generation", func() bool { return generation(leader) > before && generation(follower) > before })
			}
		},
		"the consumer protocol": func(s scene) {
			s.member(kgo.ServerSideBalancer())
			s.rebalances()
		},
		"the sdk": func(s scene) {
			consumer := must(s.sdk().NewConsumer(harness.Context(s), client.ConsumerConfig{Topics: []string{s.name}, Group: s.name}))
			s.Cleanup(func() { consumer.Close() })
			go func() {
				for s.Context().Err() == nil {
					if record, err := consumer.Next(s.Context()); err == nil {
						_ = consumer.Commit(s.Context(), record) // What a rebalance takes away comes again.
					}
				}
			}()
			s.rebalances()
		},
	})
}

func TestCoordinatorsAreAskedAgain(t *testing.T) {
	// spent runs work under two errors for each of the requests, and waits for all of them to have been seen.
	spent := func(s scene, failure string, requests string, work func()) {
		var ids []string
		for request := range strings.FieldsSeq(requests) {
			ids = append(ids, s.add(fault.Fault{Request: request, Error: failure, Times: 2}))
		}
		work()
		for _, id := range ids {
			s.awaitHits(id, 2)
		}
	}
	onBothEngines(t, map[string]func(scene){
		"a classic group": func(s scene) {
			spent(s, "COORDINATOR_NOT_AVAILABLE", "FindCoordinator JoinGroup SyncGroup Heartbeat OffsetFetch OffsetCommit", func() {
				s.member()
				s.awaitCommitOf("x")
			})
		},
		"the consumer protocol": func(s scene) {
			spent(s, "NOT_COORDINATOR", "ConsumerGroupHeartbeat", func() {
				s.member(kgo.ServerSideBalancer())
				s.awaitCommitOf("x")
			})
		},
		"metadata": func(s scene) {
			s.survives(fault.Fault{Request: "Metadata", Topic: s.name, Error: "LEADER_NOT_AVAILABLE", Times: 2}, func() { s.produceWithKafka(counting(1)) })
		},
		"a transaction": func(s scene) {
			spent(s, "COORDINATOR_LOAD_IN_PROGRESS", "InitProducerId EndTxn", func() {
				kafka := s.kafka(kgo.TransactionalID(s.name))
				s.check(kafka.BeginTransaction())
				s.check(kafka.ProduceSync(harness.Context(s), &kgo.Record{Value: []byte("x")}).FirstErr())
				s.check(kafka.EndTransaction(harness.Context(s), kgo.TryCommit))
			})
			reader := s.kafka(kgo.ConsumeTopics(s.name), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
			equal(s, "the records", valuesOf(harness.Poll(s, reader, 1)), "[x]")
		},
		"a transaction of the sdk": func(s scene) {
			ctx := harness.Context(s)
			lost := s.add(fault.Fault{Request: "EndTransaction", LoseReply: true, Times: 1})
			spent(s, "NOT_COORDINATOR", "InitProducer EnrolPartitions", func() {
				producer := must(s.sdk().NewProducer(ctx, client.ProducerConfig{TransactionalID: s.name}))
				s.check(producer.Transact(ctx, func() error {
					return producer.SendAsync(ctx, client.Message{Topic: s.name, Value: []byte("x")}, nil)
				}))
			})
			equal(s, "lost replies", s.hits(lost), 1)
			equal(s, "the records", s.consumeWithSDK(1), "[x]")
		},
	})
}

func TestShareGroups(t *testing.T) {
	earliest := func(s scene) {
		s.check(s.sdk().AlterGroupConfig(harness.Context(s), s.name, map[string]string{"share.auto.offset.reset": "earliest"}))
	}
	onBothEngines(t, map[string]func(scene){
		"franz-go": func(s scene) {
			earliest(s)
			kafka := s.kafka(kgo.ShareGroup(s.name), kgo.ConsumeTopics(s.name), kgo.FetchMaxWait(20*time.Millisecond))
			for _, f := range []fault.Fault{
				{Request: "ShareGroupHeartbeat", Error: "NOT_COORDINATOR", Times: 2},
				{Request: "ShareFetch", Topic: s.name, Error: "NOT_LEADER_OR_FOLLOWER", Times: 3},
				{Request: "ShareFetch", Error: "SHARE_SESSION_NOT_FOUND", Times: 1},
			} {
				id := s.add(f)
				harness.Eventually(s, "the hits of "+f.Effect(), func() bool {
					ctx, cancel := context.WithTimeout(s.Context(), 20*time.Millisecond)
					defer cancel()
					kafka.PollFetches(ctx)
					return s.hits(id) == f.Times
				})
				s.write(f.Effect())
				harness.Eventually(s, "the record after "+f.Effect(), func() bool {
					return slices.Contains(valuesOf(kafka.PollFetches(harness.Context(s)).Records()), f.Effect())
				})
			}
			describe := func() kadm.DescribedShareGroup {
				return must(kadm.NewClient(s.manager).DescribeShareGroups(harness.Context(s), s.name))[s.name]
			}
			before := describe().GroupEpoch
			s.add(fault.Fault{Rebalance: true})
			harness.Eventually(s, "the member's return", func() bool {
				group := describe()
				return group.GroupEpoch > before && len(group.Members) == 1
			})
		},
		"the sdk": func(s scene) {
			earliest(s)
			s.write("x")
			ctx := harness.Context(s)
			s.survives(fault.Fault{Request: "TakeJobs", Topic: s.name, Error: "NOT_LEADER_OR_FOLLOWER", Times: 2}, func() {
				queue := must(s.sdk().NewQueue(ctx, client.QueueConfig{Group: s.name, Topics: []string{s.name}}))
				defer queue.Close()
				job := must(queue.Take(ctx))
				equal(s, "deliveries", job.DeliveryCount, 1)
				s.survives(fault.Fault{Request: "SettleJobs", Throttle: pause, Times: 1}, func() { s.check(job.Finish(ctx)) })
			})
		},
	})
}

func TestErrorsThatAreNotRetriedReachTheProgram(t *testing.T) {
	onBothEngines(t, map[string]func(scene){
		"both clients": func(s scene) {
			ctx := harness.Context(s)
			id := s.add(fault.Fault{Request: "Produce", Error: "TOPIC_AUTHORIZATION_FAILED"})
			kafkaErr := s.kafka().ProduceSync(ctx, &kgo.Record{}).FirstErr()
			_, sdkErr := must(s.sdk().NewProducer(ctx, client.ProducerConfig{})).Send(ctx, client.Message{Topic: s.name})
			if !errors.Is(kafkaErr, kerr.TopicAuthorizationFailed) || !errors.Is(sdkErr, client.ErrUnauthorized) {
				s.Fatalf("the errors are %v and %v", kafkaErr, sdkErr)
			}
			equal(s, "hits and records", []any{s.hits(id), s.end(s.name)}, "[2 0]")
		},
	})
}
