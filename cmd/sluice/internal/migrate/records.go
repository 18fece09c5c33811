package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/kafkawire"
)

const (
	fetchBytes = 1 << 20
	// batchBytes is the most that records add up to in a batch, unless one alone is larger.
	batchBytes = 512 << 10
	// maxRestarts bounds how often a partition starts again because its end has moved.
	maxRestarts = 3
)

// errEndMoved is what comes of a batch that an earlier run left on its way.
var errEndMoved = errors.New("the cluster expects another record next")

// copier sends one partition's records.
type copier struct {
	*migration
	*partition
	// client keeps one connection to the partition's leader for all the batches.
	client *engine.Client
	// next is the cluster's offset for the first pending record.
	next    int64
	pending []kafkawire.Record
	bytes   int
	// codec is that of the source's batches hereabouts.
	codec kafkawire.Codec
}

func (m *migration) copyPartition(ctx context.Context, p *partition) (err error) {
	c := &copier{migration: m, partition: p, client: newClient(m.target)}
	defer c.client.Close()
	slices.SortFunc(p.positions, func(a, b *position) int { return cmp.Compare(a.old, b.old) })
	for range maxRestarts {
		if err = c.copy(ctx); !errors.Is(err, errEndMoved) {
			break
		}
	}
	if err != nil {
		return err
	}
	end, err := offsetAt(ctx, m.target, p, latest, false)
	if err == nil && end != p.records {
		err = fmt.Errorf("the source has %d committed records, and the cluster %d; is something else writing to the topic?", p.records, end)
	}
	return err
}

// copy reads the whole partition, since the positions need every record counted,
// and sends those that the cluster lacks.
func (c *copier) copy(ctx context.Context) (err error) {
	if c.next, err = offsetAt(ctx, c.target, c.partition, latest, false); err != nil {
		return err
	}
	c.records, c.pending, c.bytes = 0, nil, 0
	held, positions, offset := c.next, c.positions, c.start
	var scanned int64
	defer func() {
		if err != nil {
			c.scanned.Add(-scanned)
		}
	}()
	for offset < c.end {
		fetched, err := c.fetch(ctx, offset)
		if err != nil {
			return err
		}
		next, err := c.eachRecord(ctx, fetched, offset, func(r kafkawire.Record) error {
			for ; len(positions) > 0 && positions[0].old <= r.Offset; positions = positions[1:] {
				positions[0].new = c.records
			}
			c.records++
			if c.records <= held {
				return nil
			}
			return c.add(ctx, r)
		})
		if err != nil {
			return err
		}
		if next == offset {
			break // Compaction has left nothing from here on.
		}
		scanned += int64(len(fetched.RecordBatches))
		c.scanned.Add(int64(len(fetched.RecordBatches)))
		offset = next
	}
	for _, p := range positions {
		p.new = c.records
	}
	return c.flush(ctx)
}

// eachRecord visits the committed records from offset on, and returns the offset to go
// on from. A record is held whole, so the partitions take turns with large batches.
func (c *copier) eachRecord(ctx context.Context, fetched *kmsg.FetchResponseTopicPartition, offset int64, visit func(kafkawire.Record) error) (int64, error) {
	var failure error
	goOn := func(r kafkawire.Record) bool {
		failure = visit(r)
		return failure == nil
	}
	next, err := kafkawire.Visible(fetched, offset, kafkawire.MaxWholeBytes, goOn)
	if !errors.Is(err, kafkawire.ErrBatchTooLarge) {
		return next, cmp.Or(err, failure)
	}
	c.largeBatchMu.Lock()
	defer c.largeBatchMu.Unlock()
	next, err = kafkawire.Visible(fetched, next, math.MaxInt32, goOn)
	if err := cmp.Or(err, failure); err != nil {
		return next, err
	}
	return next, c.flush(ctx) // Pending records would keep their batch in memory.
}

func (c *copier) fetch(ctx context.Context, offset int64) (fetched *kmsg.FetchResponseTopicPartition, err error) {
	req, wanted := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = c.index, offset, fetchBytes
	req.ReplicaID, req.SessionEpoch, req.IsolationLevel, req.MaxBytes = -1, -1, 1, fetchBytes
	req.Topics = []kmsg.FetchRequestTopic{{Topic: c.topic.name, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	err = ask(ctx, c.source, req, func(resp *kmsg.FetchResponse) error {
		fetched = &resp.Topics[0].Partitions[0]
		return kerr.ErrorForCode(fetched.ErrorCode)
	})
	if err != nil {
		return nil, fmt.Errorf("read offset %d: %w", offset, err)
	}
	for b, rest, _ := kafkawire.NextBatch(fetched.RecordBatches); b != nil; b, rest, _ = kafkawire.NextBatch(rest) {
		if !b.Control() {
			c.codec = b.Codec()
		}
	}
	return fetched, nil
}

func (c *copier) add(ctx context.Context, r kafkawire.Record) error {
	size := kafkawire.BatchSize(r) - kafkawire.BatchHeaderBytes
	if c.bytes+size > batchBytes {
		if err := c.flush(ctx); err != nil {
			return err
		}
	}
	c.pending, c.bytes = append(c.pending, r), c.bytes+size
	return nil
}

func (c *copier) flush(ctx context.Context) (err error) {
	if len(c.pending) == 0 {
		return nil
	}
	claim := c.topic.claim
	batch := kafkawire.BuildBatch(nil, kafkawire.Producer{ID: claim.ProducerID, Epoch: claim.ProducerEpoch, BaseSequence: int32(c.next & math.MaxInt32)}, c.pending...)
	if c.codec != kafkawire.Uncompressed {
		if batch, err = batch.Recompress(c.codec, math.MaxInt32); err != nil {
			return err
		}
	}
	req := &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: timeoutMillis, Topics: []kmsg.ProduceRequestTopic{{
		Topic: c.topic.name, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: c.index, Records: batch}},
	}}}
	_, err = engine.Ask(ctx, c.client, req, func(resp *kmsg.ProduceResponse) error {
		switch answer := resp.Topics[0].Partitions[0]; {
		case answer.ErrorCode == kerr.OutOfOrderSequenceNumber.Code:
			return fmt.Errorf("%w; is something else writing to the topic?", errEndMoved)
		case answer.ErrorCode != 0:
			return engine.Explained(answer.ErrorCode, answer.ErrorMessage)
		case answer.BaseOffset != c.next:
			return fmt.Errorf("record %d landed at offset %d, so something else is writing to the topic; delete it from the cluster, and run this again", c.next, answer.BaseOffset)
		}
		return nil
	})
	if err != nil {
		return err
	}
	c.copied.Add(int64(len(c.pending)))
	c.next += int64(len(c.pending))
	clear(c.pending)
	c.pending, c.bytes = c.pending[:0], 0
	return nil
}
