package translate

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/buffers"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/nativewire"
)

// setBatch takes in what both kinds of batch say about themselves.
func (p *publish) setBatch(target nativewire.TopicPartition, count uint32, tier nativewire.Durability, signed *nativewire.Option[nativewire.BatchProducer]) error {
	p.target, p.named, p.count = target, true, int32(count)
	if _, err := nativewire.DurabilityFromByte(byte(tier)); err != nil {
		return fail(nativewire.CodeInvalidRequest, "%v", err)
	}
	if count == 0 || count > math.MaxInt32 {
		return fail(nativewire.CodeInvalidRequest, "a batch needs at least one record, and at most %d", math.MaxInt32)
	}
	if signed.Valid {
		producer := &signed.Value
		if err := checkProducer(producer.ProducerID, producer.ProducerEpoch); err != nil {
			return err
		}
		if producer.Sequence < 0 {
			return fail(nativewire.CodeOutOfOrderSequence, "a sequence cannot be negative")
		}
		p.identity = kafkawire.Producer{ID: int64(producer.ProducerID), Epoch: int16(producer.ProducerEpoch), BaseSequence: producer.Sequence}
		if id := &producer.TransactionalID; id.Valid {
			p.identity.Transactional, p.produce.TransactionID = true, &id.Value
			return checkTransactionalID(id.Value)
		}
	}
	if tier == nativewire.Buffered {
		p.produce.Acks = 1
	}
	return nil
}

func (p *publish) setCompressed(req *nativewire.PublishCompressed) error {
	if req.Codec < uint32(kafkawire.Gzip) || req.Codec > uint32(kafkawire.Zstd) {
		return fail(nativewire.CodeInvalidRequest, "the codec is %d, and must be 1 (gzip), 2 (snappy), 3 (lz4) or 4 (zstd)", req.Codec)
	}
	return p.setBatch(nativewire.TopicPartition{Topic: req.Topic, Partition: req.Partition}, req.Count, req.Durability, &req.Producer)
}

// scratch is room for a batch's records in kafkawire's form.
type scratch struct {
	records []kafkawire.Record
	headers []kafkawire.RecordHeader
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func (p *publish) encodeBatch(req *nativewire.PublishBatch, now time.Time) []byte {
	room := scratches.Get().(*scratch)
	room.records = slices.Grow(room.records, len(req.Records))
	for i := range req.Records {
		r, first := &req.Records[i], len(room.headers)
		for _, h := range r.Headers {
			room.headers = append(room.headers, kafkawire.RecordHeader(h))
		}
		room.records = append(room.records, kafkawire.Record{
			Timestamp: r.Timestamp.Or(now.UnixMilli()), Key: r.Key, Value: r.Value, Headers: room.headers[first:],
		})
	}
	batch := p.encode(room.records...)
	clear(room.records)
	clear(room.headers)
	room.records, room.headers = room.records[:0], room.headers[:0]
	scratches.Put(room)
	return batch
}

// wrapCompressed does not look inside the records. The filters and the engine do,
// within the bounds that hold for any Kafka producer's batch.
func (p *publish) wrapCompressed(req *nativewire.PublishCompressed, now time.Time) []byte {
	base := req.BaseTimestamp.Or(now.UnixMilli())
	summary := kafkawire.Summary{Codec: kafkawire.Codec(req.Codec), Count: p.count, BaseTimestamp: base, MaxTimestamp: base + req.MaxTimestampDelta}
	return kafkawire.WrapRecords(buffers.Get(kafkawire.BatchHeaderBytes+len(req.Records)), p.identity, summary, req.Records)
}
