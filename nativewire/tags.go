package nativewire

// Tags are positions in these tables, so entries are only ever appended.

var requests = [...]func() Request{
	0:  func() Request { return new(Authenticate) },
	1:  func() Request { return new(SaslAuthenticate) },
	2:  func() Request { return new(ScramClientFirst) },
	3:  func() Request { return new(ScramClientFinal) },
	4:  func() Request { return new(Publish) },
	5:  func() Request { return new(Consume) },
	6:  func() Request { return new(CreateTopic) },
	7:  func() Request { return new(ListTopics) },
	8:  func() Request { return new(DeleteTopic) },
	9:  func() Request { return new(CommitOffset) },
	10: func() Request { return new(GetOffset) },
	11: func() Request { return new(GetMetadata) },
	12: func() Request { return new(GetClusterMetadata) },
	13: func() Request { return new(Ping) },
	14: func() Request { return new(RegisterSchema) },
	15: func() Request { return new(GetSchema) },
	16: func() Request { return new(GetOffsetBounds) },
	17: func() Request { return new(ListGroups) },
	18: func() Request { return new(DescribeGroup) },
	19: func() Request { return new(DeleteGroup) },
	20: func() Request { return new(GetOffsetForTimestamp) },
	21: func() Request { return new(InitProducerID) },
	22: func() Request { return new(IdempotentPublish) },
	23: func() Request { return new(BeginTransaction) },
	24: func() Request { return new(AddPartitionsToTxn) },
	25: func() Request { return new(TransactionalPublish) },
	26: func() Request { return new(AddOffsetsToTxn) },
	27: func() Request { return new(CommitTransaction) },
	28: func() Request { return new(AbortTransaction) },
	29: func() Request { return new(DescribeQuotas) },
	30: func() Request { return new(AlterQuotas) },
	31: func() Request { return new(AlterTopicConfig) },
	32: func() Request { return new(CreatePartitions) },
	33: func() Request { return new(DeleteRecords) },
	34: func() Request { return new(DescribeTopicConfigs) },
	35: func() Request { return new(Hello) },
	36: func() Request { return new(PublishBatch) },
	37: func() Request { return new(DescribeTopic) },
	38: func() Request { return new(Read) },
	39: func() Request { return new(InitProducer) },
	40: func() Request { return new(EnrolPartitions) },
	41: func() Request { return new(EndTransaction) },
	42: func() Request { return new(StoreOffsets) },
	43: func() Request { return new(FetchOffsets) },
	44: func() Request { return new(DeleteOffset) },
	45: func() Request { return new(GroupHeartbeat) },
	46: func() Request { return new(ReadAudit) },
	47: func() Request { return new(QueueHeartbeat) },
	48: func() Request { return new(TakeJobs) },
	49: func() Request { return new(SettleJobs) },
	50: func() Request { return new(AlterGroupConfig) },
	51: func() Request { return new(PublishCompressed) },
}

