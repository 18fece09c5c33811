//go:build interop

package clients

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/oracle"
	"github.com/sluice/sluice/internal/fault"
)

// TestFaults has the Java client and librdkafka get past each kind of injected fault.
func TestFaults(t *testing.T) {
	t.Run("embedded", func(t *testing.T) { withFaults(t, nil) })
	t.Run("proxy", func(t *testing.T) {
		withFaults(t, []string{"--upstream", oracle.Start(t, oracle.Options{}).Bootstrap()})
	})
}

func withFaults(t *testing.T, args []string) {
	// No fault hits the test's own clients.
	server := target{
		Server: harness.Start(t, harness.Options{Args: args, Env: []string{"SLUICE_ALLOW_FAULTS=true"}}),
		opts:   []kgo.Opt{kgo.ClientID(fault.ManagerID)},
	}
	run := func(c client, name string, play func(*scenario)) {
		t.Run(c.name+"/"+name, func(t *testing.T) {
			s := newScenario(t, server, c, c.name+"-"+name)
			check(t, fault.Clear(harness.Context(t), s.kafka(), ""))
			play(s)
		})
	}
	for _, c := range clients {
		if !strings.HasPrefix(c.name, "java-4.4") && !strings.HasPrefix(c.name, "confluent-kafka") {
			continue
		}
		run(c, "consumer", (*scenario).consumeUnderFaults)
		if !c.kip848 {
			run(c, "producer", (*scenario).produceUnderFaults)
			run(c, "transactions", (*scenario).transactUnderFaults)
		}
	}
	for _, c := range shareClients {
		run(c, "queue", (*scenario).workUnderFaults)
	}
}

func (s *scenario) inject(faults ...fault.Fault) {
	manager := s.kafka()
	for _, f := range faults {
		_, err := fault.Add(harness.Context(s), manager, f)
		check(s.T, err)
	}
}

// faultsAreSpent waits until every fault has had all its hits.
func (s *scenario) faultsAreSpent() {
	s.Helper()
	manager := s.kafka()
	becomes(s.T, "the faults with hits left", 0, func() int {
		faults, err := fault.List(harness.Context(s), manager)
		check(s.T, err)
		return len(slices.DeleteFunc(faults, fault.Fault.Spent))
	})
}

// produceUnderFaults also loses a reply, after which only an idempotent producer has no duplicate.
func (s *scenario) produceUnderFaults() {
	s.inject(
		fault.Fault{Request: "Metadata", Topic: s.topic, Error: "LEADER_NOT_AVAILABLE", Times: 1},
		fault.Fault{Request: "Produce", Topic: s.topic, Error: "NOT_LEADER_OR_FOLLOWER", Times: 3},
		fault.Fault{Request: "Produce", Disconnect: true, Times: 1},
		fault.Fault{Request: "Produce", LoseReply: true, Delay: 200 * time.Millisecond, Times: 1},
		fault.Fault{Request: "Produce", Throttle: 200 * time.Millisecond, Times: 2},
	)
	s.start("produce", s.topic).wait()
	s.faultsAreSpent()
	copies := int64(1)
	if s.client.name == "confluent-kafka" { // librdkafka is not idempotent by default.
		copies = 2
	}
	becomes(s.T, "the ends of the partitions", []int64{copies, 1, 1, 1, 1}, func() (ends []int64) {
		listed, err := s.admin.ListEndOffsets(harness.Context(s), s.topic)
		check(s.T, err)
		for partition := range int32(len(codecs)) {
			ends = append(ends, listed[s.topic][partition].Offset)
		}
		return ends
	})
}

func (s *scenario) transactUnderFaults() {
	s.inject(
		fault.Fault{Request: "InitProducerId", Error: "COORDINATOR_LOAD_IN_PROGRESS", Times: 1},
		fault.Fault{LoseReply: true, Times: 1},
		fault.Fault{Request: "TxnOffsetCommit", Error: "NOT_COORDINATOR", Times: 1},
		fault.Fault{Request: "EndTxn", Error: "CONCURRENT_TRANSACTIONS", Times: 1},
		fault.Fault{Request: "EndTxn", LoseReply: true, Times: 1},
	)
	s.transactions()
	s.faultsAreSpent()
}

func (s *scenario) consumeUnderFaults() {
	group, joining := s.topic, "JoinGroup"
	if s.client.kip848 {
		joining = "ConsumerGroupHeartbeat"
	}
	s.inject(
		fault.Fault{Request: "FindCoordinator", Group: group, Error: "COORDINATOR_NOT_AVAILABLE", Times: 1},
		fault.Fault{Request: joining, Group: group, Error: "NOT_COORDINATOR", Times: 1},
		fault.Fault{Request: "Fetch", Topic: s.topic, Error: "NOT_LEADER_OR_FOLLOWER", Times: 2},
		fault.Fault{Request: "Fetch", Disconnect: true, Times: 1},
		fault.Fault{Request: "Fetch", Throttle: 200 * time.Millisecond, Times: 1},
		fault.Fault{Request: "OffsetCommit", Delay: 200 * time.Millisecond, Error: "COORDINATOR_LOAD_IN_PROGRESS", Times: 1},
	)
	want := s.write("before")
	member := s.start("consume", group)
	s.expect(want, member)
	s.committed(group, 1, 1, 1, 1, 1)

	// By now the Java client has a fetch session. The OffsetFetch shows that the member was given its partitions anew.
	s.inject(
		fault.Fault{Request: "Fetch", Topic: s.topic, Error: "REPLICA_NOT_AVAILABLE", Times: 1},
		fault.Fault{Request: "OffsetFetch", Group: group, Delay: time.Millisecond, Times: 1},
	)
	s.inject(fault.Fault{Rebalance: true, Group: group})
	s.faultsAreSpent()
	s.shares(group, len(codecs))
	want = append(want, s.write("after")...)
	s.expect(want, member)
	s.committed(group, 2, 2, 2, 2, 2)
	member.stop()
}

func (s *scenario) workUnderFaults() {
	s.configureQueue(nil)
	s.inject(
		fault.Fault{Request: "ShareGroupHeartbeat", Error: "NOT_COORDINATOR", Times: 1},
		fault.Fault{Request: "ShareFetch", Topic: s.topic, Error: "NOT_LEADER_OR_FOLLOWER", Times: 2},
	)
	want := delivered(1, s.write("before"))
	worker := s.start("work", s.topic)
	s.expect(want, worker)
	s.finished()

	s.inject(
		fault.Fault{Request: "ShareFetch", Topic: s.topic, Error: "NOT_LEADER_OR_FOLLOWER", Times: 1},
		fault.Fault{Request: "ShareFetch", Throttle: 200 * time.Millisecond, Times: 1},
		fault.Fault{Rebalance: true},
	)
	s.faultsAreSpent()
	s.workers(1)
	s.expect(append(want, delivered(1, s.write("after"))...), worker)
	worker.stop()
}
