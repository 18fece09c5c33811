// Package bench measures Sluice against a peer in the same run.
package bench

import (
	"bufio"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/kafkawire"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	writers   = 64
	rounds    = 3
	roundTime = 3 * time.Second
)

// BenchmarkSyncedWriters has each writer keep one acks=all 1 KiB record in
// flight to a partition of its own, on Sluice and on kfake in turn.
func BenchmarkSyncedWriters(b *testing.B) {
	sluice := harness.Start(b, harness.Options{})
	sluice.CreateTopic(b, "t", writers)
	peer, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.DataDir(b.TempDir()), kfake.SyncWrites(), kfake.SeedTopics(writers, "t"))
	if err != nil {
		b.Fatal(err)
	}
	defer peer.Close()

	var ours, theirs []float64
	for range rounds * b.N {
		ours, theirs = append(ours, writeRate(b, sluice.Addr)), append(theirs, writeRate(b, peer.ListenAddrs()[0]))
	}
	slices.Sort(ours)
	slices.Sort(theirs)
	b.Logf("records/s by round: Sluice %.0f, kfake %.0f", ours, theirs)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours[len(ours)/2], "sluice-records/s")
	b.ReportMetric(theirs[len(theirs)/2], "kfake-records/s")
	b.ReportMetric(ours[len(ours)/2]/theirs[len(theirs)/2], "times-kfake")
}

func writeRate(b *testing.B, addr string) float64 {
	var acked atomic.Int64
	var group errgroup.Group
	start := time.Now()
	for partition := range int32(writers) {
		value := make([]byte, 1024)
		rand.Read(value)
		batch := kafkawire.BuildBatch(nil, kafkawire.NoProducer, kafkawire.Record{Timestamp: start.UnixMilli(), Value: value})
		frame := harness.KafkaFrame(&kmsg.ProduceRequest{Version: 7, Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{
			{Topic: "t", Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch}}},
		}}, 1)
		conn := harness.Dial(b, addr)
		group.Go(func() error {
			defer conn.Close()
			in, resp := bufio.NewReader(conn), kmsg.ProduceResponse{Version: 7}
			for reply := make([]byte, 256); time.Since(start) < roundTime; acked.Add(1) {
				if _, err := conn.Write(frame); err != nil {
					return err
				}
				if _, err := io.ReadFull(in, reply[:4]); err != nil {
					return err
				}
				body := reply[:binary.BigEndian.Uint32(reply)]
				if _, err := io.ReadFull(in, body); err != nil {
					return err
				}
				if err := resp.UnsafeReadFrom(body[4:]); err != nil || resp.Topics[0].Partitions[0].ErrorCode != 0 {
					return fmt.Errorf("a write failed: %+v", resp)
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		b.Fatal(err)
	}
	return float64(acked.Load()) / time.Since(start).Seconds()
}