var responses = [...]func() Response{
	0:  func() Response { return new(Authenticated) },
	1:  func() Response { return new(ScramServerFirst) },
	2:  func() Response { return new(ScramServerFinal) },
	3:  func() Response { return new(Published) },
	4:  func() Response { return new(Messages) },
	5:  func() Response { return new(TopicCreated) },
	6:  func() Response { return new(Topics) },
	7:  func() Response { return new(TopicDeleted) },
	8:  func() Response { return new(OffsetCommitted) },
	9:  func() Response { return new(Offset) },
	10: func() Response { return new(Metadata) },
	11: func() Response { return new(ClusterMetadata) },
	12: func() Response { return new(SchemaRegistered) },
	13: func() Response { return new(Schema) },
	14: func() Response { return new(Pong) },
	15: func() Response { return new(OffsetBounds) },
	16: func() Response { return new(Groups) },
	17: func() Response { return new(GroupDescription) },
	18: func() Response { return new(GroupDeleted) },
	19: func() Response { return new(OffsetForTimestamp) },
	20: func() Response { return new(Error) },
	21: func() Response { return new(Ok) },
	22: func() Response { return new(ProducerIDInitialized) },
	23: func() Response { return new(IdempotentPublished) },
	24: func() Response { return new(TransactionStarted) },
	25: func() Response { return new(PartitionsAddedToTxn) },
	26: func() Response { return new(TransactionalPublished) },
	27: func() Response { return new(OffsetsAddedToTxn) },
	28: func() Response { return new(TransactionCommitted) },
	29: func() Response { return new(TransactionAborted) },
	30: func() Response { return new(QuotasDescribed) },
	31: func() Response { return new(QuotasAltered) },
	32: func() Response { return new(Throttled) },
	33: func() Response { return new(TopicConfigAltered) },
	34: func() Response { return new(PartitionsCreated) },
	35: func() Response { return new(RecordsDeleted) },
	36: func() Response { return new(TopicConfigsDescribed) },
	37: func() Response { return new(Welcome) },
	38: func() Response { return new(BatchPublished) },
	39: func() Response { return new(TopicDescribed) },
	40: func() Response { return new(RecordsRead) },
	41: func() Response { return new(OffsetsFetched) },
	42: func() Response { return new(GroupAssigned) },
	43: func() Response { return new(AuditRead) },
	44: func() Response { return new(JobsTaken) },
	45: func() Response { return new(JobsSettled) },
}

func (*Authenticate) requestTag() uint32          { return 0 }
func (*SaslAuthenticate) requestTag() uint32      { return 1 }
func (*ScramClientFirst) requestTag() uint32      { return 2 }
func (*ScramClientFinal) requestTag() uint32      { return 3 }
func (*Publish) requestTag() uint32               { return 4 }
func (*Consume) requestTag() uint32               { return 5 }
func (*CreateTopic) requestTag() uint32           { return 6 }
func (*ListTopics) requestTag() uint32            { return 7 }
func (*DeleteTopic) requestTag() uint32           { return 8 }
func (*CommitOffset) requestTag() uint32          { return 9 }
func (*GetOffset) requestTag() uint32             { return 10 }
func (*GetMetadata) requestTag() uint32           { return 11 }
func (*GetClusterMetadata) requestTag() uint32    { return 12 }
func (*Ping) requestTag() uint32                  { return 13 }
func (*RegisterSchema) requestTag() uint32        { return 14 }
func (*GetSchema) requestTag() uint32             { return 15 }
func (*GetOffsetBounds) requestTag() uint32       { return 16 }
func (*ListGroups) requestTag() uint32            { return 17 }
func (*DescribeGroup) requestTag() uint32         { return 18 }
func (*DeleteGroup) requestTag() uint32           { return 19 }
func (*GetOffsetForTimestamp) requestTag() uint32 { return 20 }
func (*InitProducerID) requestTag() uint32        { return 21 }
func (*IdempotentPublish) requestTag() uint32     { return 22 }
func (*BeginTransaction) requestTag() uint32      { return 23 }
func (*AddPartitionsToTxn) requestTag() uint32    { return 24 }
func (*TransactionalPublish) requestTag() uint32  { return 25 }
func (*AddOffsetsToTxn) requestTag() uint32       { return 26 }
func (*CommitTransaction) requestTag() uint32     { return 27 }
func (*AbortTransaction) requestTag() uint32      { return 28 }
func (*DescribeQuotas) requestTag() uint32        { return 29 }
func (*AlterQuotas) requestTag() uint32           { return 30 }
func (*AlterTopicConfig) requestTag() uint32      { return 31 }
func (*CreatePartitions) requestTag() uint32      { return 32 }
func (*DeleteRecords) requestTag() uint32         { return 33 }
func (*DescribeTopicConfigs) requestTag() uint32  { return 34 }
func (*Hello) requestTag() uint32                 { return 35 }
func (*PublishBatch) requestTag() uint32          { return 36 }
func (*DescribeTopic) requestTag() uint32         { return 37 }
func (*Read) requestTag() uint32                  { return 38 }
func (*InitProducer) requestTag() uint32          { return 39 }
func (*EnrolPartitions) requestTag() uint32       { return 40 }
func (*EndTransaction) requestTag() uint32        { return 41 }
func (*StoreOffsets) requestTag() uint32          { return 42 }
func (*FetchOffsets) requestTag() uint32          { return 43 }
func (*DeleteOffset) requestTag() uint32          { return 44 }
func (*GroupHeartbeat) requestTag() uint32        { return 45 }
func (*ReadAudit) requestTag() uint32             { return 46 }
func (*QueueHeartbeat) requestTag() uint32        { return 47 }
func (*TakeJobs) requestTag() uint32              { return 48 }
func (*SettleJobs) requestTag() uint32            { return 49 }
func (*AlterGroupConfig) requestTag() uint32      { return 50 }
func (*PublishCompressed) requestTag() uint32     { return 51 }

