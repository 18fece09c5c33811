package translate

import (
	"cmp"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/buffers"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/nativewire"
)

// publish is any of the five publish requests, on its way to being a Produce.
type publish struct {
	s      *Session
	req    nativewire.Request
	done   func(nativewire.Response)
	number uint64

	target nativewire.TopicPartition
	// named says that the partition is fixed: the client chose it, or it may hold the records already.
	named bool
	// count is the number of records.
	count int32
	// single is the record of a base request.
	single kafkawire.Record
	// base is set if a base-protocol producer is publishing.
	base       *baseProducer
	admittedBy *producer
	identity   kafkawire.Producer
	// needsNumber says that the gateway is to give the identity, from run.
	needsNumber bool
	run         *run
	// inDoubt says that an attempt which failed may have been stored all the same.
	inDoubt bool
	// err is why the publish is to be retried.
	err error

	// The Produce lives here, so that a publish is one allocation.
	call       engine.Request
	produce    kmsg.ProduceRequest
	topics     [1]kmsg.ProduceRequestTopic
	partitions [1]kmsg.ProduceRequestTopicPartition
}

// baseProducer is what a base request says about its producer.
type baseProducer struct {
	id       uint64
	epoch    uint16
	sequence int32
	txnID    nativewire.Option[string]
}

func (s *Session) newPublish(req nativewire.Request, done func(nativewire.Response)) (*publish, error) {
	p := &publish{s: s, req: req, done: done, count: 1, identity: kafkawire.NoProducer}
	p.produce = kmsg.ProduceRequest{Acks: -1, TimeoutMillis: timeoutMillis, Topics: p.topics[:]}
	p.call = engine.Request{Body: &p.produce, ClientID: s.client.ID, HandlesRetries: true}
	var err error
	switch req := req.(type) {
	case *nativewire.Publish:
		p.setRecord(req.Topic, req.Partition, req.Key, req.Value)
	case *nativewire.IdempotentPublish:
		p.setRecord(req.Topic, req.Partition, req.Key, req.Value)
		p.base = &baseProducer{id: req.ProducerID, epoch: req.ProducerEpoch, sequence: req.Sequence}
	case *nativewire.TransactionalPublish:
		p.setRecord(req.Topic, req.Partition, req.Key, req.Value)
		p.base = &baseProducer{id: req.ProducerID, epoch: req.ProducerEpoch, sequence: req.Sequence, txnID: nativewire.Some(req.TxnID)}
	case *nativewire.PublishBatch:
		err = p.setBatch(nativewire.TopicPartition{Topic: req.Topic, Partition: req.Partition}, uint32(len(req.Records)), req.Durability, &req.Producer)
	case *nativewire.PublishCompressed:
		err = p.setCompressed(req)
	}
	if err := cmp.Or(err, checkTopic(p.target.Topic)); err != nil {
		return nil, err
	}
	p.needsNumber = s.t.options.LeadersMove && p.base == nil && p.identity.ID < 0
	return p, clientFailure(s.client.SetVersion(&p.produce))
}

func (p *publish) setRecord(topic string, partition nativewire.Option[uint32], key, value []byte) {
	if value == nil {
		value = []byte{} // The base protocol has no null value.
	}
	p.target, p.named = nativewire.TopicPartition{Topic: topic, Partition: partition.Value}, partition.Valid
	p.single = kafkawire.Record{Key: key, Value: value}
}

// signAs makes the record that of a base producer's Kafka identity.
func (p *publish) signAs(state *producerState) {
	p.identity = kafkawire.Producer{ID: state.KafkaID, Epoch: state.KafkaEpoch, BaseSequence: p.base.sequence}
	if p.base.txnID.Valid {
		p.identity.Transactional, p.produce.TransactionID, p.call.Reserved = true, &state.TransactionalID, true
	}
}

// build fills in the Produce. releaseBatch follows once it has been answered.
func (p *publish) build(now time.Time) {
	var batch []byte
	switch req := p.req.(type) {
	case *nativewire.PublishBatch:
		batch = p.encodeBatch(req, now)
	case *nativewire.PublishCompressed:
		batch = p.wrapCompressed(req, now)
	default:
		p.single.Timestamp = now.UnixMilli()
		batch = p.encode(p.single)
	}
	p.partitions[0] = kmsg.ProduceRequestTopicPartition{Partition: int32(p.target.Partition), Records: batch}
	p.topics[0] = kmsg.ProduceRequestTopic{Topic: p.target.Topic, Partitions: p.partitions[:]}
}

func (p *publish) encode(records ...kafkawire.Record) []byte {
	return kafkawire.BuildBatch(buffers.Get(kafkawire.BatchSize(records...)), p.identity, records...)
}

func (p *publish) releaseBatch() {
	buffers.Put(p.partitions[0].Records)
	p.partitions[0].Records = nil
}

