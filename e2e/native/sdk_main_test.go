package native

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
)

// sdkEngines start a server each, whose groups rebalance quickly.
var sdkEngines = map[string]func(*testing.T) *harness.Server{
	"embedded": func(t *testing.T) *harness.Server {
		return harness.Start(t, harness.Options{Env: []string{"SLUICE_GROUPS_CONSUMER_HEARTBEAT_INTERVAL=50ms", "SLUICE_GROUPS_SHARE_HEARTBEAT_INTERVAL=100ms"}})
	},
	"proxy": func(t *testing.T) *harness.Server {
		cluster, err := kfake.NewCluster(kfake.NumBrokers(3), kfake.BrokerConfigs(map[string]string{
			"group.consumer.heartbeat.interval.ms": "50", "group.share.heartbeat.interval.ms": "100",
		}))
		check(t, err)
		t.Cleanup(cluster.Close)
		return harness.Start(t, harness.Options{Args: []string{"--upstream", strings.Join(cluster.ListenAddrs(), ",")}})
	},
}

// scene is one case's share of a server: a name for its topic and its group.
type scene struct {
	*testing.T
	server *harness.Server
	sdk    *client.Client
	name   string
}

var sceneNames atomic.Int64

func TestTheSDKOnEachEngine(t *testing.T) {
	t.Parallel()
	cases := map[string]func(scene){
		"codecs": codecsShrinkWhatKafkaClientsRead, "compressed retries": compressedBatchesAreStoredOnce,
		"compressed transactions": compressedTransactions, "partitioner": partitionerFailsOnlyItsRecord,
		"callbacks": callbacksFollowARebalance, "lost": fencedMemberIsToldOfItsLoss, "seek when assigned": seekAndPauseWhenAssigned,
		"pause": pauseHoldsBackOnlyItsPartition, "paused member": pausedMemberKeepsItsPartitions,
		"seek": seekGoesToEachKindOfStart, "seek and commits": seekIsStored, "random moves": randomPausesAndSeeks,
		"pattern": patternFollowsTopics, "pattern in a group": patternBesideAKafkaMember, "pattern of a queue": queueFollowsAPattern,
		"hooks": hooksAccountForEverything, "seek and aborts": abortedReplayIsDeliveredAgain, "seek and the end": emptyReadAfterASeekIsNotTheEnd,
		"stuck callback": callbackCannotHoldUpTheEnd, "pattern and offsets": patternResumesATopicThatComesIntoView, "added partitions": partitionerLearnsOfNewPartitions,
	}
	engines := map[string]func(*testing.T){}
	for engine, launch := range sdkEngines {
		engines[engine] = func(t *testing.T) {
			server, bound := launch(t), map[string]func(*testing.T){}
			for name, run := range cases {
				bound[name] = func(t *testing.T) { run(newScene(t, server)) }
			}
			runAtOnce(t, bound)
		}
	}
	runAtOnce(t, engines)
}

func newScene(t *testing.T, server *harness.Server) scene {
	return scene{T: t, server: server, sdk: dial(t, server.Addr), name: fmt.Sprintf("scene%03d", sceneNames.Add(1))}
}

// create makes the scene's topic, with the numbers below n in each partition.
func (s scene) create(partitions uint32, n int) {
	s.server.CreateTopic(s, s.name, int32(partitions))
	for partition := range partitions {
		fill(s.T, s.sdk, s.name, partition, numbers(0, n)...)
	}
}

func (s scene) partition(n uint32) client.TopicPartition {
	return client.TopicPartition{Topic: s.name, Partition: n}
}

// consumer reads the scene's topic unless config has a pattern.
func (s scene) consumer(config client.ConsumerConfig) *client.Consumer {
	if config.TopicPattern == "" {
		config.Topics = []string{s.name}
	}
	return newConsumer(s.T, s.sdk, config)
}

func (s scene) dial(config client.Config) *client.Client {
	if config.Addresses == nil {
		config.Addresses = []string{s.server.Addr}
	}
	c, err := client.Dial(harness.Context(s), config)
	check(s.T, err)
	s.Cleanup(c.Close)
	return c
}

func (s scene) expect(consumer *client.Consumer, values ...string) {
	s.Helper()
	equal(s.T, valuesOf(take(s.T, consumer, len(values))), values)
}

func (s scene) expectNothing(consumer *client.Consumer) {
	s.Helper()
	_, err := consumer.NextWithin(harness.Context(s), 150*time.Millisecond)
	failsWith(s.T, err, client.ErrTimeout)
}

func (s scene) stored() map[client.TopicPartition]uint64 {
	s.Helper()
	offsets, err := s.sdk.DescribeGroup(harness.Context(s), s.name)
	check(s.T, err)
	return offsets
}

func (s scene) awaitAssignment(consumer *client.Consumer, partitions int) {
	s.Helper()
	harness.Eventually(s, fmt.Sprint(partitions, " partitions to be held"), func() bool { return len(consumer.Assignment()) == partitions })
}
