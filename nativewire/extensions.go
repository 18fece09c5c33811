package nativewire

import "math"

// Version is the highest wire version that this package speaks.
const Version = 1

// TopicID tells a topic from an earlier one of the same name.
type TopicID [16]byte

// Hello names the client and the highest wire version that it speaks. From then
// on, every Error on the connection starts with a Code.
type Hello struct {
	Version  uint16
	ClientID string
}

func (m *Hello) fields(c *codec) {
	c.u16(&m.Version)
	c.str(&m.ClientID)
}

// Welcome answers Hello with the version to be used.
type Welcome struct {
	Version         uint16
	MaxRequestBytes uint32
}

func (m *Welcome) fields(c *codec) {
	c.u16(&m.Version)
	c.u32(&m.MaxRequestBytes)
}

// PublishBatch appends records to one partition, all or none.
type PublishBatch struct {
	Topic      string
	Partition  uint32
	Durability Durability
	// Resend marks the first publish sent again after a Throttled.
	Resend   bool
	Producer Option[BatchProducer]
	Records  []NewRecord
}

func (m *PublishBatch) fields(c *codec) {
	c.str(&m.Topic)
	c.u32(&m.Partition)
	c.durability(&m.Durability)
	c.bool(&m.Resend)
	option(c, &m.Producer, nested)
	structs(c, &m.Records)
}

// BatchProducer makes a batch idempotent, and part of a transaction if it has a
// transactional id.
type BatchProducer struct {
	ProducerID    uint64
	ProducerEpoch uint16
	// Sequence is that of the first record.
	Sequence        int32
	TransactionalID Option[string]
}

func (m *BatchProducer) fields(c *codec) {
	c.u64(&m.ProducerID)
	c.u16(&m.ProducerEpoch)
	c.i32(&m.Sequence)
	c.optStr(&m.TransactionalID)
}

// NewRecord is a record to be appended.
type NewRecord struct {
	// Timestamp is in Unix milliseconds. With none, the server stamps the
	// record.
	Timestamp Option[int64]
	Key       []byte
	Value     []byte
	Headers   []Header
}

func (m *NewRecord) fields(c *codec) {
	option(c, &m.Timestamp, (*codec).i64)
	c.optBytes(&m.Key)
	c.optBytes(&m.Value)
	structs(c, &m.Headers)
}

// Header is one header of a record. Keys may repeat and hold any bytes.
type Header struct {
	Key   string
	Value []byte
}

func (m *Header) fields(c *codec) {
	c.byteString(&m.Key)
	c.optBytes(&m.Value)
}

// BatchPublished answers PublishBatch.
type BatchPublished struct {
	BaseOffset uint64
	// AppendTime replaces the records' timestamps on a LogAppendTime topic.
	AppendTime Option[int64]
	Duplicate  bool
}

func (m *BatchPublished) fields(c *codec) {
	c.u64(&m.BaseOffset)
	option(c, &m.AppendTime, (*codec).i64)
	c.bool(&m.Duplicate)
}

// DescribeTopic asks for a topic's identity and partition count.
type DescribeTopic struct {
	Topic string
	// Create makes a missing topic if a publish would.
	Create bool
}

func (m *DescribeTopic) fields(c *codec) {
	c.str(&m.Topic)
	c.bool(&m.Create)
}

// TopicDescribed answers DescribeTopic.
type TopicDescribed struct {
	TopicID    TopicID
	Partitions uint32
}

func (m *TopicDescribed) fields(c *codec) {
	c.raw(m.TopicID[:])
	c.u32(&m.Partitions)
}

// Read reads whole records from many partitions, and waits if there are none.
type Read struct {
	// Group names the consumer group whose quota applies.
	Group         Option[string]
	ReadCommitted bool
	MaxWaitMs     uint32
	MaxBytes      uint32
	Positions     []Position
}

func (m *Read) fields(c *codec) {
	c.optStr(&m.Group)
	c.bool(&m.ReadCommitted)
	c.u32(&m.MaxWaitMs)
	c.u32(&m.MaxBytes)
	structs(c, &m.Positions)
}

// Position is the next offset to read in a partition. Unless its TopicID is
// zero, it holds only for the topic with that identity.
type Position struct {
	Topic     string
	TopicID   TopicID
	Partition uint32
	Offset    uint64
}

func (m *Position) fields(c *codec) {
	c.str(&m.Topic)
	c.raw(m.TopicID[:])
	c.u32(&m.Partition)
	c.u64(&m.Offset)
}

// RecordsRead answers Read, with one entry for each position and in their
// order.
type RecordsRead struct{ Partitions []PartitionRecords }

func (m *RecordsRead) fields(c *codec) { structs(c, &m.Partitions) }

// UnknownOffset is the Latest of a partition whose upstream leader has yet to
// answer. It is Kafka's -1.
const UnknownOffset uint64 = math.MaxUint64

// PartitionRecords is what a Read found in one partition.
type PartitionRecords struct {
	// Next is where to go on. It can move with no records, past gaps, markers
	// and aborted transactions.
	Next    Position
	Error   Option[string]
	Latest  uint64
	Records []Record
}

func (m *PartitionRecords) fields(c *codec) {
	m.Next.fields(c)
	c.optStr(&m.Error)
	c.u64(&m.Latest)
	structs(c, &m.Records)
}

// Record is a stored record.
type Record struct {
	Offset    uint64
	Timestamp int64
	Key       []byte
	Value     []byte
	Headers   []Header
}