// outcome turns the engine's answer into the request's own response. repeated
// says that the sequence is known to have been used before.
func (p *publish) outcome(r engine.Result, repeated bool) (nativewire.Response, error) {
	answer, err := produced(r.Response.(*kmsg.ProduceResponse))
	if err != nil {
		return nil, p.noteFailure(err)
	}
	offset, duplicate := uint64(answer.BaseOffset), repeated || r.Duplicate
	switch p.req.(type) {
	case *nativewire.Publish:
		return &nativewire.Published{Offset: offset, Partition: p.target.Partition}, nil
	case *nativewire.IdempotentPublish:
		return &nativewire.IdempotentPublished{Offset: offset, Partition: p.target.Partition, Duplicate: duplicate}, nil
	case *nativewire.TransactionalPublish:
		return &nativewire.TransactionalPublished{Offset: offset, Partition: p.target.Partition, Sequence: p.base.sequence}, nil
	}
	resp := &nativewire.BatchPublished{BaseOffset: offset, Duplicate: duplicate}
	if answer.LogAppendTime >= 0 {
		resp.AppendTime = nativewire.Some(answer.LogAppendTime)
	}
	return resp, nil
}

// produced returns the answer to a Produce of one partition.
func produced(resp *kmsg.ProduceResponse) (*kmsg.ProduceResponseTopicPartition, error) {
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return nil, engine.ErrUnanswered
	}
	answer := &resp.Topics[0].Partitions[0]
	if answer.ErrorCode == kerr.TopicAuthorizationFailed.Code {
		// The partition was chosen from what all users share, and would show that the topic exists.
		return answer, kafkaError(answer.ErrorCode, nil, aboutTopic(resp.Topics[0].Topic))
	}
	return answer, partitionError(answer.ErrorCode, answer.ErrorMessage, resp.Topics[0].Topic, answer.Partition)
}

// slowPath publishes with the engine session to itself.
func (p *publish) slowPath() (resp nativewire.Response, err error) {
	s := p.s
	attempt := func(send func() error) error {
		return s.client.Retry(s.ctx, p.mayResend, func() error {
			if err := p.route(); err != nil {
				return err
			}
			return send()
		})
	}
	if p.base == nil {
		err = attempt(func() error {
			if p.needsNumber {
				p.renumber()
			}
			resp, err = p.send(false)
			if refusesNumber(err) { // On the fast path, the batch before it may yet have filled the gap.
				p.endRun()
			}
			return err
		})
		if err != nil {
			p.endRun()
		}
		return resp, err
	}
	err = s.withProducer(p.base.id, p.base.epoch, func(h *producer, state *producerState) error {
		return attempt(func() error {
			resp, err = p.sendInSequence(h, state)
			return err
		})
	})
	return resp, err
}

// route asks for the topic, creating it if that is allowed, and picks the partition.
func (p *publish) route() error {
	routes := &p.s.t.routes
	generation := routes.currentGeneration()
	topic, err := p.s.topic(p.target.Topic, true)
	if err != nil {
		return err
	}
	if !routes.learn(generation, uint32(len(topic.Partitions)), p, time.Now()) {
		return failBare(nativewire.CodeUnknownTopicOrPartition, "Partition not found: %d", p.target.Partition)
	}
	return nil
}

func (p *publish) send(repeated bool) (nativewire.Response, error) {
	p.build(time.Now())
	defer p.releaseBatch()
	call := p.call
	r, err := p.s.once(&call)
	if err != nil {
		return nil, err
	}
	return p.outcome(r, repeated)
}

// sendInSequence applies the base protocol's sequence rules. Kafka's differ in
// one way: a partition that does not know a producer lets it start anywhere.
func (p *publish) sendInSequence(h *producer, state *producerState) (nativewire.Response, error) {
	if err := state.mayPublish(p.base.txnID, p.target); err != nil {
		return nil, err
	}
	sequence := p.base.sequence
	next, known := h.takeSequence(p.target)
	if !known || next != sequence {
		var err error
		if next, known, err = p.s.t.producers.askSequence(p.s.prefix, state, p.target); err != nil {
			return nil, err
		}
	}
	outOfOrder := fail(nativewire.CodeOutOfOrderSequence, "partition %d of topic '%s' expects sequence %d, not %d",
		p.target.Partition, p.target.Topic, next, sequence)
	if sequence < 0 || !known && sequence != 0 {
		return nil, outOfOrder
	}
	p.signAs(state)
	resp, err := p.send(sequence != next)
	switch {
	case is(err, kerr.OutOfOrderSequenceNumber, kerr.DuplicateSequenceNumber):
		return nil, outOfOrder
	case err != nil:
		return nil, err
	case sequence == next:
		next = kafkawire.AddSequence(next, 1)
	}
	h.setSequence(p.target, state, next)
	return resp, nil
}

func checkProducer(id uint64, epoch uint16) error {
	if id > math.MaxInt64 || epoch > math.MaxInt16 {
		return fail(nativewire.CodeUnknownProducerID, "InitProducer never gave out producer %d at epoch %d", id, epoch)
	}
	return nil
}
