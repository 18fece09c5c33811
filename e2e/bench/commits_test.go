package main

import (
	"flag"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
)

var earlierBinary = flag.String("earlier", "", "a sluice `binary` that leaves __consumer_offsets empty, for BenchmarkCommits")

// BenchmarkCommits measures what it costs to show commits in __consumer_offsets. This
// build and an earlier one take turns at serving groups that commit without a pause.
// Each server keeps running through its turns, so that compaction is paid for too.
func BenchmarkCommits(b *testing.B) {
	if *earlierBinary == "" {
		b.Fatal("name the binary to compare with in -earlier")
	}
	const rounds, allowedLoss = 5, 0.1
	for _, shape := range []struct{ groups, partitions int }{{1, 1}, {64, 1}, {64, 16}, {8, 200}} {
		b.Run(fmt.Sprintf("%d groups of %d partitions", shape.groups, shape.partitions), func(b *testing.B) {
			earlier, present := harness.Start(b, harness.Options{Binary: *earlierBinary}), harness.Start(b, harness.Options{})
			turns := []*harness.Server{earlier, present}
			rates, costs := map[*harness.Server][]float64{}, map[*harness.Server][]float64{}
			for _, s := range turns {
				s.CreateTopic(b, "events", int32(shape.partitions))
			}
			for range rounds * b.N {
				for _, s := range turns {
					used := meter(s.Process().Pid)
					rate := commitRate(b, s, shape.groups, shape.partitions)
					rates[s], costs[s] = append(rates[s], rate), append(costs[s], used().server/rate)
				}
				slices.Reverse(turns)
			}
			ratio := medianOf(rates[present]) / medianOf(rates[earlier])
			cost := medianOf(costs[present]) / medianOf(costs[earlier])
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(medianOf(rates[present]), "commits/s")
			b.ReportMetric(ratio, "times-earlier")
			b.ReportMetric(cost, "times-CPU")
			if ratio < 1-allowedLoss {
				b.Errorf("commits run at %.3f times the earlier rate of %.0f a second, for %.3f times the CPU", ratio, medianOf(rates[earlier]), cost)
			}
		})
	}
}

func commitRate(b *testing.B, s *harness.Server, groups, partitions int) float64 {
	const window = 3 * time.Second
	var commits atomic.Int64
	var committers sync.WaitGroup
	var end time.Time
	joined := make(chan struct{})
	for group := range groups {
		conn, offsets := harness.Dial(b, s.Addr), make([]kmsg.OffsetCommitRequestTopicPartition, partitions)
		// Commits from outside a group would measure the audit trail too.
		join := &kmsg.ConsumerGroupHeartbeatRequest{
			Version: 1, Group: fmt.Sprint("group-", group), MemberID: "member", RebalanceTimeoutMillis: 60_000,
			SubscribedTopicNames: []string{"events"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		}
		epoch := conn.Kafka(join).(*kmsg.ConsumerGroupHeartbeatResponse).MemberEpoch
		req := &kmsg.OffsetCommitRequest{Version: 9, Group: join.Group, MemberID: join.MemberID, Generation: epoch}
		req.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: "events", Partitions: offsets}}
		committers.Go(func() {
			defer conn.Close()
			<-joined
			for next := int64(0); time.Now().Before(end); next++ {
				for p := range offsets {
					offsets[p].Partition, offsets[p].Offset = int32(p), next
				}
				if code := conn.Kafka(req).(*kmsg.OffsetCommitResponse).Topics[0].Partitions[0].ErrorCode; code != 0 {
					b.Errorf("a commit got code %d", code)
					return
				}
				commits.Add(1)
			}
		})
	}
	end = time.Now().Add(window)
	close(joined)
	committers.Wait()
	return float64(commits.Load()) / window.Seconds()
}
