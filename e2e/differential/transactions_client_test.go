//go:build interop

package differential

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/kafkawire"
)

// The newest versions of the flow before KIP-890, and a client's newest AddPartitionsToTxn.
const (
	produceV1, endTxnV1, txnOffsetsV1 = 11, 4, 4
	addPartitionsOfClients            = 3
)

// transactor is a transactional producer. It is a value, so a copy with another
// id or epoch is a zombie or an impostor.
type transactor struct {
	c          *Conversation
	name       string
	producerID int64
	epoch      int16
	// sequences has the next sequence of each partition, by producer id and epoch.
	sequences map[epochPartition]int32
}

type epochPartition struct {
	producerID int64
	epoch      int16
	topicPartition
}

type topicPartition struct {
	topic
	partition int32
}

func (t topic) at(partition int32) topicPartition { return topicPartition{t, partition} }

func newTransactor(c *Conversation, name string) *transactor {
	x := &transactor{c: c, name: c.Name(name), producerID: -1, epoch: -1, sequences: map[epochPartition]int32{}}
	x.initialize(newest(kmsg.InitProducerID), 600_000)
	return x
}

func (x transactor) named(name string) *transactor {
	x.name = name
	return &x
}

func (x transactor) shifted(id int64, epoch int16) *transactor {
	x.producerID, x.epoch = x.producerID+id, x.epoch+epoch
	return &x
}

// toUnknownID is an offset from a producer id to one that neither server has given out.
const toUnknownID = 1 << 40

// successor has the transactional id and nothing else.
func (x transactor) successor() *transactor {
	x.producerID, x.epoch = -1, -1
	return &x
}

func (x *transactor) initialize(version int16, timeoutMillis int32) int16 {
	resp := Ask(x.c.Conn, version, &kmsg.InitProducerIDRequest{
		TransactionalID: &x.name, TransactionTimeoutMillis: timeoutMillis, ProducerID: x.producerID, ProducerEpoch: x.epoch,
	})
	if resp.ErrorCode == 0 {
		x.producerID, x.epoch = resp.ProducerID, resp.ProducerEpoch
	}
	x.awaitMarkers()
	return resp.ErrorCode
}

// awaitMarkers waits for Kafka, which writes markers after it has answered.
func (x *transactor) awaitMarkers() {
	x.awaitState(func(state string) bool { return !strings.HasPrefix(state, "Prepare") })
}

func (x *transactor) awaitState(reached func(string) bool) {
	PeekUntil(x.c.Conn, 0, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{x.name}},
		func(resp *kmsg.DescribeTransactionsResponse) bool { return reached(resp.TransactionStates[0].State) })
}

func (x *transactor) describe() {
	resp := Peek(x.c.Conn, 0, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{x.name}})
	state := &resp.TransactionStates[0]
	for _, t := range state.Topics {
		slices.Sort(t.Partitions)
	}
	x.c.Note("%s", x.c.render(resp))
}

func (x *transactor) enrolment(verifyOnly bool, partitions ...topicPartition) kmsg.AddPartitionsToTxnRequestTransaction {
	e := kmsg.AddPartitionsToTxnRequestTransaction{TransactionalID: x.name, ProducerID: x.producerID, ProducerEpoch: x.epoch, VerifyOnly: verifyOnly}
	for _, p := range partitions {
		if n := len(e.Topics); n == 0 || e.Topics[n-1].Topic != p.name {
			e.Topics = append(e.Topics, kmsg.AddPartitionsToTxnRequestTransactionTopic{Topic: p.name})
		}
		last := &e.Topics[len(e.Topics)-1]
		last.Partitions = append(last.Partitions, p.partition)
	}
	return e
}

func (x *transactor) add(version int16, partitions ...topicPartition) {
	e := x.enrolment(false, partitions...)
	req := &kmsg.AddPartitionsToTxnRequest{TransactionalID: x.name, ProducerID: x.producerID, ProducerEpoch: x.epoch}
	for _, t := range e.Topics {
		req.Topics = append(req.Topics, kmsg.AddPartitionsToTxnRequestTopic(t))
	}
	req.Transactions = append(req.Transactions, e)
	Ask(x.c.Conn, version, req)
}

