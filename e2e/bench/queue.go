package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/kafkawire"
)

const (
	queueWorkers = 16
	// queueBatchRecords fill a batch of the size that Kafka's producer makes by default.
	queueBatchRecords = 15
)

// queues has a share group work through one partition's backlog, first with the
// client's default fetches and then one record at a time.
func (r *run) queues(p *pair) error {
	for _, variant := range []struct {
		metric string
		opts   []kgo.Opt
	}{
		{"queue", nil},
		{"queue-single", []kgo.Opt{kgo.ShareMaxRecords(1), kgo.ShareMaxRecordsStrict()}},
	} {
		err := r.alternateOn(p.both(), 1, func(s server, t *topic) error {
			if t.acked[0].Load() == 0 {
				l := load{topic: t, acks: 1, connections: 1, inFlight: 5, batch: makeBatch(queueBatchRecords, kafkawire.Uncompressed)}
				l.requests = max(int(r.gibibytes(1))/len(l.batch), 1)
				if _, err := l.write(); err != nil {
					return err
				}
			}
			records, used, err := r.queuePass(s, t, r.duration, variant.opts)
			r.recordRate(s, variant.metric, "records", float64(records), used)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// queuePass makes a new group, and counts the records whose acknowledgements the server has
// confirmed, from when all the workers have the partition until the backlog or the time ends.
func (r *run) queuePass(s server, t *topic, longest time.Duration, opts []kgo.Opt) (int64, usage, error) {
	group := rand.Text()
	if err := r.startAtEarliest(s, group); err != nil {
		return 0, usage{}, err
	}
	ctx, stop := context.WithCancelCause(r.ctx)
	defer stop(nil)
	refused := kgo.ShareAckCallback(func(_ *kgo.Client, results kgo.ShareAckResults) {
		if err := results.Error(); err != nil {
			stop(err)
		}
	})
	workers, err := s.clients(queueWorkers, func(int) []kgo.Opt {
		return append([]kgo.Opt{kgo.ConsumeTopics(t.name), kgo.ShareGroup(group), refused}, opts...)
	})
	if err != nil {
		return 0, usage{}, err
	}
	defer workers.close()
	if err := t.admin(func(admin *kadm.Client) error { return r.awaitAssignment(admin, group) }); err != nil {
		return 0, usage{}, err
	}

	backlog := queueBacklog{seen: make([]atomic.Bool, t.acked[0].Load())}
	var working sync.WaitGroup
	soFar := meter(s.pid)
	timer := time.AfterFunc(longest, func() { stop(errPassOver) })
	defer timer.Stop()
	for _, worker := range workers {
		working.Go(func() { stop(backlog.work(ctx, worker)) })
	}
	<-ctx.Done()
	records, used := backlog.acknowledged.Load(), soFar()
	working.Wait()
	if err := context.Cause(ctx); !errors.Is(err, errPassOver) {
		return 0, usage{}, err
	}
	if records == 0 && !r.warmingUp {
		return 0, usage{}, errors.New("no record was acknowledged")
	}
	return records, used, nil
}

var errPassOver = errors.New("the pass is over")

// queueBacklog is what the workers of one pass share.
type queueBacklog struct {
	seen         []atomic.Bool
	acknowledged atomic.Int64
}

// work accepts what it is given, and waits for the answer before it asks for more.
func (b *queueBacklog) work(ctx context.Context, worker *kgo.Client) error {
	for {
		fetches := worker.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			if b.seen[record.Offset].Swap(true) {
				return fmt.Errorf("offset %d was delivered twice", record.Offset)
			}
		}
		worker.MarkAcks(kgo.AckAccept)
		if err := worker.FlushAcks(ctx); err != nil {
			return err
		}
		if b.acknowledged.Add(int64(fetches.NumRecords())) == int64(len(b.seen)) {
			return errPassOver
		}
	}
}

func (r *run) startAtEarliest(s server, group string) error {
	client, err := s.client()
	if err != nil {
		return err
	}
	defer client.Close()
	req := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
	}}}
	resp, err := req.RequestWith(r.ctx, client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.Resources[0].ErrorCode)
}

// awaitAssignment waits until every worker has been told of the partition.
func (r *run) awaitAssignment(admin *kadm.Client, group string) error {
	ctx, cancel := context.WithTimeout(r.ctx, time.Minute)
	defer cancel()
	for ctx.Err() == nil {
		described, _ := admin.DescribeShareGroups(ctx, group) // The coordinator may not be ready yet.
		assigned := 0
		for _, member := range described[group].Members {
			assigned += min(len(member.Assignment), 1)
		}
		if assigned == queueWorkers {
			return nil
		}
		time.Sleep(100 * time.Millisecond)
	}
	return fmt.Errorf("waiting for the workers' assignments: %w", ctx.Err())
}
