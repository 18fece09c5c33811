package nativewire

// PublishCompressed is PublishBatch for records that the client has compressed.
// They are stored as they come, so they are in Kafka's format.
type PublishCompressed struct {
	Topic      string
	Partition  uint32
	Durability Durability
	Resend     bool
	Producer   Option[BatchProducer]
	// Codec is numbered as in Kafka: 1 gzip, 2 snappy, 3 lz4, 4 zstd.
	Codec uint32
	Count uint32
	// BaseTimestamp is the Unix millisecond that the records' timestamp deltas count
	// from. With none, it is the server's time.
	BaseTimestamp Option[int64]
	// MaxTimestampDelta is the largest of those deltas.
	MaxTimestampDelta int64
	// Records is what follows the header in a Kafka record batch of magic 2.
	Records []byte
}

func (m *PublishCompressed) fields(c *codec) {
	c.str(&m.Topic)
	c.u32(&m.Partition)
	c.durability(&m.Durability)
	c.bool(&m.Resend)
	option(c, &m.Producer, nested)
	c.u32(&m.Codec)
	c.u32(&m.Count)
	option(c, &m.BaseTimestamp, (*codec).i64)
	c.i64(&m.MaxTimestampDelta)
	c.bytes(&m.Records)
}
