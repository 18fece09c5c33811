package nativewire

// Authenticate logs in with a password.
type Authenticate struct {
	Username string
	Password string
}

func (m *Authenticate) fields(c *codec) {
	c.str(&m.Username)
	c.str(&m.Password)
}

// SaslAuthenticate logs in with SASL PLAIN.
type SaslAuthenticate struct {
	Mechanism []byte
	AuthBytes []byte
}

func (m *SaslAuthenticate) fields(c *codec) {
	c.bytes(&m.Mechanism)
	c.bytes(&m.AuthBytes)
}

// ScramClientFirst starts a SCRAM-SHA-256 login.
type ScramClientFirst struct{ Message []byte }

func (m *ScramClientFirst) fields(c *codec) { c.bytes(&m.Message) }

// ScramClientFinal finishes a SCRAM-SHA-256 login.
type ScramClientFinal struct{ Message []byte }

func (m *ScramClientFinal) fields(c *codec) { c.bytes(&m.Message) }

// Publish appends one record, as Sync.
type Publish struct {
	Topic     string
	Partition Option[uint32]
	Key       []byte
	Value     []byte
}

func (m *Publish) fields(c *codec) {
	c.str(&m.Topic)
	c.optU32(&m.Partition)
	c.optBytes(&m.Key)
	c.bytes(&m.Value)
}

// Consume reads committed records from one partition, without waiting.
type Consume struct {
	Topic       string
	Partition   uint32
	Offset      uint64
	MaxMessages uint64
}

func (m *Consume) fields(c *codec) {
	c.str(&m.Topic)
	c.u32(&m.Partition)
	c.u64(&m.Offset)
	c.u64(&m.MaxMessages)
}

// CreateTopic makes a topic.
type CreateTopic struct {
	Name       string
	Partitions Option[uint32]
}

func (m *CreateTopic) fields(c *codec) {
	c.str(&m.Name)
	c.optU32(&m.Partitions)
}

// ListTopics asks for the topics' names.
type ListTopics struct{}

func (*ListTopics) fields(*codec) {}

// DeleteTopic removes a topic and its records.
type DeleteTopic struct{ Name string }

func (m *DeleteTopic) fields(c *codec) { c.str(&m.Name) }

// CommitOffset stores the next offset that a group is to read.
type CommitOffset struct {
	ConsumerGroup string
	Topic         string
	Partition     uint32
	Offset        uint64
}

func (m *CommitOffset) fields(c *codec) {
	c.str(&m.ConsumerGroup)
	c.str(&m.Topic)
	c.u32(&m.Partition)
	c.u64(&m.Offset)
}

// GetOffset asks for a stored offset.
type GetOffset struct {
	ConsumerGroup string
	Topic         string
	Partition     uint32
}

func (m *GetOffset) fields(c *codec) {
	c.str(&m.ConsumerGroup)
	c.str(&m.Topic)
	c.u32(&m.Partition)
}

// GetMetadata asks for a topic's partition count.
type GetMetadata struct{ Topic string }

func (m *GetMetadata) fields(c *codec) { c.str(&m.Topic) }

// GetClusterMetadata describes the gateway and the given topics, or all of
// them.
type GetClusterMetadata struct{ Topics []string }

func (m *GetClusterMetadata) fields(c *codec) { c.strs(&m.Topics) }

// Ping asks for a Pong.
type Ping struct{}

func (*Ping) fields(*codec) {}

// RegisterSchema registers an Avro schema.
type RegisterSchema struct {
	Subject string
	Schema  string
}

func (m *RegisterSchema) fields(c *codec) {
	c.str(&m.Subject)
	c.str(&m.Schema)
}

// GetSchema asks for a registered schema.
type GetSchema struct{ ID int32 }

func (m *GetSchema) fields(c *codec) { c.i32(&m.ID) }

// GetOffsetBounds asks where a partition starts and ends.
type GetOffsetBounds struct {
	Topic     string
	Partition uint32
}

