package native

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	wire "github.com/sluice/sluice/nativewire"
)

const quickRefresh = 100 * time.Millisecond

func (s scene) topicWith(suffix string, values ...string) {
	s.server.CreateTopic(s, s.name+suffix, 1)
	fill(s.T, s.sdk, s.name+suffix, 0, values...)
}

func patternFollowsTopics(s scene) {
	s.topicWith("-a", "before the start")
	s.topicWith("-ab", "no whole match")
	config := client.ConsumerConfig{TopicPattern: s.name + "-|" + s.name + "-[a-z]", RefreshInterval: quickRefresh, Start: client.StartEnd()}
	told := s.watch(&config)
	consumer := s.consumer(config)
	told.await("assigned 1")
	s.topicWith("-b", "first life")
	s.expect(consumer, "first life")
	check(s.T, s.sdk.DeleteTopic(harness.Context(s), s.name+"-b"))
	told.await("assigned 1", "assigned 1", "lost 1")
	equal(s.T, consumer.Assignment(), []client.TopicPartition{{Topic: s.name + "-a"}})
	s.topicWith("-b", "second life")
	s.expect(consumer, "second life")

	_, err := s.sdk.NewConsumer(harness.Context(s), client.ConsumerConfig{TopicPattern: "("})
	failsWith(s.T, err, client.ErrInvalid)
}

// A topic is hidden while its user lacks the right to describe it, or from a broker that is catching up.
func patternResumesATopicThatComesIntoView(s scene) {
	s.create(1, 2)
	var hidden atomic.Bool
	c := s.dial(client.Config{Addresses: []string{relay(s.T, s.server.Addr, func() fault {
		return func(req wire.Request, forward func() wire.Response) wire.Response {
			if _, ok := req.(*wire.ListTopics); ok && hidden.Load() {
				return &wire.Topics{}
			}
			if _, ok := req.(*wire.DescribeTopic); ok && hidden.Load() {
				return wire.Errorf(wire.CodeUnknownTopicOrPartition, "hidden")
			}
			return forward()
		}
	})}})
	config := client.ConsumerConfig{TopicPattern: s.name, RefreshInterval: quickRefresh, Name: s.name, Commit: client.CommitEachRecord()}
	consumer := newConsumer(s.T, c, config)
	s.expect(consumer, "0", "1")
	s.expectNothing(consumer)
	hidden.Store(true)
	s.awaitAssignment(consumer, 0)
	fill(s.T, s.sdk, s.name, 0, "new")
	hidden.Store(false)
	s.expect(consumer, "new")
}

func patternBesideAKafkaMember(s scene) {
	config := client.ConsumerConfig{TopicPattern: s.name + "-.*", RefreshInterval: quickRefresh, Group: s.name}
	s.watch(&config)
	consumer := s.consumer(config) // Nothing matches yet.
	s.server.CreateTopic(s, s.name+"-a", 2)
	s.awaitAssignment(consumer, 2)
	kafka := s.kafkaMember(kgo.ConsumeRegex(), kgo.ConsumeTopics("^"+s.name+"-a$"))
	s.awaitAssignment(consumer, 1)
	mine := consumer.Assignment()[0].Partition
	fill(s.T, s.sdk, s.name+"-a", mine, "native")
	fill(s.T, s.sdk, s.name+"-a", 1-mine, "kafka")
	s.expect(consumer, "native")
	equal(s.T, string(harness.Poll(s, kafka, 1)[0].Value), "kafka")
	kafka.Close()

	s.topicWith("-b", "later")
	check(s.T, s.sdk.DeleteTopic(harness.Context(s), s.name+"-a"))
	harness.Eventually(s, "only the later topic to be held", func() bool {
		_, _ = consumer.NextWithin(harness.Context(s), 0) // A partition is given up once its delivery is handled.
		held := consumer.Assignment()
		offset, ok := consumer.LastConsumedOffset(client.TopicPartition{Topic: s.name + "-b"})
		return len(held) == 1 && ok && offset == 0
	})
}

func queueFollowsAPattern(s scene) {
	ctx := harness.Context(s)
	check(s.T, s.sdk.AlterGroupConfig(ctx, s.name, map[string]string{"share.auto.offset.reset": "earliest"}))
	q, err := s.sdk.NewQueue(ctx, client.QueueConfig{Group: s.name, TopicPattern: s.name + "-.*", RefreshInterval: quickRefresh})
	check(s.T, err)
	for _, suffix := range []string{"-a", "-b"} {
		s.topicWith(suffix, "job"+suffix)
		jobs{t: s.T}.finishNext(q, "job"+suffix, 1)
		check(s.T, s.sdk.DeleteTopic(ctx, s.name+suffix))
		time.Sleep(3 * quickRefresh) // The queue is to go through having no topic.
	}
	check(s.T, q.Close())
}

func TestAPatternSeesOnlyItsTenantsOrdinaryTopics(t *testing.T) {
	t.Parallel()
	server, _ := harness.StartWithTenants(t, harness.Options{}, "acme", "globex")
	var s scene
	for _, tenant := range []string{"globex", "acme"} {
		s = scene{T: t, server: server}
		s.sdk = s.dial(client.Config{User: tenant, Password: "secret"})
		fill(t, s.sdk, "__private", 0, "internal")
		fill(t, s.sdk, "of-"+tenant, 0, tenant)
	}
	for _, config := range []client.ConsumerConfig{{TopicPattern: ".*"}, {TopicPattern: "^(of|__).*$", Group: "g"}} {
		consumer := s.consumer(config)
		s.expect(consumer, "acme")
		equal(t, consumer.Assignment(), []client.TopicPartition{{Topic: "of-acme"}})
	}
}