func (m *Record) fields(c *codec) {
	c.u64(&m.Offset)
	c.i64(&m.Timestamp)
	c.optBytes(&m.Key)
	c.optBytes(&m.Value)
	structs(c, &m.Headers)
}

// InitProducer asks for a Kafka producer id. Under a transactional id, it
// fences that id's earlier producer and aborts its transaction.
type InitProducer struct {
	TransactionalID Option[string]
	TimeoutMs       uint32
	// Current asks for the caller's own next epoch, which is refused if the
	// caller has been fenced.
	Current Option[ProducerEpoch]
}

func (m *InitProducer) fields(c *codec) {
	c.optStr(&m.TransactionalID)
	c.u32(&m.TimeoutMs)
	option(c, &m.Current, nested)
}

// ProducerEpoch is one incarnation of a producer.
type ProducerEpoch struct {
	ProducerID    uint64
	ProducerEpoch uint16
}

func (m *ProducerEpoch) fields(c *codec) {
	c.u64(&m.ProducerID)
	c.u16(&m.ProducerEpoch)
}

// Transaction names the transaction of a producer made by InitProducer.
type Transaction struct {
	TransactionalID string
	ProducerID      uint64
	ProducerEpoch   uint16
}

func (m *Transaction) fields(c *codec) {
	c.str(&m.TransactionalID)
	c.u64(&m.ProducerID)
	c.u16(&m.ProducerEpoch)
}

// EnrolPartitions adds partitions to a transaction, opening it if need be.
type EnrolPartitions struct {
	Transaction Transaction
	Partitions  []TopicPartition
}

func (m *EnrolPartitions) fields(c *codec) {
	m.Transaction.fields(c)
	structs(c, &m.Partitions)
}

// EndTransaction commits or aborts a transaction.
type EndTransaction struct {
	Transaction Transaction
	Commit      bool
}

func (m *EndTransaction) fields(c *codec) {
	m.Transaction.fields(c)
	c.bool(&m.Commit)
}

// StoreOffsets stores a group's positions, at once or when a transaction
// commits.
type StoreOffsets struct {
	Group       string
	Member      Option[Member]
	Transaction Option[Transaction]
	Positions   []Position
}

func (m *StoreOffsets) fields(c *codec) {
	c.str(&m.Group)
	option(c, &m.Member, nested)
	option(c, &m.Transaction, nested)
	structs(c, &m.Positions)
}

// Member is one consumer of a group.
type Member struct {
	MemberID    string
	MemberEpoch int32
}

func (m *Member) fields(c *codec) {
	c.str(&m.MemberID)
	c.i32(&m.MemberEpoch)
}

// FetchOffsets asks for partitions' bounds and, if it names a group, for the
// offsets stored there.
type FetchOffsets struct {
	Group Option[string]
	// Stable waits out transactions that have offsets pending.
	Stable     bool
	Partitions []TopicPartition
}

func (m *FetchOffsets) fields(c *codec) {
	c.optStr(&m.Group)
	c.bool(&m.Stable)
	structs(c, &m.Partitions)
}

// OffsetsFetched answers FetchOffsets, with one entry for each partition and in
// their order.
type OffsetsFetched struct{ Partitions []PartitionOffsets }

func (m *OffsetsFetched) fields(c *codec) { structs(c, &m.Partitions) }

// PartitionOffsets is a stored offset beside its partition's bounds.
type PartitionOffsets struct {
	TopicID  TopicID
	Stored   Option[uint64]
	Earliest uint64
	// Stable is the first offset of the oldest open transaction, or else
	// Latest.
	Stable uint64
	Latest uint64
}

func (m *PartitionOffsets) fields(c *codec) {
	c.raw(m.TopicID[:])
	c.optU64(&m.Stored)
	c.u64(&m.Earliest)
	c.u64(&m.Stable)
	c.u64(&m.Latest)
}

// DeleteOffset removes a stored offset.
type DeleteOffset struct {
	Group     string
	Topic     string
	Partition uint32
}

func (m *DeleteOffset) fields(c *codec) {
	c.str(&m.Group)
	c.str(&m.Topic)
	c.u32(&m.Partition)
}

// GroupHeartbeat joins a group at epoch 0, leaves it at epoch -1, and otherwise
// keeps the member alive and reports what it holds.
type GroupHeartbeat struct {
	Group              string
	Member             Member
	RebalanceTimeoutMs uint32
	Topics             []string
	Owned              []Assignment
}

func (m *GroupHeartbeat) fields(c *codec) {
	c.str(&m.Group)
	m.Member.fields(c)
	c.u32(&m.RebalanceTimeoutMs)
	c.strs(&m.Topics)
	structs(c, &m.Owned)
}

// Assignment is some partitions of one topic.
type Assignment struct {
	Topic      string
	TopicID    TopicID
	Partitions []uint32
}

func (m *Assignment) fields(c *codec) {
	c.str(&m.Topic)
	c.raw(m.TopicID[:])
	list(c, &m.Partitions, (*codec).u32)
}

// GroupAssigned answers GroupHeartbeat.
type GroupAssigned struct {
	MemberEpoch         int32
	HeartbeatIntervalMs uint32
	// Assigned is all that the member should hold. None means no change.
	Assigned Option[[]Assignment]
}

func (m *GroupAssigned) fields(c *codec) {
	c.i32(&m.MemberEpoch)
	c.u32(&m.HeartbeatIntervalMs)
	option(c, &m.Assigned, structs)
}