func (m *GetOffsetBounds) fields(c *codec) {
	c.str(&m.Topic)
	c.u32(&m.Partition)
}

// ListGroups asks for the groups' names.
type ListGroups struct{}

func (*ListGroups) fields(*codec) {}

// DescribeGroup asks for a group's stored offsets.
type DescribeGroup struct{ ConsumerGroup string }

func (m *DescribeGroup) fields(c *codec) { c.str(&m.ConsumerGroup) }

// DeleteGroup removes a group that has no members.
type DeleteGroup struct{ ConsumerGroup string }

func (m *DeleteGroup) fields(c *codec) { c.str(&m.ConsumerGroup) }

// GetOffsetForTimestamp asks for the first offset stamped at or after a time.
type GetOffsetForTimestamp struct {
	Topic       string
	Partition   uint32
	TimestampMs int64
}

func (m *GetOffsetForTimestamp) fields(c *codec) {
	c.str(&m.Topic)
	c.u32(&m.Partition)
	c.i64(&m.TimestampMs)
}

// InitProducerID asks for a new producer id, or for a known one's next epoch.
type InitProducerID struct{ ProducerID Option[uint64] }

func (m *InitProducerID) fields(c *codec) { c.optU64(&m.ProducerID) }

// IdempotentPublish appends one record unless its sequence has been seen.
type IdempotentPublish struct {
	Topic         string
	Partition     Option[uint32]
	Key           []byte
	Value         []byte
	ProducerID    uint64
	ProducerEpoch uint16
	Sequence      int32
}

func (m *IdempotentPublish) fields(c *codec) {
	c.str(&m.Topic)
	c.optU32(&m.Partition)
	c.optBytes(&m.Key)
	c.bytes(&m.Value)
	c.u64(&m.ProducerID)
	c.u16(&m.ProducerEpoch)
	c.i32(&m.Sequence)
}

// BeginTransaction opens a producer's transaction.
type BeginTransaction struct {
	TxnID         string
	ProducerID    uint64
	ProducerEpoch uint16
	TimeoutMs     Option[uint64]
}

func (m *BeginTransaction) fields(c *codec) {
	c.str(&m.TxnID)
	c.u64(&m.ProducerID)
	c.u16(&m.ProducerEpoch)
	c.optU64(&m.TimeoutMs)
}

// AddPartitionsToTxn enrols partitions in the open transaction.
type AddPartitionsToTxn struct {
	TxnID         string
	ProducerID    uint64
	ProducerEpoch uint16
	Partitions    []TopicPartition
}

func (m *AddPartitionsToTxn) fields(c *codec) {
	c.str(&m.TxnID)
	c.u64(&m.ProducerID)
	c.u16(&m.ProducerEpoch)
	structs(c, &m.Partitions)
}

// TopicPartition names a partition.
type TopicPartition struct {
	Topic     string
	Partition uint32
}

func (m *TopicPartition) fields(c *codec) {
	c.str(&m.Topic)
	c.u32(&m.Partition)
}

// TransactionalPublish appends one record inside the open transaction.
type TransactionalPublish struct {
	TxnID         string
	Topic         string
	Partition     Option[uint32]
	Key           []byte
	Value         []byte
	ProducerID    uint64
	ProducerEpoch uint16
	Sequence      int32
}

func (m *TransactionalPublish) fields(c *codec) {
	c.str(&m.TxnID)
	c.str(&m.Topic)
	c.optU32(&m.Partition)
	c.optBytes(&m.Key)
	c.bytes(&m.Value)
	c.u64(&m.ProducerID)
	c.u16(&m.ProducerEpoch)
	c.i32(&m.Sequence)
}

// AddOffsetsToTxn stores a group's offsets if the open transaction commits.
type AddOffsetsToTxn struct {
	TxnID         string
	ProducerID    uint64
	ProducerEpoch uint16
	GroupID       string
	Offsets       []TxnOffset
}

