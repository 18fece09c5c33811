package differential

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/kafkawire"
)

// topic is addressed by name or by id, as the version of a request decides.
type topic struct {
	name string
	id   [16]byte
}

// createTopic makes a topic of this conversation, with configs as name=value.
func createTopic(c *Conversation, name string, partitions int32, configs ...string) topic {
	created := Peek(c.Conn, 7, createRequest(newTopic(c.Name(name), partitions, 1, configs...))).Topics[0]
	if created.ErrorCode != 0 {
		c.Fatalf("create topic %s: error code %d", name, created.ErrorCode)
	}
	return topic{created.Topic, created.TopicID}
}

// missingTopic has a name and an id that neither server knows.
func missingTopic(c *Conversation) topic {
	return topic{c.Name("missing"), [16]byte{0xde, 0xad, 15: 1}}
}

func createRequest(topics ...kmsg.CreateTopicsRequestTopic) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{Topics: topics, TimeoutMillis: 60_000}
}

func newTopic(name string, partitions int32, replicas int16, configs ...string) kmsg.CreateTopicsRequestTopic {
	t := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: replicas}
	for _, config := range configs {
		name, value := splitConfig(config)
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: value})
	}
	return t
}

// splitConfig parses name=value. A bare name has a null value.
func splitConfig(config string) (string, *string) {
	if name, value, ok := strings.Cut(config, "="); ok {
		return name, &value
	}
	return config, nil
}

func deleteTopic(c *Conversation, t topic) {
	Peek(c.Conn, 5, &kmsg.DeleteTopicsRequest{TopicNames: []string{t.name}, TimeoutMillis: 60_000})
}

// produceRequest writes one batch with acks=all.
func produceRequest(t topic, partition int32, batch []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 60_000, Topics: []kmsg.ProduceRequestTopic{{
		Topic: t.name, TopicID: t.id, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch}},
	}}}
}

// produce writes one batch at the newest version.
func produce(c *Conversation, t topic, partition int32, batch []byte) kmsg.ProduceResponseTopicPartition {
	return Ask(c.Conn, newest(kmsg.Produce), produceRequest(t, partition, batch)).Topics[0].Partitions[0]
}

// fetchRequest reads one partition, without waiting and without a session.
func fetchRequest(t topic, partition int32, offset int64) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaID, req.SessionEpoch, req.MaxBytes = -1, -1, 50<<20
	return alsoFetch(req, t, partition, offset)
}

// alsoFetch adds a partition to the end of a request.
func alsoFetch(req *kmsg.FetchRequest, t topic, partition int32, offset int64) *kmsg.FetchRequest {
	if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != t.name {
		req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: t.name, TopicID: t.id})
	}
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, offset, 10<<20
	last := &req.Topics[len(req.Topics)-1]
	last.Partitions = append(last.Partitions, p)
	return req
}

// fetch reads one partition at the newest version.
func fetch(c *Conversation, t topic, partition int32, offset int64) *kmsg.FetchResponse {
	return Ask(c.Conn, newest(kmsg.Fetch), fetchRequest(t, partition, offset))
}

func listOffsetsRequest(t topic, partition int32, timestamp int64) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{ReplicaID: -1, TimeoutMillis: 60_000, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic: t.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: timestamp}},
	}}}
}

func metadataRequest(names ...string) *kmsg.MetadataRequest {
	req := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return req
}

// idempotentProducer gets a producer id, at sequence 0.
func idempotentProducer(c *Conversation) kafkawire.Producer {
	resp := Ask(c.Conn, 2, &kmsg.InitProducerIDRequest{TransactionTimeoutMillis: -1})
	return kafkawire.Producer{ID: resp.ProducerID, Epoch: resp.ProducerEpoch}
}

// oneOf draws one of its arguments.
func oneOf[T any](c *Conversation, choices ...T) T { return choices[c.Rand.IntN(len(choices))] }

// filled makes a topic whose partitions each hold three batches of three records.
func filled(c *Conversation, name string, partitions int32) topic {
	t := createTopic(c, name, partitions)
	for i := range 3 * partitions {
		Peek(c.Conn, 9, produceRequest(t, i%partitions, plainBatch(c, 3)))
	}
	return t
}

func deleteRecordsRequest(t topic, partition int32, offset int64) *kmsg.DeleteRecordsRequest {
	return &kmsg.DeleteRecordsRequest{TimeoutMillis: 60_000, Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: t.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: offset}},
	}}}
}

func epochRequest(t topic, partition, current, epoch int32) *kmsg.OffsetForLeaderEpochRequest {
	return &kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
		Topic: t.name, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{Partition: partition, CurrentLeaderEpoch: current, LeaderEpoch: epoch}},
	}}}
}

func growRequest(topics ...kmsg.CreatePartitionsRequestTopic) *kmsg.CreatePartitionsRequest {
	return &kmsg.CreatePartitionsRequest{Topics: topics, TimeoutMillis: 60_000}
}

func grow(t topic, count int32, assignments ...[]int32) kmsg.CreatePartitionsRequestTopic {
	out := kmsg.CreatePartitionsRequestTopic{Topic: t.name, Count: count}
	for _, replicas := range assignments {
		out.Assignment = append(out.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: replicas})
	}
	return out
}
