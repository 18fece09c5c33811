package statefile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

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

// planSeeds fills the topics that have never had a record, and those whose seeds were cut short.
func (p *Plan) planSeeds(ctx context.Context) error {
	var seedings []*seeding
	for _, want := range p.file.topics.sorted() {
		if want.seed == nil {
			continue
		}
		s, err := p.newSeeding(want)
		if err == nil {
			seedings = append(seedings, s)
		} else if !errors.Is(err, errReported) {
			p.addf(want.seed.line, "%w", err)
		}
	}
	if err := p.loadEnds(ctx, seedings); err != nil {
		return err
	}
	var unfinished []*seeding
	for _, s := range seedings {
		if p.planSeed(ctx, s) {
			unfinished = append(unfinished, s)
		}
	}
	if len(unfinished) > 0 {
		p.later(func(ctx context.Context) error { return p.writeSeeds(ctx, unfinished) })
	}
	return nil
}

// planSeed reports whether there are records to write.
func (p *Plan) planSeed(ctx context.Context, s *seeding) bool {
	seed := s.want.seed
	if s.written() >= len(seed.records) {
		return false
	}
	if err := s.prepare(); err != nil {
		if s.written() == 0 { // A topic that is in use may have outgrown its seed.
			p.addf(seed.line, "%w", err)
		}
		return false
	}
	missing, err := s.missing(ctx, p.have.Kafka)
	if err != nil {
		p.addf(seed.line, "topic %q: %w", s.want.name, err)
	}
	if len(missing) == 0 {
		return false
	}
	details := []string{english.Plural(len(missing), "record", "") + " from " + seed.path}
	if s.written() > 0 {
		details = append(details, "after the "+humanize.Comma(int64(s.written()))+" that it has")
	}
	p.change(Create, "records", s.want.name, details...)
	p.needOnTopic(s.want.name, kmsg.ACLOperationWrite, seed.line, "writing the seed")
	return true
}

// seeding is a seed on its way to one server.
type seeding struct {
	// have is empty for a topic that is to be created.
	want, have *topic
	key, value fieldEncoder
	records    []*kgo.Record
	// ends has the end offset of each partition that has had a record.
	ends map[int32]int64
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
	s.setIDs()
	return nil
}

// setIDs is called again once the new schemas have theirs.
func (s *seeding) setIDs() {
	for i, r := range s.records {
		r.Key = s.key.withID(s.want.seed.records[i].key, r.Key)
		r.Value = s.value.withID(s.want.seed.records[i].value, r.Value)
	}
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
