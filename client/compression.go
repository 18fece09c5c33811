package client

import (
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/nativewire"
)

// Compression is how a producer compresses its batches.
type Compression = kafkawire.Codec

// The codecs. Kafka's clients read them all.
const (
	Uncompressed = kafkawire.Uncompressed
	Gzip         = kafkawire.Gzip
	Snappy       = kafkawire.Snappy
	LZ4          = kafkawire.LZ4
	Zstd         = kafkawire.Zstd
)

// compressor turns batches into Kafka's format and compresses them. It keeps its
// room from one batch to the next.
type compressor struct {
	codec   Compression
	records []kafkawire.Record
	headers []kafkawire.RecordHeader
	plain   kafkawire.Batch
}

// compress returns req in its compressed form, or nil if it is better sent as it is.
// The server stamps either all records of a compressed batch or none, so where some
// have a timestamp, the others get now.
func (c *compressor) compress(req *nativewire.PublishBatch, now int64) *nativewire.PublishCompressed {
	stamped := false
	for i := range req.Records {
		r, first := &req.Records[i], len(c.headers)
		for _, h := range r.Headers {
			c.headers = append(c.headers, kafkawire.RecordHeader(h))
		}
		c.records = append(c.records, kafkawire.Record{Timestamp: r.Timestamp.Or(now), Key: r.Key, Value: r.Value, Headers: c.headers[first:]})
		stamped = stamped || r.Timestamp.Valid
	}
	c.plain = kafkawire.BuildBatch(c.plain, kafkawire.NoProducer, c.records...)
	clear(c.records)
	clear(c.headers)
	c.records, c.headers = c.records[:0], c.headers[:0]

	// Above this size, schema validation refuses a compressed batch, and native readers soon do.
	if len(c.plain) > kafkawire.MaxWholeBytes {
		return nil
	}
	packed, err := c.plain.Recompress(c.codec, len(c.plain))
	if err != nil || len(packed) >= len(c.plain) {
		return nil
	}
	return &nativewire.PublishCompressed{
		Topic: req.Topic, Partition: req.Partition, Durability: req.Durability, Resend: req.Resend, Producer: req.Producer,
		Codec: uint32(c.codec), Count: uint32(len(req.Records)), Records: packed[kafkawire.BatchHeaderBytes:],
		BaseTimestamp:     nativewire.Option[int64]{Value: packed.BaseTimestamp(), Valid: stamped},
		MaxTimestampDelta: packed.MaxTimestamp() - packed.BaseTimestamp(),
	}
}
