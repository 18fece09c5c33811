package main

import (
	"crypto/rand"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/kafkawire"
)

const valueBytes = 1024

// makeBatch holds records with incompressible values.
func makeBatch(count int, codec kafkawire.Codec) kafkawire.Batch {
	records := make([]kafkawire.Record, count)
	for i := range records {
		records[i] = kafkawire.Record{Timestamp: time.Now().UnixMilli(), Value: make([]byte, valueBytes)}
		rand.Read(records[i].Value)
	}
	b, err := kafkawire.BuildBatch(nil, kafkawire.NoProducer, records...).Recompress(codec, 0)
	if err != nil {
		panic(err)
	}
	return b
}

// load writes one batch over and over. Each connection takes its share of the
// partitions in turn, and stops after that many requests or else at the deadline.
type load struct {
	topic                 *topic
	acks                  int16
	connections, inFlight int
	batch                 kafkawire.Batch
	requests              int
	deadline              time.Time
}

// write returns the number of batches acknowledged.
func (l *load) write() (int64, error) {
	var group errgroup.Group
	var total atomic.Int64
	for first := range l.connections {
		var frames [][]byte
		for p := first; p < len(l.topic.acked); p += l.connections {
			frames = append(frames, harness.KafkaFrame(&kmsg.ProduceRequest{Version: 7, Acks: l.acks, TimeoutMillis: 60_000, Topics: []kmsg.ProduceRequestTopic{
				{Topic: l.topic.name, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: int32(p), Records: l.batch}}},
			}}, 1))
		}
		group.Go(func() error {
			n, err := l.writeFrames(frames)
			total.Add(int64(n))
			return err
		})
	}
	err := group.Wait()
	return total.Load(), err
}

func (l *load) writeFrames(frames [][]byte) (acked int, err error) {
	w, err := l.topic.dial()
	if err != nil {
		return 0, err
	}
	defer w.Close()
	resp := kmsg.ProduceResponse{Version: 7}
	sent := 0
	for {
		more := sent < l.requests || l.requests == 0 && time.Now().Before(l.deadline)
		if more && sent-acked < l.inFlight {
			if _, err := w.Write(frames[sent%len(frames)]); err != nil {
				return acked, err
			}
			sent++
			continue
		}
		if sent == acked {
			return acked, nil
		}
		if err := w.read(&resp); err != nil {
			return acked, err
		}
		answer := &resp.Topics[0].Partitions[0]
		if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
			return acked, err
		}
		l.topic.acked[answer.Partition].Add(int64(l.batch.RecordCount()))
		acked++
	}
}
