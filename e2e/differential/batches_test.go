package differential

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/kafkawire"
)

// batchOf builds a batch of keyed records, a millisecond apart from c.Past on.
func batchOf(c *Conversation, producer kafkawire.Producer, count int) kafkawire.Batch {
	records := make([]kafkawire.Record, count)
	for i := range records {
		records[i] = kafkawire.Record{Timestamp: c.Past + int64(i), Key: fmt.Appendf(nil, "k%d", i), Value: fmt.Appendf(nil, "v%d", c.Rand.IntN(1000))}
	}
	return kafkawire.BuildBatch(nil, producer, records...)
}

// plainBatch is batchOf for a producer that is not idempotent.
func plainBatch(c *Conversation, count int) kafkawire.Batch {
	return batchOf(c, kafkawire.NoProducer, count)
}

var codecs = []kafkawire.Codec{kafkawire.Uncompressed, kafkawire.Gzip, kafkawire.Snappy, kafkawire.LZ4, kafkawire.Zstd}

func compressed(c *Conversation, b kafkawire.Batch, codec kafkawire.Codec) kafkawire.Batch {
	out, err := b.Recompress(codec, math.MaxInt32)
	if err != nil {
		c.Fatalf("%v", err)
	}
	return out
}

// amended changes a batch, and gives it the length and CRC that then fit.
func amended(c *Conversation, b []byte, amend func(*kmsg.RecordBatch)) kafkawire.Batch {
	var fields kmsg.RecordBatch
	if err := fields.ReadFrom(slices.Clone(b)); err != nil {
		c.Fatalf("%v", err)
	}
	amend(&fields)
	out := fields.AppendTo(nil)
	binary.BigEndian.PutUint32(out[8:], uint32(len(out)-12))
	binary.BigEndian.PutUint32(out[17:], crc32.Checksum(out[21:], crc32.MakeTable(crc32.Castagnoli)))
	return out
}

func timed(timestamps ...int64) kafkawire.Batch {
	var records []kafkawire.Record
	for _, timestamp := range timestamps {
		records = append(records, kafkawire.Record{Timestamp: timestamp, Key: []byte("k"), Value: []byte("v")})
	}
	return kafkawire.BuildBatch(nil, kafkawire.NoProducer, records...)
}

func sized(c *Conversation, valueBytes int) kafkawire.Batch {
	return kafkawire.BuildBatch(nil, kafkawire.NoProducer, kafkawire.Record{Timestamp: c.Past, Value: bytes.Repeat([]byte("x"), valueBytes)})
}

// badBatches are refused by both servers.
func badBatches(c *Conversation) [][]byte {
	good := plainBatch(c, 3)
	amend := func(amend func(*kmsg.RecordBatch)) []byte { return amended(c, good, amend) }
	badCRC := slices.Clone(good)
	badCRC[len(badCRC)-2]++
	return [][]byte{
		{},
		good[:10],
		good[:30],
		good[:len(good)-1],
		slices.Concat(good, good),
		badCRC,
		amend(func(b *kmsg.RecordBatch) { b.Magic = 1 }),
		amend(func(b *kmsg.RecordBatch) { b.FirstOffset = 5 }),
		amend(func(b *kmsg.RecordBatch) { b.LastOffsetDelta = 7 }),
		amend(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 2, 1 }),
		amend(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 4, 3 }),
		amend(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta, b.Records = 0, -1, nil }),
		amend(func(b *kmsg.RecordBatch) { b.Records = append(b.Records, 0) }),
		amend(func(b *kmsg.RecordBatch) { b.Records[0] += 2 }),
		amend(func(b *kmsg.RecordBatch) { b.Attributes = 0x20 }),
		amend(func(b *kmsg.RecordBatch) { b.ProducerID, b.ProducerEpoch, b.FirstSequence = 1<<40, 0, -1 }),
	}
}
