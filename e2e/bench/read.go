package main

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/kafkawire"
)

const readers = 2

// read fetches every acknowledged record, with the limits of Kafka's consumer,
// and returns their bytes. With check, it also verifies each batch.
func (t *topic) read(check bool) (int64, error) {
	var group errgroup.Group
	var total atomic.Int64
	for first := range readers {
		next := map[int32]int64{}
		for p := first; p < len(t.acked); p += readers {
			next[int32(p)] = 0
		}
		group.Go(func() error {
			n, err := t.readPartitions(next, check)
			total.Add(n)
			return err
		})
	}
	err := group.Wait()
	return total.Load(), err
}

func (t *topic) readPartitions(next map[int32]int64, check bool) (bytes int64, err error) {
	w, err := t.dial()
	if err != nil {
		return 0, err
	}
	defer w.Close()
	resp := kmsg.FetchResponse{Version: 11}
	for {
		req, before := kmsg.NewPtrFetchRequest(), bytes
		req.Version, req.MaxBytes, req.MaxWaitMillis, req.MinBytes = 11, 50<<20, 5000, 1
		req.Topics = []kmsg.FetchRequestTopic{{Topic: t.name}}
		for partition, offset := range next {
			p := kmsg.NewFetchRequestTopicPartition()
			if offset < t.acked[partition].Load() {
				p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, offset, 1<<20
				req.Topics[0].Partitions = append(req.Topics[0].Partitions, p)
			}
		}
		if len(req.Topics[0].Partitions) == 0 {
			return bytes, nil
		}
		if _, err := w.Write(harness.KafkaFrame(req, 1)); err != nil {
			return 0, err
		}
		if err := w.read(&resp); err != nil {
			return 0, err
		}
		for _, topic := range resp.Topics {
			for _, p := range topic.Partitions {
				for b, rest, _ := kafkawire.NextBatch(p.RecordBatches); b != nil; b, rest, _ = kafkawire.NextBatch(rest) {
					if b.BaseOffset() != next[p.Partition] || check && b.CheckCRC() != nil {
						return 0, fmt.Errorf("partition %d has a wrong batch at offset %d", p.Partition, next[p.Partition])
					}
					next[p.Partition], bytes = b.NextOffset(), bytes+int64(len(b))
				}
			}
		}
		if bytes == before {
			return 0, errors.New("acknowledged records cannot be read back")
		}
	}
}