func (x *transactor) batch(p topicPartition, sequenceShift int32) kafkawire.Batch {
	sequence := x.sequences[epochPartition{x.producerID, x.epoch, p}] + sequenceShift
	return batchOf(x.c, kafkawire.Producer{ID: x.producerID, Epoch: x.epoch, BaseSequence: sequence, Transactional: true}, 2)
}

// send writes a batch to each partition in one request.
func (x *transactor) send(version int16, partitions []topicPartition, batches ...kafkawire.Batch) *kmsg.ProduceResponse {
	req := &kmsg.ProduceRequest{TransactionID: &x.name, Acks: -1, TimeoutMillis: 60_000}
	for i, p := range partitions {
		req.Topics = append(req.Topics, produceRequest(p.topic, p.partition, batches[i]).Topics...)
	}
	return Ask(x.c.Conn, version, req)
}

// produce writes the next batch of each partition, which must be of different topics.
func (x *transactor) produce(version int16, partitions ...topicPartition) {
	var batches []kafkawire.Batch
	for _, p := range partitions {
		batches = append(batches, x.batch(p, 0))
	}
	for _, t := range x.send(version, partitions, batches...).Topics {
		i := slices.IndexFunc(partitions, func(p topicPartition) bool { return p.name == t.Topic || p.id == t.TopicID })
		if t.Partitions[0].ErrorCode == 0 {
			x.sequences[epochPartition{x.producerID, x.epoch, partitions[i]}] += 2
		}
	}
}

func (x *transactor) addOffsets(version int16, group string) {
	Ask(x.c.Conn, version, &kmsg.AddOffsetsToTxnRequest{TransactionalID: x.name, ProducerID: x.producerID, ProducerEpoch: x.epoch, Group: group})
}

func (x *transactor) offsetsRequest(group string, offset int64, partitions ...topicPartition) *kmsg.TxnOffsetCommitRequest {
	req := &kmsg.TxnOffsetCommitRequest{TransactionalID: x.name, ProducerID: x.producerID, ProducerEpoch: x.epoch, Group: group, Generation: -1}
	for _, p := range partitions {
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != p.name {
			req.Topics = append(req.Topics, kmsg.TxnOffsetCommitRequestTopic{Topic: p.name, TopicID: p.id})
		}
		last := &req.Topics[len(req.Topics)-1]
		last.Partitions = append(last.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{Partition: p.partition, Offset: offset, LeaderEpoch: 7, Metadata: new("note")})
	}
	return req
}

func (x *transactor) commitOffsets(version int16, group string, offset int64, partitions ...topicPartition) {
	Ask(x.c.Conn, version, x.offsetsRequest(group, offset, partitions...))
}

func (x *transactor) end(version int16, commit bool) {
	resp := Ask(x.c.Conn, version, &kmsg.EndTxnRequest{TransactionalID: x.name, ProducerID: x.producerID, ProducerEpoch: x.epoch, Commit: commit})
	if resp.ErrorCode == 0 && version > endTxnV1 {
		x.producerID, x.epoch = resp.ProducerID, resp.ProducerEpoch
	}
	x.awaitMarkers()
}

// readCommitted records a partition as a read_committed consumer is shown it.
func readCommitted(c *Conversation, version int16, p topicPartition, offset int64) {
	req := fetchRequest(p.topic, p.partition, offset)
	req.IsolationLevel = 1
	Ask(c.Conn, version, req)
}

func stableOffset(c *Conversation, version int16, p topicPartition) {
	req := listOffsetsRequest(p.topic, p.partition, -1)
	req.IsolationLevel = 1
	Ask(c.Conn, version, req)
}

func describeProducers(c *Conversation, t topic, partitions ...int32) {
	Ask(c.Conn, 0, &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: t.name, Partitions: partitions}}})
}

// stableAndUnstableOffsets records a group's offsets with and without require_stable.
func stableAndUnstableOffsets(c *Conversation, group string, t topic, partitions ...int32) {
	for _, stable := range []bool{false, true} {
		Ask(c.Conn, 7, &kmsg.OffsetFetchRequest{Group: group, RequireStable: stable, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: t.name, Partitions: partitions}}})
	}
}
