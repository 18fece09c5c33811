package nativewire

// Authenticated accepts a login for ExpiresIn seconds.
type Authenticated struct {
	SessionID string
	ExpiresIn uint64
}

func (m *Authenticated) fields(c *codec) {
	c.str(&m.SessionID)
	c.u64(&m.ExpiresIn)
}

// ScramServerFirst is the SCRAM challenge.
type ScramServerFirst struct{ Message []byte }

func (m *ScramServerFirst) fields(c *codec) { c.bytes(&m.Message) }

// ScramServerFinal ends a SCRAM login; only success has the optional fields.
type ScramServerFinal struct {
	Message   []byte
	SessionID Option[string]
	ExpiresIn Option[uint64]
}

func (m *ScramServerFinal) fields(c *codec) {
	c.bytes(&m.Message)
	c.optStr(&m.SessionID)
	c.optU64(&m.ExpiresIn)
}

// Published answers Publish.
type Published struct {
	Offset    uint64
	Partition uint32
}

func (m *Published) fields(c *codec) {
	c.u64(&m.Offset)
	c.u32(&m.Partition)
}

// Messages answers Consume.
type Messages struct{ Messages []MessageData }

func (m *Messages) fields(c *codec) { structs(c, &m.Messages) }

// MessageData is a record without its headers.
type MessageData struct {
	Offset    uint64
	Key       []byte
	Value     []byte
	Timestamp int64
}

func (m *MessageData) fields(c *codec) {
	c.u64(&m.Offset)
	c.optBytes(&m.Key)
	c.bytes(&m.Value)
	c.i64(&m.Timestamp)
}

// TopicCreated answers CreateTopic.
type TopicCreated struct {
	Name       string
	Partitions uint32
}

func (m *TopicCreated) fields(c *codec) {
	c.str(&m.Name)
	c.u32(&m.Partitions)
}

// Topics answers ListTopics.
type Topics struct{ Topics []string }

func (m *Topics) fields(c *codec) { c.strs(&m.Topics) }

// TopicDeleted answers DeleteTopic.
type TopicDeleted struct{}

func (*TopicDeleted) fields(*codec) {}

// OffsetCommitted answers CommitOffset.
type OffsetCommitted struct{}

func (*OffsetCommitted) fields(*codec) {}

// Offset answers GetOffset.
type Offset struct{ Offset Option[uint64] }

func (m *Offset) fields(c *codec) { c.optU64(&m.Offset) }

// Metadata answers GetMetadata.
type Metadata struct {
	Name       string
	Partitions uint32
}

func (m *Metadata) fields(c *codec) {
	c.str(&m.Name)
	c.u32(&m.Partitions)
}

// ClusterMetadata answers GetClusterMetadata.
type ClusterMetadata struct {
	ControllerID Option[string]
	Brokers      []BrokerInfo
	Topics       []TopicMetadata
}

func (m *ClusterMetadata) fields(c *codec) {
	c.optStr(&m.ControllerID)
	structs(c, &m.Brokers)
	structs(c, &m.Topics)
}

// BrokerInfo is an address to dial.
type BrokerInfo struct {
	NodeID string
	Host   string
	Port   uint16
	Rack   Option[string]
}

func (m *BrokerInfo) fields(c *codec) {
	c.str(&m.NodeID)
	c.str(&m.Host)
	c.u16(&m.Port)
	c.optStr(&m.Rack)
}

// TopicMetadata describes a topic.
type TopicMetadata struct {
	Name       string
	IsInternal bool
	Partitions []PartitionMetadata
}

func (m *TopicMetadata) fields(c *codec) {
	c.str(&m.Name)
	c.bool(&m.IsInternal)
	structs(c, &m.Partitions)
}

// PartitionMetadata describes a partition.
type PartitionMetadata struct {
	Partition uint32
	Leader    Option[string]
	Replicas  []string
	ISR       []string
	Offline   bool
}

func (m *PartitionMetadata) fields(c *codec) {
	c.u32(&m.Partition)
	c.optStr(&m.Leader)
	c.strs(&m.Replicas)
	c.strs(&m.ISR)
	c.bool(&m.Offline)
}

// SchemaRegistered answers RegisterSchema.
type SchemaRegistered struct{ ID int32 }

func (m *SchemaRegistered) fields(c *codec) { c.i32(&m.ID) }

// Schema answers GetSchema.
type Schema struct {
	ID     int32
	Schema string
}

func (m *Schema) fields(c *codec) {
	c.i32(&m.ID)
	c.str(&m.Schema)
}

// Pong answers Ping.
type Pong struct{}

func (*Pong) fields(*codec) {}

// OffsetBounds gives the first retained offset and the next to be assigned.
type OffsetBounds struct {
	Earliest uint64
	Latest   uint64
}

func (m *OffsetBounds) fields(c *codec) {
	c.u64(&m.Earliest)
	c.u64(&m.Latest)
}

// Groups answers ListGroups.
type Groups struct{ Groups []string }

func (m *Groups) fields(c *codec) { c.strs(&m.Groups) }

// GroupDescription gives a group's offsets by topic and partition.
type GroupDescription struct {
	ConsumerGroup string
	Offsets       map[string]map[uint32]uint64
}

func (m *GroupDescription) fields(c *codec) {
	c.str(&m.ConsumerGroup)
	pairs(c, &m.Offsets, (*codec).str, func(c *codec, offsets *map[uint32]uint64) {
		pairs(c, offsets, (*codec).u32, (*codec).u64)
	})
}

// GroupDeleted answers DeleteGroup.
type GroupDeleted struct{}

func (*GroupDeleted) fields(*codec) {}

// OffsetForTimestamp answers GetOffsetForTimestamp.
type OffsetForTimestamp struct{ Offset Option[uint64] }

