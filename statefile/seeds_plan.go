package statefile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	configs "github.com/sluice/sluice/engine/embedded/settings"
	"github.com/sluice/sluice/registry"
)

const (
	// batchOverhead is more than a batch of one record takes beside its key, value and headers.
	batchOverhead = 128
	// The bounds of a batch that the Kafka client accepts, and that a server takes in one request.
	minBatchBytes, maxBatchBytes = 512, 32 << 20
	// metadataWait is the least that the client allows. It may wait that long to learn of a second topic.
	metadataWait = 10 * time.Millisecond
	seedTimeout  = 30 * time.Second
)

// planSeeds fills the topics that have never had a record, so that no seed is written twice.
func (p *Plan) planSeeds(ctx context.Context) error {
	var existing []string
	for name, want := range p.file.topics {
		if want.seed != nil && p.have.topics[name] != nil {
			existing = append(existing, name)
		}
	}
	used, err := p.usedTopics(ctx, existing)
	if err != nil {
		return err
	}
	var seedings []*seeding
	for name, want := range p.file.topics.sorted() {
		if want.seed == nil {
			continue
		}
		s, err := p.newSeeding(want)
		if err == nil && !used[name] {
			err = s.prepare()
		}
		switch {
		case errors.Is(err, errReported):
		case err != nil:
			p.addf(want.seed.line, "%w", err)
		case len(s.records) > 0:
			p.change(Create, "records", name, english.Plural(len(s.records), "record", "")+" from "+want.seed.path)
			seedings = append(seedings, s)
		}
	}
	if len(seedings) > 0 {
		p.later(func(ctx context.Context) error { return p.writeSeeds(ctx, seedings) })
	}
	return nil
}

func (p *Plan) usedTopics(ctx context.Context, topics []string) (map[string]bool, error) {
	if len(topics) == 0 {
		return nil, nil
	}
	ends, err := kadm.NewClient(p.have.Kafka).ListEndOffsets(ctx, topics...)
	if err = cmp.Or(err, ends.Error()); err != nil {
		return nil, fmt.Errorf("see whether the topics with seeds are empty: %w", err)
	}
	used := map[string]bool{}
	ends.Each(func(end kadm.ListedOffset) { used[end.Topic] = used[end.Topic] || end.Offset > 0 })
	return used, nil
}

// seeding is a seed on its way to one server.
type seeding struct {
	// have is empty for a topic that is to be created.
	want, have *topic
	key, value fieldEncoder
	records    []*kgo.Record
}

func (p *Plan) newSeeding(want *topic) (s *seeding, err error) {
	s = &seeding{want: want, have: cmp.Or(p.have.topics[want.name], new(topic))}
	if s.key, err = p.schemas.encoder(want.seed.key); err != nil {
		return nil, err
	}
	s.value, err = p.schemas.encoder(want.seed.value)
	return s, err
}

// config returns the value that will hold for the topic, as far as that is known.
func (s *seeding) config(name string) string {
	definition, _ := configs.Topics.Lookup(name)
	return cmp.Or(s.want.configs[name].value, s.have.defaults[name], definition.Default)
}

func (s *seeding) batchBytes() int32 {
	most, _ := strconv.Atoi(s.config("max.message.bytes"))
	return int32(min(max(most, minBatchBytes), maxBatchBytes))
}

// prepare encodes the records, and refuses those that the topic would.
func (s *seeding) prepare() error {
	encoded := s.want.seed.encode(s.key, s.value)
	for i, r := range s.want.seed.records {
		e := encoded[i]
		record := &kgo.Record{Topic: s.want.name, Partition: r.partition, Key: e.key, Value: e.value, Headers: r.headers, Timestamp: r.timestamp}
		if err := cmp.Or(e.err, s.check(record)); err != nil {
			return fmt.Errorf("%s, line %d: %w", s.want.seed.path, r.line, err)
		}
		s.records = append(s.records, record)
	}
	return nil
}

func (s *seeding) check(r *kgo.Record) error {
	size := batchOverhead + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value)
	}
	switch partitions := cmp.Or(s.want.partitions, s.have.partitions, 1); {
	case r.Partition >= partitions:
		return fmt.Errorf("it is for partition %d, so the topic needs partitions = %d or more", r.Partition, int64(r.Partition)+1)
	case r.Key == nil && strings.Contains(s.config("cleanup.policy"), "compact"):
		return errors.New("it has no key, which a compacted topic needs; give the seed a key_separator, or json = true")
	case s.needsSchema(registry.Key, r.Key, r.Headers):
		return errors.New("the topic checks its keys against a schema; give the seed a key_schema")
	case s.needsSchema(registry.Value, r.Value, r.Headers):
		return errors.New("the topic checks its values against a schema; give the seed a value_schema")
	case size > int(s.batchBytes()):
		return errors.New("it is too large for the topic's max.message.bytes")
	}
	return nil
}

// needsSchema reports whether the topic would refuse a key or a value for naming no schema.
func (s *seeding) needsSchema(field registry.Field, data []byte, headers []kgo.RecordHeader) bool {
	inHeader := slices.ContainsFunc(headers, func(h kgo.RecordHeader) bool { return h.Key == field.Header() })
	isFramed := len(data) > 0 && data[0] <= 1
	return data != nil && !isFramed && !inHeader && s.config("confluent."+string(field)+".schema.validation") == "true"
}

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
	var records []*kgo.Record
	batchBytes := map[string]int32{}
	for _, s := range seedings {
		for i, r := range s.records {
			r.Key = s.key.withID(s.want.seed.records[i].key, r.Key)
			r.Value = s.value.withID(s.want.seed.records[i].value, r.Value)
		}
		records, batchBytes[s.want.name] = append(records, s.records...), s.batchBytes()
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
