package statefile

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// seedPartitioner goes by the line's partition, or else by its key as Kafka's clients do.
// The other records all go to the first partition, and so keep their order.
func seedPartitioner(topic string) func(*kgo.Record, int) int {
	byKey := kgo.StickyKeyPartitioner(nil).ForTopic(topic)
	return func(r *kgo.Record, partitions int) int {
		if r.Partition < 0 && r.Key != nil {
			return byKey.Partition(r, partitions)
		}
		return int(max(r.Partition, 0))
	}
}

func (p *Plan) writeSeeds(ctx context.Context, seedings []*seeding) error {
	seedings = slices.DeleteFunc(seedings, func(s *seeding) bool { return p.lostRace[s.want.name] })
	// The plan may be old, since a person may have been asked.
	if err := p.loadEnds(ctx, seedings); err != nil {
		return err
	}
	var records []*kgo.Record
	batchBytes := map[string]int32{}
	for _, s := range seedings {
		s.setIDs()
		missing, err := s.missing(ctx, p.have.Kafka)
		if err != nil {
			return err
		}
		records, batchBytes[s.want.name] = append(records, missing...), s.batchBytes()
	}
	queued := make(lookupGate)
	producer, err := kgo.NewClient(append(slices.Clone(p.have.Kafka.Opts()), kgo.WithLogger(queued),
		kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(seedPartitioner)), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytesFn(func(topic string) int32 { return max(batchBytes[topic], minBatchBytes) }), kgo.MaxBufferedRecords(len(records)+1),
		kgo.ProducerLinger(0), kgo.MetadataMinAge(metadataWait), kgo.UnknownTopicRetries(-1))...)
	if err != nil {
		return err
	}
	defer producer.Close()
	// Closing the client is what ends records that have been sent without an answer.
	ctx, cancel := context.WithTimeout(ctx, seedTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, producer.Close)()
	failed := map[string]bool{}
	var unanswered sync.WaitGroup
	unanswered.Add(len(records))
	answered := func(r *kgo.Record, err error) { // The client makes one call at a time.
		defer unanswered.Done()
		if err != nil && !failed[r.Topic] {
			failed[r.Topic] = true
			p.addf(p.file.topics[r.Topic].seed.line, "write the seed of %q: %w", r.Topic, cmp.Or(ctx.Err(), err))
		}
	}
	for _, r := range records {
		producer.Produce(ctx, r, answered)
	}
	close(queued)
	unanswered.Wait()
	return nil
}
