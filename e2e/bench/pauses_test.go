package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/kafkawire"
)

const (
	pauseRounds = 3
	pauseWindow = 10 * time.Second
)

// housekeeping is a server with a steady writer, beside which some load runs.
type housekeeping struct {
	*harness.Server
	b *testing.B
}

// BenchmarkPauses compares a steady writer's longest write beside each load with its
// longest alone on the same server, just before. It reports the medians of three rounds.
func BenchmarkPauses(b *testing.B) {
	deleting := func(partitions int32) func(housekeeping) func() {
		return func(h housekeeping) func() {
			h.createWide(partitions)
			h.writeAcross(partitions, 1, kafkawire.NoProducer)
			h.Restart(h.b) // Now every partition has its files.
			return h.deleteWide
		}
	}
	for _, load := range []struct {
		name    string
		prepare func(housekeeping) (run func())
	}{
		{"delete-10000-partitions", deleting(10_000)},
		{"delete-20000-partitions", deleting(20_000)},
		{"write-50000-partitions", func(h housekeeping) func() {
			h.createWide(50_000)
			return func() {
				for range 3 {
					h.writeAcross(50_000, 200, kafkawire.NoProducer)
				}
				h.awaitCheckpoints(1)
			}
		}},
		{"checkpoint-500000-producers", func(h housekeeping) func() {
			h.CreateTopic(h.b, "wide", 100)
			return func() {
				for id := range int64(5000) {
					h.writeAcross(100, 1, kafkawire.Producer{ID: id})
				}
				h.awaitCheckpoints(2)
				whole := h.checkpointBytes()
				h.awaitCheckpoints(1)
				h.b.ReportMetric(float64(whole), "checkpoint-bytes")
				h.b.ReportMetric(float64(h.checkpointBytes()-whole), "next-checkpoint-bytes")
			}
		}},
	} {
		b.Run(load.name, func(b *testing.B) {
			var controls, longest, ratios []float64
			for range pauseRounds * b.N {
				h := housekeeping{harness.Start(b, harness.Options{}), b}
				h.CreateTopic(b, "steady", 1)
				run := load.prepare(h)
				control := h.longestWrite(func() {})
				loaded := h.longestWrite(run)
				controls, longest, ratios = append(controls, control), append(longest, loaded), append(ratios, loaded/control)
				h.Kill()
				if err := os.RemoveAll(h.DataDir); err != nil {
					b.Fatal(err)
				}
			}
			b.Logf("longest writes in ms: alone %.1f, loaded %.1f", controls, longest)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(medianOf(controls), "control-ms")
			b.ReportMetric(medianOf(longest), "longest-ms")
			b.ReportMetric(medianOf(ratios), "times-control")
		})
	}
}

// longestWrite makes one synced write after another, during run and for at least pauseWindow.
func (h housekeeping) longestWrite(run func()) (milliseconds float64) {
	var stop atomic.Bool
	var writer sync.WaitGroup
	conn := harness.Dial(h.b, h.Addr)
	writer.Go(func() {
		for !stop.Load() {
			start := time.Now()
			_ = conn.SetDeadline(start.Add(harness.Patience))
			h.produce(conn, "steady", 1, 1000, kafkawire.NoProducer)
			milliseconds = max(milliseconds, time.Since(start).Seconds()*1000)
		}
	})
	window := time.After(pauseWindow)
	run()
	<-window
	stop.Store(true)
	writer.Wait()
	return milliseconds
}

// createWide makes a topic in steps of what one request may create.
func (h housekeeping) createWide(partitions int32) {
	const step = 10_000
	h.CreateTopic(h.b, "wide", step)
	for count := int32(2 * step); count <= partitions; count += step {
		req := &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "wide", Count: count}}}
		if code := harness.Dial(h.b, h.Addr).Kafka(req).(*kmsg.CreatePartitionsResponse).Topics[0].ErrorCode; code != 0 {
			h.b.Fatal(kerr.ErrorForCode(code))
		}
	}
}

func (h housekeeping) writeAcross(partitions int32, valueBytes int, producer kafkawire.Producer) {
	conn := harness.Dial(h.b, h.Addr)
	defer conn.Close()
	h.produce(conn, "wide", partitions, valueBytes, producer)
}

// produce sends one request, with a record for each of a topic's first partitions.
func (h housekeeping) produce(conn *harness.Conn, topic string, partitions int32, valueBytes int, producer kafkawire.Producer) {
	batch := kafkawire.BuildBatch(nil, producer, kafkawire.Record{Timestamp: time.Now().UnixMilli(), Value: make([]byte, valueBytes)})
	batches := make([]kmsg.ProduceRequestTopicPartition, partitions)
	for i := range batches {
		batches[i].Partition, batches[i].Records = int32(i), batch
	}
	req := &kmsg.ProduceRequest{Version: 7, Acks: -1, Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: batches}}}
	for _, p := range conn.Kafka(req).(*kmsg.ProduceResponse).Topics[0].Partitions {
		if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
			h.b.Errorf("partition %d of %s: %v", p.Partition, topic, err)
			return
		}
	}
}

func (h housekeeping) deleteWide() {
	harness.Dial(h.b, h.Addr).Kafka(&kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{"wide"}})
	h.await("the files to go", func() bool {
		dir, err := os.Open(filepath.Join(h.DataDir, "segments"))
		if err != nil {
			h.b.Fatal(err)
		}
		defer dir.Close()
		names, _ := dir.Readdirnames(10)
		return len(names) < 10
	})
}

// awaitCheckpoints waits for some that begin after the call. The steady writer brings them about.
func (h housekeeping) awaitCheckpoints(n int) {
	head := func() []byte {
		data, _ := os.ReadFile(filepath.Join(h.DataDir, "checkpoint.copy"))
		return data
	}
	for i := range n + 1 {
		last := head()
		h.await(fmt.Sprint("checkpoint ", i), func() bool { return !slices.Equal(head(), last) })
	}
}

func (h housekeeping) checkpointBytes() (bytes int64) {
	names, _ := filepath.Glob(filepath.Join(h.DataDir, "checkpoint-*"))
	for _, name := range names {
		if info, err := os.Stat(name); err == nil {
			bytes += info.Size()
		}
	}
	return bytes
}

// await looks seldom, so as to leave the machine to the server.
func (h housekeeping) await(what string, done func() bool) {
	deadline := time.Now().Add(5 * time.Minute)
	for !done() {
		if time.Now().After(deadline) {
			h.b.Fatal("gave up waiting for ", what)
		}
		time.Sleep(100 * time.Millisecond)
	}
}