func (m *OffsetForTimestamp) fields(c *codec) { c.optU64(&m.Offset) }

// Error may answer any request.
type Error struct{ Message string }

func (m *Error) fields(c *codec) { c.str(&m.Message) }

// Ok answers the extended requests that have nothing to report.
type Ok struct{}

func (*Ok) fields(*codec) {}

// ProducerIDInitialized answers InitProducerID and InitProducer.
type ProducerIDInitialized struct {
	ProducerID    uint64
	ProducerEpoch uint16
}

func (m *ProducerIDInitialized) fields(c *codec) {
	c.u64(&m.ProducerID)
	c.u16(&m.ProducerEpoch)
}

// IdempotentPublished answers IdempotentPublish.
type IdempotentPublished struct {
	Offset    uint64
	Partition uint32
	Duplicate bool
}

func (m *IdempotentPublished) fields(c *codec) {
	c.u64(&m.Offset)
	c.u32(&m.Partition)
	c.bool(&m.Duplicate)
}

// TransactionStarted answers BeginTransaction.
type TransactionStarted struct{ TxnID string }

func (m *TransactionStarted) fields(c *codec) { c.str(&m.TxnID) }

// PartitionsAddedToTxn gives the number of partitions now enrolled.
type PartitionsAddedToTxn struct {
	TxnID          string
	PartitionCount uint64
}

func (m *PartitionsAddedToTxn) fields(c *codec) {
	c.str(&m.TxnID)
	c.u64(&m.PartitionCount)
}

// TransactionalPublished answers TransactionalPublish.
type TransactionalPublished struct {
	Offset    uint64
	Partition uint32
	Sequence  int32
}

func (m *TransactionalPublished) fields(c *codec) {
	c.u64(&m.Offset)
	c.u32(&m.Partition)
	c.i32(&m.Sequence)
}

// OffsetsAddedToTxn answers AddOffsetsToTxn.
type OffsetsAddedToTxn struct{ TxnID string }

func (m *OffsetsAddedToTxn) fields(c *codec) { c.str(&m.TxnID) }

// TransactionCommitted answers CommitTransaction.
type TransactionCommitted struct{ TxnID string }

func (m *TransactionCommitted) fields(c *codec) { c.str(&m.TxnID) }

// TransactionAborted answers AbortTransaction.
type TransactionAborted struct{ TxnID string }

func (m *TransactionAborted) fields(c *codec) { c.str(&m.TxnID) }

// QuotasDescribed answers DescribeQuotas.
type QuotasDescribed struct{ Entries []QuotaEntry }

func (m *QuotasDescribed) fields(c *codec) { structs(c, &m.Entries) }

// QuotaEntry is one entity's quotas.
type QuotaEntry struct {
	EntityType string
	EntityName Option[string]
	Quotas     map[string]uint64
}

func (m *QuotaEntry) fields(c *codec) {
	c.str(&m.EntityType)
	c.optStr(&m.EntityName)
	pairs(c, &m.Quotas, (*codec).str, (*codec).u64)
}

// QuotasAltered answers AlterQuotas.
type QuotasAltered struct{ AlteredCount uint64 }

func (m *QuotasAltered) fields(c *codec) { c.u64(&m.AlteredCount) }

// Throttled may answer any request, which was then not executed.
type Throttled struct {
	ThrottleTimeMs uint64
	QuotaType      string
	Entity         string
}

func (m *Throttled) fields(c *codec) {
	c.u64(&m.ThrottleTimeMs)
	c.str(&m.QuotaType)
	c.str(&m.Entity)
}

// TopicConfigAltered answers AlterTopicConfig.
type TopicConfigAltered struct {
	Topic        string
	ChangedCount uint64
}

func (m *TopicConfigAltered) fields(c *codec) {
	c.str(&m.Topic)
	c.u64(&m.ChangedCount)
}

// PartitionsCreated answers CreatePartitions.
type PartitionsCreated struct {
	Topic             string
	NewPartitionCount uint32
}

func (m *PartitionsCreated) fields(c *codec) {
	c.str(&m.Topic)
	c.u32(&m.NewPartitionCount)
}

// RecordsDeleted answers DeleteRecords.
type RecordsDeleted struct {
	Topic   string
	Results []DeleteRecordsResult
}

func (m *RecordsDeleted) fields(c *codec) {
	c.str(&m.Topic)
	structs(c, &m.Results)
}

// DeleteRecordsResult is where one partition now starts.
type DeleteRecordsResult struct {
	Partition    uint32
	LowWatermark uint64
	Error        Option[string]
}

func (m *DeleteRecordsResult) fields(c *codec) {
	c.u32(&m.Partition)
	c.u64(&m.LowWatermark)
	c.optStr(&m.Error)
}

// TopicConfigsDescribed answers DescribeTopicConfigs.
type TopicConfigsDescribed struct{ Configs []TopicConfigDescription }

func (m *TopicConfigsDescribed) fields(c *codec) { structs(c, &m.Configs) }

// TopicConfigDescription is one topic's settings.
type TopicConfigDescription struct {
	Topic   string
	Configs map[string]TopicConfigValue
}

func (m *TopicConfigDescription) fields(c *codec) {
	c.str(&m.Topic)
	pairs(c, &m.Configs, (*codec).str, nested)
}

// TopicConfigValue is one setting.
type TopicConfigValue struct {
	Value       string
	IsDefault   bool
	IsReadOnly  bool
	IsSensitive bool
}

func (m *TopicConfigValue) fields(c *codec) {
	c.str(&m.Value)
	c.bool(&m.IsDefault)
	c.bool(&m.IsReadOnly)
	c.bool(&m.IsSensitive)
}