func (m *AddOffsetsToTxn) fields(c *codec) {
	c.str(&m.TxnID)
	c.u64(&m.ProducerID)
	c.u16(&m.ProducerEpoch)
	c.str(&m.GroupID)
	structs(c, &m.Offsets)
}

// TxnOffset is the next offset to read in a partition.
type TxnOffset struct {
	Topic     string
	Partition uint32
	Offset    int64
}

func (m *TxnOffset) fields(c *codec) {
	c.str(&m.Topic)
	c.u32(&m.Partition)
	c.i64(&m.Offset)
}

// CommitTransaction commits the open transaction.
type CommitTransaction struct {
	TxnID         string
	ProducerID    uint64
	ProducerEpoch uint16
}

func (m *CommitTransaction) fields(c *codec) {
	c.str(&m.TxnID)
	c.u64(&m.ProducerID)
	c.u16(&m.ProducerEpoch)
}

// AbortTransaction aborts the open transaction.
type AbortTransaction struct {
	TxnID         string
	ProducerID    uint64
	ProducerEpoch uint16
}

func (m *AbortTransaction) fields(c *codec) {
	c.str(&m.TxnID)
	c.u64(&m.ProducerID)
	c.u16(&m.ProducerEpoch)
}

// DescribeQuotas asks for the quotas of the given entities, or of all.
type DescribeQuotas struct{ Entities []QuotaEntity }

func (m *DescribeQuotas) fields(c *codec) { structs(c, &m.Entities) }

// QuotaEntity is who a quota applies to.
type QuotaEntity struct {
	EntityType string
	EntityName Option[string]
}

func (m *QuotaEntity) fields(c *codec) {
	c.str(&m.EntityType)
	c.optStr(&m.EntityName)
}

// AlterQuotas sets and removes quotas.
type AlterQuotas struct{ Alterations []QuotaAlteration }

func (m *AlterQuotas) fields(c *codec) { structs(c, &m.Alterations) }

// QuotaAlteration sets one quota, or removes it if it has no value.
type QuotaAlteration struct {
	EntityType string
	EntityName Option[string]
	QuotaKey   string
	QuotaValue Option[uint64]
}

func (m *QuotaAlteration) fields(c *codec) {
	c.str(&m.EntityType)
	c.optStr(&m.EntityName)
	c.str(&m.QuotaKey)
	c.optU64(&m.QuotaValue)
}

// AlterTopicConfig changes a topic's settings, all or none.
type AlterTopicConfig struct {
	Topic   string
	Configs []TopicConfigEntry
}

func (m *AlterTopicConfig) fields(c *codec) {
	c.str(&m.Topic)
	structs(c, &m.Configs)
}

// TopicConfigEntry sets one key, or restores its default if it has no value.
type TopicConfigEntry struct {
	Key   string
	Value Option[string]
}

func (m *TopicConfigEntry) fields(c *codec) {
	c.str(&m.Key)
	c.optStr(&m.Value)
}

// CreatePartitions raises a topic's partition count. Assignments is ignored.
type CreatePartitions struct {
	Topic             string
	NewPartitionCount uint32
	Assignments       [][]string
}

func (m *CreatePartitions) fields(c *codec) {
	c.str(&m.Topic)
	c.u32(&m.NewPartitionCount)
	list(c, &m.Assignments, (*codec).strs)
}

// DeleteRecords drops everything below an offset in each given partition.
type DeleteRecords struct {
	Topic            string
	PartitionOffsets []PartitionOffset
}

func (m *DeleteRecords) fields(c *codec) {
	c.str(&m.Topic)
	structs(c, &m.PartitionOffsets)
}

// PartitionOffset is an offset in one partition of a topic.
type PartitionOffset struct {
	Partition uint32
	Offset    uint64
}

func (m *PartitionOffset) fields(c *codec) {
	c.u32(&m.Partition)
	c.u64(&m.Offset)
}

// DescribeTopicConfigs asks for the settings of the given topics, or of all.
type DescribeTopicConfigs struct{ Topics []string }

func (m *DescribeTopicConfigs) fields(c *codec) { c.strs(&m.Topics) }
