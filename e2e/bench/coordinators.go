package main

import (
	"cmp"
	"context"
	"crypto/rand"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	committingGroups    = 32
	committedPartitions = 8
	transactingClients  = 16
)

// commits has groups of one member each commit all their partitions, one request at a time.
func (r *run) commits(p *pair) error {
	return r.alternateOn(p.withSink(), committedPartitions, r.commit)
}

func (r *run) commit(s server, t *topic) error {
	assigned := make(chan struct{}, committingGroups)
	all, err := s.clients(committingGroups, func(int) []kgo.Opt {
		return []kgo.Opt{
			kgo.ConsumerGroup(rand.Text()), kgo.ConsumeTopics(t.name), kgo.DisableAutoCommit(),
			kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { assigned <- struct{}{} }),
		}
	})
	if err != nil {
		return err
	}
	defer all.close()
	for range all {
		select {
		case <-assigned:
		case <-r.ctx.Done():
			return r.ctx.Err()
		}
	}
	next := make([]int64, committingGroups)
	done, used, err := r.repeatTimed(s, all, func(ctx context.Context, i int, c *kgo.Client) (int, error) {
		next[i]++
		return 1, commitAll(ctx, c, t.name, next[i])
	})
	r.recordRate(s, "commits", "requests", done, used)
	return err
}

func commitAll(ctx context.Context, c *kgo.Client, topic string, offset int64) (failure error) {
	offsets := make(map[int32]kgo.EpochOffset, committedPartitions)
	for partition := range int32(committedPartitions) {
		offsets[partition] = kgo.EpochOffset{Epoch: -1, Offset: offset}
	}
	c.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{topic: offsets},
		func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, resp *kmsg.OffsetCommitResponse, err error) {
			if err != nil {
				failure = err
				return
			}
			for _, p := range resp.Topics[0].Partitions {
				failure = cmp.Or(failure, kerr.ErrorForCode(p.ErrorCode))
			}
		})
	return failure
}

// transactions has each producer commit two records at a time, to a partition of its own.
func (r *run) transactions(p *pair) error {
	value := shape{batchBytes: valueBytes}.values()[0]
	return r.alternateOn(p.withSink(), transactingClients, func(s server, t *topic) error {
		all, err := s.clients(transactingClients, func(int) []kgo.Opt {
			return []kgo.Opt{kgo.TransactionalID(rand.Text()), kgo.DefaultProduceTopic(t.name), kgo.RecordPartitioner(kgo.ManualPartitioner())}
		})
		if err != nil {
			return err
		}
		defer all.close()
		done, used, err := r.repeatTimed(s, all, func(ctx context.Context, i int, c *kgo.Client) (int, error) {
			if err := c.BeginTransaction(); err != nil {
				return 0, err
			}
			records := []*kgo.Record{{Partition: int32(i), Value: value}, {Partition: int32(i), Value: value}}
			if err := c.ProduceSync(ctx, records...).FirstErr(); err != nil {
				return 0, err
			}
			t.acked[i].Store(records[1].Offset + 1)
			return 1, c.EndTransaction(ctx, kgo.TryCommit)
		})
		r.recordRate(s, "transactions", "commits", done, used)
		return err
	})
}