func (*Authenticated) responseTag() uint32          { return 0 }
func (*ScramServerFirst) responseTag() uint32       { return 1 }
func (*ScramServerFinal) responseTag() uint32       { return 2 }
func (*Published) responseTag() uint32              { return 3 }
func (*Messages) responseTag() uint32               { return 4 }
func (*TopicCreated) responseTag() uint32           { return 5 }
func (*Topics) responseTag() uint32                 { return 6 }
func (*TopicDeleted) responseTag() uint32           { return 7 }
func (*OffsetCommitted) responseTag() uint32        { return 8 }
func (*Offset) responseTag() uint32                 { return 9 }
func (*Metadata) responseTag() uint32               { return 10 }
func (*ClusterMetadata) responseTag() uint32        { return 11 }
func (*SchemaRegistered) responseTag() uint32       { return 12 }
func (*Schema) responseTag() uint32                 { return 13 }
func (*Pong) responseTag() uint32                   { return 14 }
func (*OffsetBounds) responseTag() uint32           { return 15 }
func (*Groups) responseTag() uint32                 { return 16 }
func (*GroupDescription) responseTag() uint32       { return 17 }
func (*GroupDeleted) responseTag() uint32           { return 18 }
func (*OffsetForTimestamp) responseTag() uint32     { return 19 }
func (*Error) responseTag() uint32                  { return 20 }
func (*Ok) responseTag() uint32                     { return 21 }
func (*ProducerIDInitialized) responseTag() uint32  { return 22 }
func (*IdempotentPublished) responseTag() uint32    { return 23 }
func (*TransactionStarted) responseTag() uint32     { return 24 }
func (*PartitionsAddedToTxn) responseTag() uint32   { return 25 }
func (*TransactionalPublished) responseTag() uint32 { return 26 }
func (*OffsetsAddedToTxn) responseTag() uint32      { return 27 }
func (*TransactionCommitted) responseTag() uint32   { return 28 }
func (*TransactionAborted) responseTag() uint32     { return 29 }
func (*QuotasDescribed) responseTag() uint32        { return 30 }
func (*QuotasAltered) responseTag() uint32          { return 31 }
func (*Throttled) responseTag() uint32              { return 32 }
func (*TopicConfigAltered) responseTag() uint32     { return 33 }
func (*PartitionsCreated) responseTag() uint32      { return 34 }
func (*RecordsDeleted) responseTag() uint32         { return 35 }
func (*TopicConfigsDescribed) responseTag() uint32  { return 36 }
func (*Welcome) responseTag() uint32                { return 37 }
func (*BatchPublished) responseTag() uint32         { return 38 }
func (*TopicDescribed) responseTag() uint32         { return 39 }
func (*RecordsRead) responseTag() uint32            { return 40 }
func (*OffsetsFetched) responseTag() uint32         { return 41 }
func (*GroupAssigned) responseTag() uint32          { return 42 }
func (*AuditRead) responseTag() uint32              { return 43 }
func (*JobsTaken) responseTag() uint32              { return 44 }
func (*JobsSettled) responseTag() uint32            { return 45 }
